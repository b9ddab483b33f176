"""`ftsweep PRESET`: what runs when the first word is no command."""

from __future__ import annotations

from typing import Any

import click

from ftsweep.cli import options
from ftsweep.cli.launch import run_app
from ftsweep.expansion.resolve import Choices
from ftsweep.service.presets import load_preset
from ftsweep.workspace import Workspace


@click.command("compose")
@options.preset
def command(preset: str, **choices: Any) -> None:
    """Open the app on a preset's form."""
    run_app(preset=load_preset(Workspace.current(), preset), choices=Choices(**choices))
