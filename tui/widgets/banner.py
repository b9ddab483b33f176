"""A few lines of warnings at the top of a screen."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from textual.strip import Strip

from ftsweep.tui.widgets.canvas import Canvas

_MOST_LINES = 5


class Banner(Canvas):
    """Shows sentences with their tones, cut to fit. It takes no room while there are none."""

    DEFAULT_CSS = "Banner { height: 0; background: $surface; }"

    _alerts: Sequence[tuple[str, str]] = ()

    def show(self, alerts: Sequence[tuple[str, str]]) -> None:
        self._alerts = alerts
        self.styles.height = len(self._lines(self.screen.size.width))
        self.repaint()

    def _lines(self, width: int) -> list[tuple[str, str, str]]:
        lines_each = 2 if len(self._alerts) <= 2 else 1
        return [
            ("   " if index else " ! ", line, tone)
            for text, tone in self._alerts[:_MOST_LINES]
            for index, line in enumerate(
                textwrap.wrap(
                    text[:1000], max(20, width - 4), max_lines=lines_each, placeholder=" …"
                )
            )
        ]

    def draw(self, width: int, height: int) -> list[Strip]:
        lines = self._lines(width)
        return [self.strip([(sign, "bold"), (line, tone)], width) for sign, line, tone in lines]
