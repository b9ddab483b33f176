"""The details of one trial, as lines."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator, Sequence

from rich.cells import cell_len, chop_cells
from textual.strip import Strip

from ftsweep.tui.safe_text import literal
from ftsweep.tui.widgets.canvas import Canvas, Span, fit
from ftsweep.wording.trials import Part

_DIFF = {"+": "success", "-": "error", "@": "muted"}
_TITLE = 13  # cells, where a title and its text share a line


class TrialDetails(Canvas):
    """As tall as its lines, for a container to scroll."""

    DEFAULT_CSS = "TrialDetails { height: 0; margin: 0 1 0 2; }"

    _parts: Sequence[Part] = ()
    _lines: Sequence[Sequence[Span]] = ()

    def show(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self.on_resize()

    def on_resize(self) -> None:
        width = max(20, self.size.width or self.app.size.width)
        self._lines = list(_lines(self._parts, width, wrap=True))
        # A change of height redraws everything, so it only grows.
        self.styles.height = max(len(self._lines), self.size.height)
        self.repaint()

    def draw(self, width: int, height: int) -> list[Strip]:
        return [self.strip(line, width) for line in self._lines[:height]]


def as_text(parts: Sequence[Part], width: int) -> str:
    """The details as plain text. A command stays on one line, so that it can be copied."""
    return "\n".join("".join(text for text, _ in line) for line in _lines(parts, width, wrap=False))


def _lines(parts: Sequence[Part], width: int, wrap: bool) -> Iterator[list[Span]]:
    for part in parts:
        if part.text and "\n" not in part.text and cell_len(part.text) < width - _TITLE:
            yield [(part.title.ljust(_TITLE), "title"), (literal(part.text), "")]
            continue
        yield [(part.title, "title")]
        for line in map(literal, part.text.expandtabs(4).split("\n") if part.text else ()):
            tone = _DIFF.get(line[:1], "") if part.is_diff else ""
            for piece in _wrapped(line, width) if wrap else [line]:
                yield [(piece, tone)]
        yield from _table([tuple(map(literal, row)) for row in part.table], width)


def _wrapped(line: str, width: int) -> list[str]:
    pieces = textwrap.wrap(line, width, break_on_hyphens=False)
    return [cells for piece in pieces for cells in chop_cells(piece, width)] or [""]


def _table(rows: Sequence[Sequence[str]], width: int) -> Iterator[list[Span]]:
    names = max((cell_len(row[0]) for row in rows), default=0)
    widest = max((cell_len(row[1]) for row in rows), default=0)
    values = min(widest, max(12, (width - names) * 2 // 5))
    for name, value, origin in rows:
        cells = f"  {fit(name, names)}  {fit(value, values, middle=True)}  "
        for piece in textwrap.wrap(origin, max(16, width - cell_len(cells))):
            yield [(cells, ""), (piece, "muted")]
            cells = " " * cell_len(cells)
