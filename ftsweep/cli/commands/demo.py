"""`ftsweep demo`: a first sweep to try."""

from __future__ import annotations

import click

from ftsweep.cli.launch import run_app
from ftsweep.expansion.resolve import Choices
from ftsweep.service.starting.demo import check_trainer, demo_name
from ftsweep.service.starting.presets import bundled_preset
from ftsweep.workspace import Workspace


@click.command("demo")
def command() -> None:
    """Open the app on a small real fine-tuning sweep."""
    check_trainer()
    ws = Workspace.current()
    name, submitted = demo_name(ws)
    if submitted:
        run_app(sweep=name)
    choices = Choices(name=None if name == "demo" else name)
    run_app(preset=bundled_preset(ws, "demo-evaluated"), choices=choices)
