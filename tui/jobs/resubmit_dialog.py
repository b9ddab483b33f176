"""Resubmitting with changes: one line of K=V pairs, then the usual confirmation."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from textual.screen import Screen

from ftsweep.errors import FtsweepError, InputError
from ftsweep.results.status import TrialStatus
from ftsweep.service import actions
from ftsweep.sweep.phrases import counted
from ftsweep.tui.jobs.actions import resubmit
from ftsweep.tui.widgets.dialogs import Prompt

if TYPE_CHECKING:
    from ftsweep.engine.open_sweep import OpenSweep

_KEY = r"[^\s=\"']+=(?!=)"
# A space before `key=` starts the next change, unless it is inside quotes, brackets or ${{ }}.
_TOKEN = re.compile(
    rf"""(?<==)"(?:\\.|[^"\\])*"|(?<==)'[^']*'|\{{\{{.*?\}}\}}|\[[^\]]*\]|(\s+)(?={_KEY})"""
)


def split_changes(text: str) -> list[str]:
    text = text.strip()
    if not re.match(_KEY, text):
        raise InputError("Write each change as KEY=VALUE, such as learning_rate=1e-5.")
    cuts = [0, *(match.end() for match in _TOKEN.finditer(text) if match[1]), len(text)]
    return [text[start:end].strip() for start, end in pairwise(cuts)]


def resubmit_with_changes(
    screen: Screen[Any],
    sweep: OpenSweep,
    rows: Sequence[TrialStatus],
    suggestion: Sequence[str] = (),
    note: str = "",
    done: Callable[[], object] | None = None,
) -> None:
    """Ask for changes, starting from `suggestion`. A refused change comes back to be corrected."""
    question = (
        f"Change what for {counted(len(rows), 'trial')}?\n"
        "KEY=VALUE pairs. In an expression a key is its present value:\n"
        "  learning_rate=${{ learning_rate / 2 }}  resources.time=8h"
    )

    doubts: dict[str, list[str]] = {}  # by the text that was checked

    def check(text: str) -> None:
        doubts[text] = actions.doubts(sweep, rows, split_changes(text))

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
            notes = "\n\n".join([*(f"Warning: {doubt}" for doubt in doubts[text]), note]).strip()
            resubmit(screen, sweep, rows, split_changes(text), notes, done, failed)

    ask("  ".join(suggestion))
