"""A widget that draws its own lines and sends the terminal only the cells that changed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import cast

from rich.cells import cell_len, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget

from ftsweep.tui.safe_text import literal
from ftsweep.tui.theme import HasTones

Span = tuple[str, str | Style]  # text, and a tone (see theme.tones) or a style
Clicks = Mapping[str, Callable[[], object]]  # what a click does, by a span's text


def span_width(spans: Iterable[Span]) -> int:
    return sum(cell_len(text) for text, _ in spans)


def fit(text: str, width: int, right: bool = False, middle: bool = False) -> str:
    """Pad or shorten to `width` cells. Names differ at their ends, so `middle` keeps both."""
    spare = width - cell_len(text)
    if spare >= 0:
        return " " * spare + text if right else text + " " * spare
    if width < 2:
        return "…"[: max(width, 0)]
    tail = (width - 1) // 2 if middle else 0
    return set_cell_size(text, width - 1 - tail) + "…" + set_cell_size(text[::-1], tail)[::-1]


def _common_width(old: Iterable[Segment], new: Iterable[Segment], step: int) -> int:
    """How many cells two lines have in common, from the left (`step` 1) or the right (-1)."""
    width = 0
    for before, after in zip(old, new, strict=False):
        if before == after:
            width += before.cell_length
            continue
        if before.style == after.style:
            for was, now in zip(before.text[::step], after.text[::step], strict=False):
                if was != now or cell_len(was) != 1:
                    break
                width += 1
        break
    return width


class Canvas(Widget):
    """A widget that refreshes only the cells that changed.

    Subclasses implement `draw`, and call `repaint` when what they show may have changed. Textual
    resends whatever is refreshed, changed or not, which is slow over SSH.
    """

    ALLOW_SELECT = False

    _drawn: list[Strip] | None = None
    _drawn_size = (0, 0)
    _base: Style | None = None  # `rich_style`, which walks up the whole tree

    def draw(self, width: int, height: int) -> list[Strip]:
        """The lines from the top. Missing ones are blank."""
        raise NotImplementedError

    def strip(self, spans: Iterable[Span], width: int, over: str = "") -> Strip:
        """One line of exactly `width` cells. The tone `over` is laid over all of it."""
        tones = cast(HasTones, self.app).tones
        base = self._base = self._base or self.rich_style
        top = tones[over]
        segments = [
            Segment(literal(text), base + (tones[tone] if isinstance(tone, str) else tone) + top)
            for text, tone in spans
            if text
        ]
        return Strip(segments).adjust_cell_length(width, base + top).simplify()

    def forget(self) -> None:
        """Drop any lines that a subclass has cached. It is called when the theme changes."""

    def _draw(self) -> list[Strip]:
        self._base = None
        self._drawn_size = width, height = self.size
        lines = self.draw(width, height)[:height] if width and height else []
        self._drawn = lines + [self.strip((), width)] * (height - len(lines))
        return self._drawn

    def repaint(self) -> None:
        """Draw again, and refresh the part of each line that differs."""
        if self._drawn is None or self._drawn_size != self.size:
            self._drawn = None
            self.refresh()
            return
        width = self.size.width
        for y, (old, new) in enumerate(zip(self._drawn, self._draw(), strict=True)):
            if old is not new and old != new:
                left = _common_width(old, new, 1)
                right = _common_width(reversed(old), reversed(new), -1)
                self.refresh(Region(left, y, max(1, width - left - right), 1))

    def render_line(self, y: int) -> Strip:
        lines = self._drawn
        if lines is None or self._drawn_size != self.size:
            lines = self._draw()
        return lines[y] if y < len(lines) else self.strip((), self.size.width)

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._drawn = self._base = None
        self.forget()


class Line(Canvas):
    """One line of text: spans from the left, and others against the right edge."""

    DEFAULT_CSS = "Line { height: 1; }"

    _left: Sequence[Span] = ()
    _right: Sequence[Span] = ()
    _clicks: Clicks = {}
    fill = " "

    def show(
        self, left: Sequence[Span], right: Sequence[Span] = (), clicks: Clicks | None = None
    ) -> None:
        left = [(literal(text), tone) for text, tone in left]
        self._clicks = {literal(text): action for text, action in (clicks or {}).items()}
        if (left, right) != (self._left, self._right):
            self._left, self._right = left, right
            self.repaint()

    def spans(self, width: int) -> list[Span]:
        """All that is drawn, from left to right."""
        right = self._right if span_width(self._right) < width * 2 // 3 else ()
        return self.spread(self._left, right, width, (self.fill, "rule"))

    @staticmethod
    def spread(left: Sequence[Span], right: Sequence[Span], width: int, fill: Span) -> list[Span]:
        """Both sides with `fill` repeated between them. The left is cut if there is no room."""
        room = width - span_width(right)
        spans: list[Span] = []
        for text, tone in left:
            spans.append((text if cell_len(text) <= room else fit(text, room), tone))
            room -= cell_len(spans[-1][0])
        return [*spans, (fill[0] * room, fill[1]), *right]

    def draw(self, width: int, height: int) -> list[Strip]:
        return [self.strip(self.spans(width), width)]

    def on_click(self, event: events.Click) -> None:
        edge = 0
        for text, _ in self.spans(self.size.width):
            edge += cell_len(text)
            if event.x < edge:
                if text in self._clicks:
                    self._clicks[text]()
                return


class Rule(Line):
    """A line between two panes, with a caption."""

    fill = "─"
