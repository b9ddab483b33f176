"""`doctor` and `completion`."""

from __future__ import annotations

import sys

import click

from ftsweep.cli import options
from ftsweep.cli.output import show, show_json


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Check this machine and each profile, and say what to fix."""
    from ftsweep.service.doctor import examine

    found = []
    for subject, finding in examine(options.workspace()):
        level, message, remedy = finding.level, finding.message, finding.remedy
        found.append({"subject": subject, "level": level, "message": message, "remedy": remedy})
        if not as_json:
            show(f"{level:8}{subject}: {message}" + (f"\n{'':8}{remedy}" if remedy else ""))
    if as_json:
        show_json({"findings": found})
    sys.exit(int(any(finding["level"] == "error" for finding in found)))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, presets and sweeps.

    In ~/.bashrc: eval "$(ftsweep completion bash)"
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    click.echo(completer(ctx.find_root().command, {}, "ftsweep", "_FTSWEEP_COMPLETE").source())
