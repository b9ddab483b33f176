"""`ftsweep resubmit`: run trials again."""

from __future__ import annotations

import click

from ftsweep.cli import options
from ftsweep.cli.output import confirm, say
from ftsweep.cli.sent import report_and_exit
from ftsweep.errors import InputError, Problem
from ftsweep.service.selection import Query
from ftsweep.service.sweeps import open_sweep
from ftsweep.sweep.states import CAUSES
from ftsweep.wording.outcomes import describe_outcome, describe_trials
from ftsweep.workspace import Workspace


@click.command("resubmit")
@options.sweep
@options.trials
@options.where
@click.option("--failed", is_flag=True, help="The failed and lost trials.")
@click.option(
    "--cause", type=click.Choice(list(CAUSES)), multiple=True, help="Those that failed so."
)
@options.sets
@click.option("--fresh", is_flag=True, help="Set the old folder aside, and do not resume.")
@click.option("--current-code", is_flag=True, help="With run.snapshot: take a new copy.")
@options.yes
def command(
    sweep: str,
    trials: tuple[str, ...],
    where: str | None,
    failed: bool,
    cause: tuple[str, ...],
    sets: tuple[str, ...],
    fresh: bool,
    current_code: bool,
    yes: bool,
) -> None:
    """Run trials again, or changed trials in their place."""
    session = open_sweep(Workspace.current(), sweep)
    if not (trials or where or failed or cause):
        raise InputError(Problem("no trial was chosen", "Name some, or use --failed or --where."))
    selection = session.to_resubmit(Query(names=trials, where=where, failed=failed, causes=cause))
    if not selection.rows:
        say("No trial matches, so nothing was resubmitted.")
        return
    for warning in session.resubmit_warnings(selection, sets):
        say(f"warning: {warning}")
    backends = " and ".join(selection.backends)
    first = f", cancelling {len(selection.live):,} first" if selection.live else ""
    confirm(f"Resubmit {describe_trials(selection.rows)} to {backends}{first}?", yes)

    outcome = session.resubmit(selection, sets, fresh, current_code)
    say(describe_outcome(outcome))
    report_and_exit(session, outcome.refusals)
