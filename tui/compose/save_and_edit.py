"""Compose's dealings with files: saving as a preset, and the trip through the editor."""

from __future__ import annotations

import contextlib
from functools import partial
from typing import Any

from textual.app import App, SuspendNotSupported

from ftsweep import debug
from ftsweep.errors import InputError
from ftsweep.form import editor
from ftsweep.form.form import Form
from ftsweep.form.open import format_of
from ftsweep.form.save import plan, save, suggested_path, whole_text, with_text
from ftsweep.tui.background import in_thread
from ftsweep.tui.widgets.dialogs import Confirm, Prompt
from ftsweep.workspace import Workspace


async def save_as(app: App[Any], ws: Workspace, form: Form) -> Form | None:
    """Ask where to save, and save. Returns the form on its file, or None. Raises FtsweepError."""
    plan_for = partial(plan, ws, form)
    name = await in_thread(partial(suggested_path, ws, form))
    prompt = Prompt("The file, ending in .yaml or .toml:", name, "Save as a preset", check=plan_for)
    if (target := await app.push_screen_wait(prompt)) is None:
        return None
    planned = await in_thread(partial(plan_for, target))
    if planned.overwrites or planned.loses_comments:
        question = f"{'Overwrite' if planned.overwrites else 'Save'} {planned.path.name}?"
        detail = ""
        if planned.loses_comments:
            detail = "Its comments will be lost. The form's settings are kept."
        if planned.loses_edits:
            detail = f"It has changed on disk since you opened it, and that will be lost. {detail}"
        if not await app.push_screen_wait(Confirm(question, detail, "Save as a preset")):
            return None
    saved = await in_thread(partial(save, ws, planned))
    flags = f"\nFor this same sweep, open it with {planned.flags}" if planned.flags else ""
    app.notify(f"Saved {planned.path.name}.{flags}")
    return saved.ordered_like(form)


async def edit(app: App[Any], ws: Workspace, form: Form) -> Form | None:
    """The form as it came back, or None if it is the same. Raises FtsweepError."""
    text = before = whole_text(form)
    while (text := _run_editor(app, text, format_of(form.source.file))) != before:
        try:
            return await in_thread(partial(with_text, ws, form, text))
        except InputError as error:
            detail = f"{error}\n\nOtherwise what you changed in the editor is dropped."
            if not await app.push_screen_wait(
                Confirm("Edit it again?", detail, "It cannot be read")
            ):
                break
    return None


def _run_editor(app: App[Any], text: str, format: str) -> str:
    """Hand the terminal to the editor. This blocks the UI thread, so that nothing is drawn."""
    failure = None
    with contextlib.ExitStack() as stack:
        with debug.ignoring(SuspendNotSupported):  # there is no terminal to hand over
            stack.enter_context(app.suspend())
        try:
            text = editor.edit(text, format)
        except InputError as error:  # Textual does not resume after an exception
            failure = error
    app.refresh(layout=True)
    if failure:
        raise failure
    return text
