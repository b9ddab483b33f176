"""The line that `/` opens under a list."""

from __future__ import annotations

from dataclasses import dataclass

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input, Label


class FilterBar(Horizontal):
    """A field for a filter, hidden until `open`. Enter keeps the text; escape clears it."""

    DEFAULT_CSS = """
    FilterBar { height: 1; display: none; background: $surface; }
    FilterBar > .sign { padding: 0 1; color: $primary; text-style: bold; }
    FilterBar > Input { width: 1fr; background: $surface; }
    FilterBar > .remark { padding: 0 1; color: $text-muted; max-width: 60%; }
    FilterBar > .remark.-error { color: $error; }
    """
    BINDINGS = [
        Binding("enter", "accept", "Accept", priority=True, id="filter.accept"),
        Binding("escape", "clear", "Clear", id="filter.clear"),
    ]

    @dataclass
    class Changed(Message):
        text: str

    @dataclass
    class Accepted(Message):
        text: str

    def __init__(self, placeholder: str = "Type to filter") -> None:
        super().__init__()
        self._input = Input(placeholder=placeholder, compact=True, select_on_focus=False)
        self._input.cursor_blink = self._input.can_focus = False
        self._remark = Label(classes="remark", markup=False)
        self._opener: Widget | None = None

    @property
    def text(self) -> str:
        return self._input.value

    def compose(self) -> ComposeResult:
        yield Label("/", classes="sign")
        yield self._input
        yield self._remark

    def open(self, text: str | None = None) -> None:
        if text is not None:
            self._input.value = text
        if self.screen.focused is not self._input:
            self._opener = self.screen.focused
        self.display = self._input.can_focus = True
        self.screen.set_focus(self._input)

    def remark(self, text: str, error: bool = False) -> None:
        """Say how many rows match, or what is wrong with the filter."""
        if text != self._remark.content:
            self._remark.update(text)
            self._remark.set_class(error, "-error")

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self.post_message(self.Changed(event.value))

    def action_accept(self) -> None:
        self._leave()
        self.post_message(self.Accepted(self.text))

    def action_clear(self) -> None:
        self._input.value = ""
        self._leave()

    def _leave(self) -> None:
        # Also when nothing had the focus: hiding a line that was never drawn would not blur it.
        self.screen.set_focus(self._opener)
        self._input.can_focus = False
        self.display = bool(self.text)
