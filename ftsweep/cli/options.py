"""Arguments and options that several commands share, and their completion."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ftsweep.errors import FtsweepError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

    from ftsweep.engine.open_sweep import OpenSweep
    from ftsweep.workspace import Workspace

F = TypeVar("F", bound=Callable[..., Any])


def workspace() -> Workspace:
    from ftsweep.workspace import Workspace

    return Workspace.current()


def opened(name: str) -> OpenSweep:
    from ftsweep.engine.open_sweep import open_sweep

    return open_sweep(workspace(), name)


def _completer(
    names: Callable[[click.Context], list[str]],
) -> Callable[[click.Context, click.Parameter | None, str], list[CompletionItem]]:
    def complete(ctx: click.Context, _: click.Parameter | None, start: str) -> list[CompletionItem]:
        from click.shell_completion import CompletionItem

        with contextlib.suppress(FtsweepError):
            return [CompletionItem(name) for name in names(ctx) if name.startswith(start)]
        return []

    return complete


@_completer
def _sweep_names(_: click.Context) -> list[str]:
    from ftsweep.store.folder import sweep_names

    return sweep_names(workspace().home)


@_completer
def _trial_names(ctx: click.Context) -> list[str]:
    return [
        attempts[-1].trial.name for attempts in opened(ctx.params["sweep"]).ledger.trials.values()
    ]


@_completer
def _backend_names(_: click.Context) -> list[str]:
    ws = workspace()
    return [*ws.config.profiles, *ws.kinds]


@_completer
def _listed_presets(_: click.Context) -> list[str]:
    from ftsweep.service.presets import list_presets

    return list(dict.fromkeys(item.name for item in list_presets(workspace())))


def preset_names(
    ctx: click.Context, parameter: click.Parameter | None, start: str
) -> list[CompletionItem]:
    """Names, or the shell's own file completion where no name fits."""
    from click.shell_completion import CompletionItem

    return _listed_presets(ctx, parameter, start) or [CompletionItem(start, type="file")]


sweep = click.argument("sweep", shell_complete=_sweep_names)
trial = click.argument("trial", shell_complete=_trial_names)
trials = click.argument("trials", nargs=-1, metavar="[TRIAL]...", shell_complete=_trial_names)
where = click.option("--where", metavar="EXPR", help="Only trials that match, as in 'loss > 2'.")
yes = click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
sets = click.option("--set", "sets", multiple=True, metavar="K=V", help="Change a value.")


def backend(required: bool = False) -> Callable[[F], F]:
    help = "A profile, or a kind of backend."
    return click.option("--backend", required=required, help=help, shell_complete=_backend_names)


def preset(command: F) -> F:
    """PRESET, and what can be chosen on top of it."""
    for add in (
        click.option("--set", "sets", multiple=True, metavar="K=V", help="K=a,b makes an axis."),
        click.option("--name", help="The sweep's name."),
        backend(),
        click.option("--group", help="One of the preset's groups."),
        click.argument("preset", shell_complete=preset_names),
    ):
        command = add(command)
    return command
