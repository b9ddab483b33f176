"""Arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import click

from ftsweep.cli import completers

F = TypeVar("F", bound=Callable[..., Any])

sweep = click.argument("sweep", shell_complete=completers.sweeps)
trial = click.argument("trial", shell_complete=completers.trials)
trials = click.argument("trials", nargs=-1, metavar="[TRIAL]...", shell_complete=completers.trials)
where = click.option("--where", metavar="EXPR", help="Only trials that match, as in 'loss > 2'.")
yes = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
sets = click.option("--set", "sets", multiple=True, metavar="K=V", help="Change a value.")


def backend(required: bool = False) -> Callable[[F], F]:
    help = "A profile, or a kind of backend."
    return click.option(
        "--backend", required=required, help=help, shell_complete=completers.backends
    )


def preset(command: F) -> F:
    """Add PRESET, and the options that can change it."""
    for add in (
        click.option("--set", "sets", multiple=True, metavar="K=V", help="K=a,b makes an axis."),
        click.option("--name", help="The sweep's name."),
        backend(),
        click.option("--group", help="One of the preset's groups."),
        click.argument("preset", shell_complete=completers.presets),
    ):
        command = add(command)
    return command
