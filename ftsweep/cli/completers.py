"""The names that the shell offers for an argument.

Imports are late, so that a command that is run, not completed, starts without them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from ftsweep import debug
from ftsweep.errors import FtsweepError
from ftsweep.workspace import Workspace

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    Completer = Callable[[click.Context, click.Parameter | None, str], list[CompletionItem]]


def _completer(names: Callable[[click.Context], list[str]]) -> Completer:
    """Make a completer of a function that lists all names. An error offers nothing."""

    def complete(ctx: click.Context, _: click.Parameter | None, start: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        with debug.ignoring(FtsweepError):
            return [CompletionItem(name) for name in names(ctx) if name.startswith(start)]
        return []

    return complete


@_completer
def sweeps(_: click.Context) -> list[str]:
    from ftsweep.service.sweeps import sweep_names

    return sweep_names(Workspace.current())


@_completer
def trials(ctx: click.Context) -> list[str]:
    from ftsweep.service.sweeps import open_sweep

    session = open_sweep(Workspace.current(), ctx.params["sweep"])
    return [row.trial.name for row in session.status(logs=False).rows]


@_completer
def backends(_: click.Context) -> list[str]:
    ws = Workspace.current()
    return [*ws.config.profiles, *ws.kinds]


@_completer
def preset_names(_: click.Context) -> list[str]:
    from ftsweep.service.starting.presets import list_presets

    return list(dict.fromkeys(preset.name for preset in list_presets(Workspace.current())))


def presets(
    ctx: click.Context, parameter: click.Parameter | None, start: str
) -> list[CompletionItem]:
    """Names of presets, or the shell's own file completion where no name fits."""
    from click.shell_completion import CompletionItem

    return preset_names(ctx, parameter, start) or [CompletionItem(start, type="file")]
