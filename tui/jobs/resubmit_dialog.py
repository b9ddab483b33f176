"""Resubmitting with changes: one line of K=V pairs, then the usual confirmation."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ftsweep.errors import FtsweepError, InputError
from ftsweep.results.failures import FailureGroup
from ftsweep.service.selection import Selection
from ftsweep.service.session import Session
from ftsweep.sweep.phrases import counted
from ftsweep.tui.jobs.actions import resubmit
from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.typed_changes import split_changes
from ftsweep.tui.widgets.dialogs import Prompt


def resubmit_with_changes(
    screen: BaseScreen,
    session: Session,
    selection: Selection,
    note: str = "",
    done: Callable[[], object] | None = None,
) -> None:
    """Ask for changes, starting from the likely cure. A refused one comes back to be corrected."""
    first, count = selection.rows[0], len(selection.rows)
    subject = counted(count, "trial")
    if count == 1:  # the cursor's, which may not be the one that failed
        subject += f", {first.trial.name} ({first.state})"
    question = (
        f"Change what for {subject}?\n"
        "KEY=VALUE pairs. In an expression a key is its present value:\n"
        "  learning_rate=${{ learning_rate / 2 }}  resources.time=8h"
    )

    warnings: dict[str, list[str]] = {}  # by the text that was checked

    def check(text: str) -> None:
        warnings[text] = session.resubmit_warnings(selection, split_changes(text))

    def ask(text: str, refusal: str = "") -> None:
        prompt = Prompt(question, text, "Resubmit with changes", check=check, refusal=refusal)
        screen.app.push_screen(prompt, answered)

    def answered(text: str | None) -> None:
        def failed(error: FtsweepError) -> None:
            if isinstance(error, InputError):
                ask(text or "", str(error))
            else:
                screen.notify(str(error), severity="error", timeout=15)

        if text:
            notes = "\n\n".join(
                [*(f"Warning: {warning}" for warning in warnings[text]), note]
            ).strip()
            resubmit(screen, session, selection, split_changes(text), notes, done, failed)

    def suggest(cure: FailureGroup | None) -> None:
        nonlocal question
        if cure and cure.suggestion and cure.cause == "bad_argument":
            question = f"{cure.advice}\n\n{question}"
        ask("  ".join(cure.suggestion if cure else ()))

    screen.load(partial(session.cure, selection.rows), suggest)
