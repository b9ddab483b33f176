"""The commands that open the app."""

from __future__ import annotations

import sys
from typing import Any

import click

from ftsweep.cli import options
from ftsweep.errors import InputError, Problem


def run_app(**start: Any) -> None:
    ws = options.workspace()
    _ = ws.config  # a mistake in it is reported before the screen is taken over
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        remedy = "Over SSH, use `ssh -t`. `ftsweep --help` lists the commands that need none."
        raise InputError(Problem("the app needs a terminal", remedy))
    from ftsweep.tui.app import Start, run

    sys.exit(run(ws, Start(**start)))


@click.command()
@options.preset
def compose(preset: str, **choices: Any) -> None:
    """Open the app on a preset's form."""
    from ftsweep.expansion.resolve import Choices
    from ftsweep.service.presets import load_preset

    run_app(preset=load_preset(options.workspace(), preset), choices=Choices(**choices))


@click.command()
def demo() -> None:
    """Open the app on a small real fine-tuning sweep."""
    from ftsweep.engine.open_sweep import find_sweep
    from ftsweep.expansion.resolve import Choices
    from ftsweep.service.presets import bundled_preset
    from ftsweep.trainer.extra import missing

    if advice := missing():
        raise InputError(advice)
    ws, name, copy = options.workspace(), "demo", 1
    while (sweep := find_sweep(ws, name)) and sweep.opened.workdir != str(ws.cwd):
        copy += 1
        name = f"demo-{copy}"
    if sweep:  # the user has come back to it
        run_app(sweep=name)
    run_app(preset=bundled_preset(ws, "demo"), choices=Choices(name=name if copy > 1 else None))


@click.command("open")
@options.sweep
def open_sweep(sweep: str) -> None:
    """Open the app on a sweep's jobs."""
    from ftsweep.store.folder import sweep_names

    if sweep not in sweep_names(options.workspace().home):
        options.opened(sweep)  # fails, with a suggestion
    run_app(sweep=sweep)
