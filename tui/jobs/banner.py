"""What the user must know about a sweep before trusting its table."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence

from textual.strip import Strip

from ftsweep.results.status import SweepStatus
from ftsweep.sweep.phrases import counted
from ftsweep.tui import formatting
from ftsweep.tui.jobs.columns import cause
from ftsweep.tui.jobs.listing import Listing
from ftsweep.tui.widgets.canvas import Canvas

_MOST_LINES = 5


def alerts(
    status: SweepStatus, listing: Listing, keys: Callable[[str], str], now: float
) -> list[tuple[str, str]]:
    """Sentences with their tones, the most urgent first. `keys` names the key of an action."""
    found = []
    if status.unreachable:
        age = f"from {formatting.ago(status.polled, now)}" if status.polled else "as last known"
        found.append(
            (f"States are {age}: {status.backend} cannot be asked. {status.unreachable}", "error")
        )
    if status.held:
        if canary := listing.last_failure:
            why = formatting.error_line(canary) or cause(canary) or canary.state
            found.append((f"The canary {canary.trial.name} failed: {why}", "error"))
        choice = f"{keys('jobs.release')} releases, {keys('jobs.cancel_held')} cancels"
        found.append((f"{counted(status.held, 'trial')} held by the canary: {choice}.", "warning"))
    if listing.stuck:
        note = listing.stuck[0].attempt.note
        found.append((f"{counted(len(listing.stuck), 'trial')} stuck: {note}", "warning"))
    return found + [(notice, "warning") for notice in status.notices]


class Banner(Canvas):
    """Takes no room while there is nothing to say. The history screen has each sentence whole."""

    DEFAULT_CSS = "Banner { height: 0; background: $surface; }"

    _alerts: Sequence[tuple[str, str]] = ()

    def show(self, alerts: Sequence[tuple[str, str]]) -> None:
        self._alerts = alerts
        self.styles.height = len(self._lines(self.screen.size.width))
        self.repaint()

    def _lines(self, width: int) -> list[tuple[str, str, str]]:
        each = 2 if len(self._alerts) <= 2 else 1
        return [
            ("   " if index else " ! ", line, tone)
            for text, tone in self._alerts[:_MOST_LINES]
            for index, line in enumerate(
                textwrap.wrap(text[:1000], max(20, width - 4), max_lines=each, placeholder=" …")
            )
        ]

    def draw(self, width: int, height: int) -> list[Strip]:
        lines = self._lines(width)
        return [self.strip([(sign, "bold"), (line, tone)], width) for sign, line, tone in lines]
