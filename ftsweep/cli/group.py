"""The list of commands. Each one's module is imported only when it is used."""

from __future__ import annotations

import importlib
import keyword
import os

import click

# The first line of each command's help, so that `--help` and completion import none of them.
COMMANDS = {
    "demo": "Open the app on a small real fine-tuning sweep.",
    "open": "Open the app on a sweep's jobs.",
    "presets": "List the nearby, personal and bundled presets.",
    "import": "Make a preset from a command, an sbatch script or another tool's sweep file.",
    "preview": "Show a preset's trials, their exact commands and any warnings.",
    "check": "Ask the script's own parser about every distinct argument.",
    "submit": "Submit a preset's new trials.",
    "ls": "List sweeps, and what needs you.",
    "status": "Show a sweep's trials, freshly polled.",
    "logs": "Print a trial's log: cleaned for a terminal, and byte for byte into a pipe or file.",
    "history": "Show what you and the policies did to a sweep, and why.",
    "results": "Show one row per trial, best first.",
    "plot": "Draw the best trials' curves, with a band over seeds.",
    "repeat": "Add trials like the best or the named ones, with other seeds or values.",
    "note": "Keep a note on a sweep or a trial.",
    "cancel": "Cancel the named trials, or all.",
    "give-up": "Call jobs lost whose host or cluster is gone for good.",
    "resubmit": "Run trials again, or changed trials in their place.",
    "release": "Let the trials go that wait for a canary.",
    "wait": "Wait until a sweep is done, running its policies.",
    "watch": "Run the policies of all open sweeps, until none is left.",
    "adopt": "Make a sweep from jobs that already exist on Tune Studio.",
    "prune": "Delete checkpoints other than each trial's best.",
    "rm": "Forget a finished sweep and its logs. Its outputs are kept.",
    "doctor": "Check this machine and each profile, and say what to fix.",
    "completion": "Print the script that completes commands, presets and sweeps.",
}


def _load(name: str) -> click.Command:
    module = f"{name}_" if keyword.iskeyword(name) else name.replace("-", "_")
    command: click.Command = importlib.import_module(f"ftsweep.cli.commands.{module}").command
    return command


def _listing() -> click.Group:
    """The commands with nothing but their summaries, which is enough to list them."""
    return _InOrder(commands=[click.Command(name, help=text) for name, text in COMMANDS.items()])


class _InOrder(click.Group):
    """Lists the commands in the order of their use, not of the alphabet."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)


class _Commands(_InOrder):
    """Loads a command when it is used."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(cmd_name) if cmd_name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        _listing().format_commands(ctx, formatter)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Find the command that `args` start with. A first word that is none is a preset."""
        word = args[0]
        if word in COMMANDS or word.startswith("-"):
            return super().resolve_command(ctx, args)
        import difflib

        close = difflib.get_close_matches(word, COMMANDS, 1, cutoff=0.7)
        if close and not ctx.resilient_parsing and not _is_preset(word):
            ctx.fail(f"There is no command or preset named {word!r}. Did you mean {close[0]}?")
        return "", _load("compose"), args

    def shell_complete(
        self, ctx: click.Context, incomplete: str
    ) -> list[click.shell_completion.CompletionItem]:
        """Offer commands, options and presets; or else files."""
        from click.shell_completion import CompletionItem

        from ftsweep.cli.completers import preset_names

        found = [
            CompletionItem(name, help=summary)
            for name, summary in COMMANDS.items()
            if name.startswith(incomplete)
        ]
        found += click.Command.shell_complete(self, ctx, incomplete)
        if incomplete:
            found += preset_names(ctx, None, incomplete)
        return found or [CompletionItem(incomplete, type="file")]


def _is_preset(word: str) -> bool:
    from ftsweep.service.starting.presets import list_presets
    from ftsweep.workspace import Workspace

    return os.path.isfile(word) or any(p.name == word for p in list_presets(Workspace.current()))


@click.group(
    "ftsweep",
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[PRESET | SCRIPT | COMMAND ...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="ftsweep")
@click.pass_context
def ftsweep(ctx: click.Context) -> None:
    """Compose, preview, submit and watch fine-tuning sweeps.

    With no command, it opens the app: on the list of sweeps, or on the form of PRESET
    or of SCRIPT, such as train.py or "trl sft".
    """
    if ctx.invoked_subcommand is None:
        from ftsweep.cli.launch import run_app

        run_app()
