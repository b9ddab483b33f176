"""`ftsweep give-up`: call jobs lost that nothing here can ask about."""

from __future__ import annotations

import click

from ftsweep.cli import options
from ftsweep.cli.output import confirm, say
from ftsweep.service.selection import Query
from ftsweep.service.sweeps import open_sweep
from ftsweep.wording.outcomes import GIVE_UP_CAUTION, describe_outcome, describe_trials
from ftsweep.workspace import Workspace


@click.command("give-up")
@options.sweep
@options.trials
@options.where
@options.yes
def command(sweep: str, trials: tuple[str, ...], where: str | None, yes: bool) -> None:
    """Call jobs lost whose host or cluster is gone for good."""
    session = open_sweep(Workspace.current(), sweep)
    selection = session.to_give_up(Query(names=trials, where=where))
    if selection.rows:
        confirm(f"{GIVE_UP_CAUTION} Give up {describe_trials(selection.rows)}?", yes)
    say(describe_outcome(session.give_up(selection)))
