"""`ftsweep release`: let held trials go."""

from __future__ import annotations

import click

from ftsweep.cli import options
from ftsweep.cli.output import say
from ftsweep.service.sweeps import open_sweep
from ftsweep.wording.outcomes import describe_outcome
from ftsweep.workspace import Workspace


@click.command("release")
@options.sweep
def command(sweep: str) -> None:
    """Let the trials go that wait for a canary."""
    session = open_sweep(Workspace.current(), sweep)
    say(describe_outcome(session.release()))
