"""The lower half of a screen: lines that were laid out beforehand, which scroll if too many."""

from __future__ import annotations

import textwrap
from collections.abc import Container, Sequence
from dataclasses import dataclass

from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip

from ftsweep.results.status import SweepStatus
from ftsweep.tui.keys import key_for
from ftsweep.tui.safe_text import literal
from ftsweep.tui.widgets.banner import Banner
from ftsweep.tui.widgets.canvas import Canvas, Span, fit, span_width

Lines = list[list[Span]]

SCROLL_BINDINGS = [
    Binding("J", "scroll_pane(1)", "Scroll the lower half down", show=False, id="pane.down"),
    Binding("K", "scroll_pane(-1)", "Scroll the lower half up", show=False, id="pane.up"),
]


def _key(name: str) -> list[Span]:
    return [(": ", "muted"), (name, "key")] if name else []


class Pane(Canvas):
    """Shows ready-made lines. It posts `Resized` so that its screen can lay them out again."""

    DEFAULT_CSS = "Pane { height: 1fr; }"

    @dataclass
    class Resized(Message):
        pass

    lines: Sequence[Sequence[Span]] = ()
    top = 0
    scroll_keys = ("", "")  # up and down

    def show(self, lines: Lines) -> None:
        if lines != self.lines:
            self.lines = lines
            self.repaint()

    def page(self, step: int) -> None:
        self.top += step * max(1, self.size.height // 2)
        self.repaint()

    def on_mouse_scroll_down(self) -> None:
        self.page(1)

    def on_mouse_scroll_up(self) -> None:
        self.page(-1)

    def on_mount(self) -> None:
        if hasattr(self.screen, "action_scroll_pane"):
            self.scroll_keys = key_for(self.screen, "pane.up"), key_for(self.screen, "pane.down")

    def on_resize(self) -> None:
        self.post_message(self.Resized())

    def draw(self, width: int, height: int) -> list[Strip]:
        self.top = max(0, min(self.top, len(self.lines) - height))
        shown = list(self.lines[self.top : self.top + height])
        up, down = self.scroll_keys
        if self.top and height > 2:
            shown[0] = [(f"  ↑ {self.top + 1:,} more lines", "muted"), *_key(up)]
        if (more := len(self.lines) - self.top - height) > 0:
            shown[-1] = [(f"  ↓ {more + 1:,} more lines", "muted"), *_key(down)]
        return [self.strip(line, width) for line in shown]


class Staleness(Banner):
    """A banner that warns while the backend cannot be asked."""

    def follow(self, status: SweepStatus) -> None:
        why = status.unreachable
        self.show([(f"This may be out of date. {why}", "error")] if why else [])


def paragraph(text: str, width: int, tone: str = "muted") -> Lines:
    """Text as lines, wrapped to `width` and indented."""
    return [[("  " + line, tone)] for line in textwrap.wrap(literal(text), max(10, width - 4))]


def source_lines(text: Sequence[str]) -> Lines:
    """The lines of a script or a preset, with its comments dimmed."""
    return [[(f" {line[:500]}", "muted" if line.lstrip()[:1] == "#" else "")] for line in text]


def columns(rows: Sequence[Sequence[Span]], width: int, right: Container[int] = ()) -> Lines:
    """Rows of cells, aligned. The widest columns give way until all fit."""
    cells = [[(literal(text[:500]), tone) for text, tone in row] for row in rows]
    widths = [max(span_width([cell]) for cell in column) for column in zip(*cells, strict=True)]
    while sum(widths) + 2 * len(widths) > width and max(widths, default=0) > 4:
        widths[widths.index(max(widths))] -= 1
    return [
        [
            ("  " + fit(text, room, n in right, middle=True), tone)
            for n, ((text, tone), room) in enumerate(zip(row, widths, strict=True))
            if room
        ]
        for row in cells
    ]


def beside(*blocks: tuple[Lines, int]) -> Lines:
    """Blocks of lines side by side, each padded to its width."""
    joined: Lines = [[] for _ in range(max(len(lines) for lines, _ in blocks))]
    for lines, width in blocks:
        for y, line in enumerate(joined):
            part = lines[y] if y < len(lines) else []
            line += [*part, (" " * (width - span_width(part)), "")]
    return joined
