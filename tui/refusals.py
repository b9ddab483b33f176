"""Telling the user that a backend refused jobs which an action had approved."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from textual.app import App

from ftsweep.sweep.phrases import counted
from ftsweep.wording.outcomes import describe_refusal

if TYPE_CHECKING:
    from ftsweep.service.outcomes import Refusal

_SHOWN = 3  # more would cover the screen


def report_refusals(app: App[Any], refusals: Sequence[Refusal]) -> None:
    messages = [describe_refusal(refusal) for refusal in refusals[:_SHOWN]]
    if rest := refusals[_SHOWN:]:
        messages.append(f"And {counted(len(rest), 'other reason')}: see the failed trials.")
    for message in messages:
        app.notify(message, title="Refused", severity="error", timeout=20)
