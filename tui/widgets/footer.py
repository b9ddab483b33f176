"""The footer: the keys that apply now, as many as fit, and always the key for help."""

from __future__ import annotations

from textual import events
from textual.strip import Strip

from ftsweep.tui.keys import Shortcut, shortcuts
from ftsweep.tui.widgets.canvas import Canvas, Span, span_width

_PINNED = ("app.help", "app.back", "app.quit")


def _spans(*shown: Shortcut) -> list[Span]:
    spans: list[Span] = []
    for keys, binding, _ in shown:
        words = binding.description
        spans += [(f" {keys[0]}", "key"), (f" {words[:1].lower()}{words[1:]} ", "")]
    return spans


class KeyBar(Canvas):
    """Each entry also takes a click. `first` holds the ids of the keys that matter most now."""

    DEFAULT_CSS = "KeyBar { dock: bottom; height: 1; background: $panel; }"

    first: tuple[str, ...] = ()

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.repaint())

    def _fitting(self, width: int) -> tuple[list[Shortcut], list[Shortcut]]:
        """The entries at the left and at the right."""
        shown = [shortcut for shortcut in shortcuts(self.screen) if shortcut.binding.show]
        shown.sort(key=lambda s: (s.binding.id == "dialog.close", s.binding.id not in self.first))
        pinned = [s for name in _PINNED for s in shown if s.binding.id == name]
        left: list[Shortcut] = []
        right = pinned[:1]
        for shortcut in (s for s in shown if s.binding.id not in _PINNED):
            if span_width(_spans(*left, shortcut, *right)) > width:
                break
            left.append(shortcut)
        for shortcut in pinned[1:]:
            if span_width(_spans(*left, shortcut, *right)) <= width:
                right.append(shortcut)
        return left, right

    def draw(self, width: int, height: int) -> list[Strip]:
        left, right = (_spans(*side) for side in self._fitting(width))
        gap = " " * (width - span_width([*left, *right]))
        return [self.strip([*left, (gap, ""), *right], width)]

    def on_click(self, event: events.Click) -> None:
        left, right = self._fitting(self.size.width)
        for side, start in ((left, 0), (right, self.size.width - span_width(_spans(*right)))):
            for shortcut in side:
                end = start + span_width(_spans(shortcut))
                if start <= event.x < end:
                    self.app.call_later(self.app.run_action, shortcut.binding.action, shortcut.node)
                start = end
