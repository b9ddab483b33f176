"""The `ftsweep` command. Each subcommand's module is imported only when it is used."""

from __future__ import annotations

import difflib
import gc
import importlib
import io
import os
import sys

import click

from ftsweep.cli.output import say
from ftsweep.errors import FtsweepError

COMMANDS = {
    "demo": "app:demo",
    "open": "app:open_sweep",
    "presets": "planning:presets",
    "import": "importing:command",
    "preview": "planning:preview",
    "submit": "planning:submit",
    "ls": "reporting:ls",
    "status": "reporting:status",
    "logs": "logs:logs",
    "history": "reporting:history",
    "results": "reporting:results",
    "cancel": "acting:cancel",
    "resubmit": "acting:resubmit",
    "release": "acting:release",
    "wait": "waiting:wait",
    "watch": "waiting:watch",
    "adopt": "acting:adopt",
    "rm": "acting:rm",
    "doctor": "setup:doctor",
    "completion": "setup:completion",
}


def _load(target: str) -> click.Command:
    module, _, name = target.partition(":")
    command: click.Command = getattr(importlib.import_module(f"ftsweep.cli.{module}"), name)
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """A first word that is no command is a preset."""
        word = args[0]
        if word in COMMANDS or word.startswith("-"):
            return super().resolve_command(ctx, args)
        close = difflib.get_close_matches(word, COMMANDS, 1, cutoff=0.7)
        if close and not ctx.resilient_parsing and not _is_preset(word):
            ctx.fail(f"There is no command or preset named {word!r}. Did you mean {close[0]}?")
        return "", _load("app:compose"), args

    def shell_complete(
        self, ctx: click.Context, incomplete: str
    ) -> list[click.shell_completion.CompletionItem]:
        from ftsweep.cli.options import preset_names

        found = super().shell_complete(ctx, incomplete)
        presets = preset_names(ctx, None, incomplete) if incomplete else []
        return found + [item for item in presets if not (found and item.type == "file")]


def _is_preset(word: str) -> bool:
    from ftsweep.service.presets import list_presets
    from ftsweep.workspace import Workspace

    return os.path.isfile(word) or any(p.name == word for p in list_presets(Workspace.current()))


@click.group(
    "ftsweep",
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[PRESET | COMMAND ...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ftsweep")
@click.pass_context
def ftsweep(ctx: click.Context) -> None:
    """Compose, preview, submit and watch fine-tuning sweeps.

    With no command, it opens the app: on the list of sweeps, or on PRESET's form.
    """
    if ctx.invoked_subcommand is None:
        from ftsweep.cli.app import run_app

        run_app()


def main() -> None:
    gc.set_threshold(20_000)  # a large sweep is many objects that all stay alive
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        ftsweep(prog_name="ftsweep")
    except FtsweepError as error:
        for problem in error.problems:
            say(f"error: {problem}")
        sys.exit(error.exit_status)
