"""The `?` screen: every key that applies, with the id that rebinds it."""

from __future__ import annotations

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import Static

from ftsweep.tui.keys import Shortcut
from ftsweep.tui.widgets.dialogs import Dialog, Scroller, plain

_LAST = {"list": 1, "app": 2}


class Help(Dialog[None]):
    DEFAULT_CSS = """
    Help > Vertical { width: 100; }
    Help .keys { width: 1fr; }
    """
    BINDINGS = [Binding("escape,q,question_mark", "close", "Close", id="dialog.close")]

    def __init__(self, title: str, about: str, shortcuts: Sequence[Shortcut]) -> None:
        super().__init__(title)
        self._about = about
        self._shortcuts = sorted(shortcuts, key=self._rank)

    @staticmethod
    def _rank(shortcut: Shortcut) -> int:
        return _LAST.get((shortcut.binding.id or "").partition(".")[0], 0)

    def body(self) -> ComposeResult:
        rows = [
            (" ".join(s.keys), s.binding.tooltip or s.binding.description, s.binding.id or "")
            for s in self._shortcuts
        ]
        keys, words, ids = (max(len(row[i]) for row in rows) + 2 for i in range(3))
        room = min(100, self.app.size.width) - 7
        lines = []
        for index, (key, text, name) in enumerate(rows):
            if index and self._rank(self._shortcuts[index]) > self._rank(
                self._shortcuts[index - 1]
            ):
                lines.append(Content())
            line = Content.assemble((key.ljust(keys), "bold $primary"), text)
            if keys + words + ids - 2 <= room:
                line += Content.styled(" " * (words - len(text)) + name, "$text-muted")
            lines.append(line)
        with Scroller():
            yield Static(Content("\n").join(lines))
            if self._about:
                yield Static(plain("\n" + self._about), classes="muted")
