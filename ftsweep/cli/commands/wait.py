"""`ftsweep wait`: block until a sweep is done."""

from __future__ import annotations

import sys

import click

from ftsweep.cli import options
from ftsweep.cli.waiting import wait_for
from ftsweep.service.sweeps import open_sweep
from ftsweep.workspace import Workspace


@click.command("wait")
@options.sweep
@click.option("--timeout", type=click.FloatRange(min=0), metavar="SECONDS")
def command(sweep: str, timeout: float | None) -> None:
    """Wait until a sweep is done, running its policies.

    Exits with 0 if every trial succeeded or was stopped, 1 otherwise, 3 when what remains needs
    you, and 124 on timeout.
    """
    session = open_sweep(Workspace.current(), sweep)
    sys.exit(wait_for(session, timeout))
