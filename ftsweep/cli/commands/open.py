"""`ftsweep open`: the app, on a sweep's jobs."""

from __future__ import annotations

import click

from ftsweep.cli import options
from ftsweep.cli.launch import run_app
from ftsweep.service.sweeps import open_sweep, sweep_names
from ftsweep.workspace import Workspace


@click.command("open")
@options.sweep
def command(sweep: str) -> None:
    """Open the app on a sweep's jobs."""
    ws = Workspace.current()
    if sweep not in sweep_names(ws):
        open_sweep(ws, sweep)  # fails, with a suggestion
    run_app(sweep=sweep)
