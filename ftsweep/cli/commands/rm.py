"""`ftsweep rm`: forget a sweep."""

from __future__ import annotations

import sys

import click

from ftsweep.cli import options
from ftsweep.cli.output import confirm, say
from ftsweep.service.sweeps import open_sweep, remove_sweep
from ftsweep.workspace import Workspace


@click.command("rm")
@options.sweep
@click.option("--force", is_flag=True, help="Also if it is damaged and cannot be opened.")
@click.option("-y", "--yes", is_flag=True, help="On a terminal, do not ask first.")
def command(sweep: str, force: bool, yes: bool) -> None:
    """Forget a finished sweep and its logs. Its outputs are kept."""
    ws = Workspace.current()
    if not force:
        open_sweep(ws, sweep).tick(fresh=True, logs=False)  # its last jobs may just have ended
    confirm(f"Forget {sweep} and delete its logs?", yes or not sys.stdin.isatty())
    remove_sweep(ws, sweep, force)
    say(f"Forgot {sweep}. Its outputs are kept.")
