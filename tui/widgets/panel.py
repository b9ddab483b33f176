"""A titled pane that shows whether it has the focus, and the tabs that its title can hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.widget import Widget

from ftsweep.tui.widgets.canvas import Clicks, Line, Span, span_width

WIDE = 130  # columns, from which panes stand side by side and have frames


class Caption(Line):
    """A panel's top edge, with its title at the left and a remark at the right."""

    focused = False

    def spans(self, width: int) -> list[Span]:
        tone = "primary" if self.focused else "rule"
        # The terminal's own theme may have no colour, so there the focus is a heavier line.
        line = "━" if self.focused and self.app.current_theme.ansi else "─"
        # Not by the screen's class, which can be set after this is drawn.
        start, end = ("╭", "╮") if self.app.size.width >= WIDE else (line, line)
        left = [(" ", ""), *self._left, (" ", "")] if self._left else []
        right = [(" ", ""), *self._right, (" ", "")] if self._right else []
        if span_width([*left, *right]) > width - 4:
            right = []
        middle = self.spread(left, right, width - 4, (line, tone))
        return [(start + line, tone), *middle, (line + end, tone)]


class Panel(Vertical):
    """Widgets under a caption. A wide terminal also has room for the other three edges.

    With `fitted` it is as tall as its widgets, and otherwise it takes the room that is left.
    """

    SCOPED_CSS = False
    DEFAULT_CSS = """
    Panel, Panel > .body { height: 1fr; }
    Panel.-fitted, Panel.-fitted > .body { height: auto; }
    .-wide Panel > .body { border: round $border-blurred; border-top: none; }
    .-wide Panel > .body:focus-within { border: round $primary; border-top: none; }
    """

    def __init__(
        self, *widgets: Widget, title: str = "", fitted: bool = False, id: str | None = None
    ) -> None:
        super().__init__(id=id, classes="-fitted" if fitted else None)
        self.caption = Caption()
        self._widgets, self._title = widgets, title

    def compose(self) -> ComposeResult:
        yield self.caption
        yield Vertical(*self._widgets, classes="body")

    def on_mount(self) -> None:
        if self._title:
            self.caption.show([(self._title, "bold")])

    def on_descendant_focus(self) -> None:
        self.caption.focused = self.has_focus_within
        self.caption.repaint()

    def on_descendant_blur(self) -> None:
        self.on_descendant_focus()


def tabs(
    names: Sequence[str],
    current: str,
    chosen: Callable[[str], object],
    tones: Mapping[str, str] = {},
    labels: Mapping[str, str] = {},
) -> tuple[list[Span], Clicks]:
    """A row of tabs for a caption. Brackets mark the current one where there is no colour."""
    spans: list[Span] = []
    for name in names:
        label = labels.get(name, name)
        here = name == current
        spans.append((f"[{label}]", "cursor") if here else (f" {label} ", tones.get(name, "muted")))
    clicks = {text: partial(chosen, name) for (text, _), name in zip(spans, names, strict=True)}
    return spans, clicks
