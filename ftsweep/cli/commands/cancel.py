"""`ftsweep cancel`: end trials."""

from __future__ import annotations

import click

from ftsweep.cli import options
from ftsweep.cli.output import confirm, say
from ftsweep.service.selection import Query
from ftsweep.service.sweeps import open_sweep
from ftsweep.wording.outcomes import describe_outcome, describe_trials
from ftsweep.workspace import Workspace


@click.command("cancel")
@options.sweep
@options.trials
@options.where
@options.yes
def command(sweep: str, trials: tuple[str, ...], where: str | None, yes: bool) -> None:
    """Cancel the named trials, or all."""
    session = open_sweep(Workspace.current(), sweep)
    selection = session.to_cancel(Query(names=trials, where=where))
    if where and not selection.rows:
        say("No trial matches, so nothing was cancelled.")
        return
    if selection.live:
        confirm(f"Cancel {describe_trials(selection.live)}?", yes)
    say(describe_outcome(session.cancel(selection)))
    if stopping := session.wait_until_stopped(selection):
        say(f"Still stopping: {describe_trials(stopping)}.")
