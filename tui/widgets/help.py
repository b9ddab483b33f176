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
    """A line for each shortcut, padded to one width: its keys, what it does, and maybe its id."""
    rows = [
        (" ".join(keys), binding.tooltip or binding.description, (binding.id or "") if ids else "")
        for keys, binding, _ in shortcuts
    ]
    widths = [max(map(len, cells)) + 2 if any(cells) else 0 for cells in zip(*rows, strict=True)]
    styles = ("bold $primary", "", "$text-muted")
    return [
        Content.assemble(*((row[i].ljust(widths[i]), styles[i]) for i in range(3))) for row in rows
    ]


def _lay_out(shortcuts: Sequence[Shortcut], room: int) -> list[Content]:
    """The screen's own keys beside the general ones if they fit, or else above them."""
    general = [s for s in shortcuts if (s.binding.id or "").startswith(_GENERAL)]
    general.sort(key=lambda shortcut: (shortcut.binding.id or "").startswith("app."))
    own = [shortcut for shortcut in shortcuts if shortcut not in general]
    if own:
        for ids in (True, False):
            left, right = _column(own, ids), _column(general, ids)
            blank = Content(" " * len(left[0]))
            if len(blank) + len(right[0]) <= room:
                pairs = zip_longest(left, right, fillvalue=blank)
                return [first + "  " + second.rstrip() for first, second in pairs]
    lines = _column(own + general, ids=True)
    if len(lines[0]) > room:
        lines = _column(own + general, ids=False)
    return [line.rstrip() for line in lines]


class Help(Dialog[None]):
    """Lists a screen's shortcuts, above its `ABOUT` text."""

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
