"""The footer: the keys that apply now, as many as fit, and always the key for help."""

from __future__ import annotations

from textual.strip import Strip

from ftsweep.tui.keys import Shortcut, shortcuts
from ftsweep.tui.widgets.canvas import Canvas, Span, span_width

_PINNED = ("app.help", "app.back", "app.quit")


def _spans(shortcut: Shortcut) -> list[Span]:
    words = shortcut.binding.description
    return [(f" {shortcut.keys[0]}", "key"), (f" {words[:1].lower()}{words[1:]} ", "")]


class KeyBar(Canvas):
    DEFAULT_CSS = "KeyBar { dock: bottom; height: 1; background: $panel; }"

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.repaint())

    def draw(self, width: int, height: int) -> list[Strip]:
        shown = [shortcut for shortcut in shortcuts(self.screen) if shortcut.binding.show]
        shown.sort(key=lambda shortcut: shortcut.binding.id == "dialog.close")
        pinned = [_spans(s) for name in _PINNED for s in shown if s.binding.id == name]
        right = pinned.pop(0) if pinned else []
        left: list[Span] = []
        for spans in (_spans(s) for s in shown if s.binding.id not in _PINNED):
            if span_width([*left, *spans, *right]) > width:
                break
            left += spans
        for spans in pinned:
            if span_width([*left, *spans, *right]) <= width:
                right += spans
        gap = " " * (width - span_width([*left, *right]))
        return [self.strip([*left, (gap, ""), *right], width)]
