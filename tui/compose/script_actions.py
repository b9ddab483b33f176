"""Starting from a script, and asking a form's script about its arguments."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from textual.app import App

from ftsweep.errors import FtsweepError, InputError, Problem
from ftsweep.script.check import NEEDS_SECOND_YES, Checked, Probing
from ftsweep.service.planning.check import check
from ftsweep.service.planning.preview import Preview
from ftsweep.service.starting.from_script import FromScript, from_script
from ftsweep.tui.compose.asking import AskingDialog
from ftsweep.tui.shell import shell_of
from ftsweep.tui.widgets.dialogs import ShowText
from ftsweep.wording.checks import SECOND_QUESTION, describe_check
from ftsweep.workspace import Workspace


def start_from(
    app: App[Any], ws: Workspace, words: Sequence[str], made: Callable[[FromScript], None]
) -> None:
    """Make a preset from the script or command that the words name, and give it to `made`.

    What is typed meanwhile is for the form. It never answers a question or closes an error.
    """
    shell = shell_of(app.screen)
    release_keys = shell.hold_keys(until_escape=True)

    def drop_keys() -> None:
        shell.drop_keys()
        release_keys()

    def answered(result: FromScript | FtsweepError | None) -> None:
        if isinstance(result, FtsweepError):
            app.push_screen(ShowText("It cannot be opened", str(result)))
        elif result:
            made(result)
            release_keys()
            return
        drop_keys()

    ask = partial(from_script, ws, words)
    app.push_screen(AskingDialog(ask, partial(ask, Probing(), run=False), drop_keys), answered)


async def check_now(app: App[Any], ws: Workspace, preview: Preview) -> Sequence[Problem]:
    """Ask the script's parser and say how that went. Returns its refusals. Raises FtsweepError."""

    def ask(probing: Probing) -> Checked:
        checked = check(ws, preview, probing)
        if checked.needs_second_yes:
            raise InputError(Problem(SECOND_QUESTION, code=NEEDS_SECOND_YES))
        return checked

    result = await app.push_screen_wait(AskingDialog(ask, lambda: None))
    if isinstance(result, FtsweepError):
        raise result
    if result and not result.refusals:
        doubts = [problem.message for problem in (*result.unchecked, *result.warnings)]
        text = "\n".join([describe_check(result), *doubts[:3]])
        app.notify(text, severity="warning" if doubts else "information")
    return result.refusals if result else ()
