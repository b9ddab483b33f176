"""The command palette: whatever can be done just now, found by typing a part of its name."""

from __future__ import annotations

from collections.abc import Iterable

from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding
from textual.widgets import Input

from ftsweep.tui.widgets.dialogs import Dialog
from ftsweep.tui.widgets.table import Column, VirtualTable

_COLUMNS: list[Column[SystemCommand]] = [
    Column("command", lambda command: command.title, 100, squeeze=50, middle=True),
    Column("key", lambda command: command.help, tone="key"),
]


def matching(commands: Iterable[SystemCommand], text: str) -> list[SystemCommand]:
    """The commands that have every word of the text. Whole words and short titles come first."""
    if not (terms := text.lower().split()):
        return [command for command in commands if command.discover]

    def distance(command: SystemCommand) -> tuple[int, int, int]:
        words = command.title.lower().split()
        inside = sum(not any(word.startswith(term) for word in words) for term in terms)
        return inside, sum(term not in words for term in terms), len(command.title)

    return sorted((c for c in commands if all(t in c.title.lower() for t in terms)), key=distance)


class Palette(Dialog[SystemCommand]):
    """The result is the chosen command. It searches as each key comes, so no `enter` is early."""

    DEFAULT_CSS = """
    Palette Input, Palette Input.-textual-compact { margin: 0 1 1 1; background: $panel; }
    Palette VirtualTable { height: 50vh; }
    """
    AUTO_FOCUS = "Input"
    BINDINGS = [
        Binding("enter", "accept", "Choose", priority=True, id="dialog.accept"),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("pageup", "move(-10)", show=False),
    ]

    def __init__(self, commands: Iterable[SystemCommand]) -> None:
        super().__init__("Commands")
        self._commands, self._searched = list(commands), ""
        self._input = Input(placeholder="Part of a command, or of a sweep's name", compact=True)
        self._input.cursor_blink = False
        self.table = VirtualTable(_COLUMNS, key=lambda c: c.title, empty="Nothing matches.")
        self.table.can_focus, self.table.steered = False, True

    def body(self) -> ComposeResult:
        yield from (self._input, self.table)

    def on_mount(self) -> None:
        self.table.set_rows(matching(self._commands, ""))

    def on_input_changed(self) -> None:
        if self._input.value != self._searched:
            self._searched = self._input.value
            self.table.set_rows(matching(self._commands, self._searched), follow=False)

    def action_move(self, step: int) -> None:
        self.on_input_changed()
        self.table.action_move(step)

    def action_accept(self) -> None:
        self.on_input_changed()
        if command := self.table.current:
            self.answer(command)

    def on_virtual_table_selected(self) -> None:
        self.action_accept()
