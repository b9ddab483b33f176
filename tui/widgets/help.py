"""The `?` screen: every key that applies, and where there is room the id that rebinds it."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from ftsweep.tui.keys import Shortcut
from ftsweep.tui.widgets.dialogs import Dialog, Scroller, plain

_GENERAL = ("list.", "app.")
_FRAME_WIDTH = 7


def _column(shortcuts: Sequence[Shortcut], ids: bool) -> list[Content]:
    """Lines of one width."""
    rows = [
        (" ".join(keys), binding.tooltip or binding.description, binding.id or "" if ids else "")
        for keys, binding, _ in shortcuts
    ]
    widths = [max(map(len, cells)) + 2 * any(cells) for cells in zip(*rows, strict=True)]
    styles = ("bold $primary", "", "$text-muted")
    return [
        Content.assemble(*((row[i].ljust(widths[i]), styles[i]) for i in range(3))) for row in rows
    ]


def _lay_out(shortcuts: Sequence[Shortcut], room: int) -> list[Content]:
    """The screen's own keys beside the general ones if they fit, or else above them."""
    general = [s for s in shortcuts if (s.binding.id or "").startswith(_GENERAL)]
    general.sort(key=lambda shortcut: (shortcut.binding.id or "").startswith("app."))
    own = [shortcut for shortcut in shortcuts if shortcut not in general]
    for ids in (True, False) if own else ():
        left, right = _column(own, ids), _column(general, ids)
        blank = Content(" " * len(left[0]))
        if len(blank) + len(right[0]) <= room:
            return [a + "  " + b.rstrip() for a, b in zip_longest(left, right, fillvalue=blank)]
    lines = _column(own + general, ids=True)
    return [
        line.rstrip()
        for line in (lines if len(lines[0]) <= room else _column(own + general, False))
    ]


class Help(Dialog[None]):
    FRAME = 5
    BINDINGS = [Binding("escape,q,question_mark", "close", "Close", id="dialog.close")]

    def __init__(self, title: str, about: str, shortcuts: Sequence[Shortcut]) -> None:
        super().__init__(title)
        self._about, self._shortcuts = about, shortcuts
        self._keys = Static()

    def body(self) -> ComposeResult:
        with Scroller():
            yield self._keys
            if self._about:
                yield Static(plain("\n" + self._about), classes="muted")

    def on_mount(self) -> None:
        self.on_resize()

    def on_resize(self) -> None:
        lines = _lay_out(self._shortcuts, self.app.size.width - _FRAME_WIDTH)
        self._keys.update(Content("\n").join(lines))
        self.query_one(Vertical).styles.width = max(
            74, *(len(line) + _FRAME_WIDTH for line in lines)
        )
