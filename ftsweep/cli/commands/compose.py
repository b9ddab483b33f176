"""`ftsweep PRESET` and `ftsweep SCRIPT`: what runs when the first word is no command."""

from __future__ import annotations

from typing import Any

import click

from ftsweep.cli import options
from ftsweep.cli.launch import require_terminal, run_app
from ftsweep.expansion.resolve import Choices
from ftsweep.language.detect_format import SHELL_SUFFIXES
from ftsweep.service.starting.presets import load_preset
from ftsweep.service.starting.script_words import script_words
from ftsweep.workspace import Workspace


@click.command(
    "compose", context_settings={"ignore_unknown_options": True, "allow_extra_args": True}
)
@options.preset
@click.pass_context
def command(context: click.Context, /, preset: str, **choices: Any) -> None:
    """Open the app on a preset's form, or on one with the options of a script or a command."""
    ws = Workspace.current()
    if words := script_words(ws, [preset, *context.args]):
        from ftsweep.cli.scripts import preset_from_script  # late: it brings the importers

        require_terminal()
        made = preset_from_script(ws, words, yes=False)
        run_app(preset=made.preset, choices=Choices(**choices), notes=made.notes)
    if preset.endswith(SHELL_SUFFIXES) and not (context.args or any(choices.values())):
        run_app(file=preset)
    loaded = load_preset(ws, preset)
    if context.args:
        context.fail(f"Got unexpected extra argument ({context.args[0]})")
    run_app(preset=loaded, choices=Choices(**choices))
