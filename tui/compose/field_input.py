"""The form's one text input, which moves from field to field."""

from __future__ import annotations

from collections.abc import Callable

from textual import events
from textual.widgets import Input


class FieldInput(Input):
    """An input that runs key bindings itself.

    Textual's takes every printable key as text, and here `?` and space are commands at times.
    """

    DEFAULT_CSS = """
    FieldInput, FieldInput.-textual-compact, FieldInput.-textual-compact:focus {
        position: absolute; width: 0; height: 1; padding: 0;
        background: $panel; background-tint: $panel 0%;
    }
    FieldInput > .input--placeholder { color: $text-muted; }
    FieldInput:ansi > .input--selection { text-style: underline; background: ansi_default; }
    """

    def __init__(self, edited: Callable[[], None], claims: Callable[[str], bool]) -> None:
        """`claims` says which printable keys are commands just now, not text."""
        super().__init__(compact=True, select_on_focus=False)
        self.cursor_blink = False
        self._edited, self._claims = edited, claims

    @property
    def untouched(self) -> bool:
        """Whether all of its text is selected, so that typing would replace it."""
        return self.selected_text == self.value

    def load(self, text: str, placeholder: str, select: bool) -> None:
        self.value, self.placeholder = text, placeholder
        # Backwards, so that the start of a long text is in view.
        self.selection = type(self.selection)(len(text), 0 if select else len(text))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave enter and the arrows to the form, and ctrl+c to the app."""
        return not action.startswith(("submit", "copy", "scroll_", "page_"))

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return super().check_consume_key(key, character) and not self._claims(key)

    async def on_key(self, event: events.Key) -> None:
        before = self.value
        if self.check_consume_key(event.key, event.character):
            self.replace(event.character or "", *self.selection)
        elif active := self.screen.active_bindings.get(event.key):
            if self.screen.is_active:
                await self.app.run_action(active.binding.action, active.node)
        else:
            return
        event.stop()
        event.prevent_default()
        if self.value != before:
            self._edited()

    def on_paste(self, event: events.Paste) -> None:
        """Lines become a list, where Textual would keep only the first."""
        event.stop()
        event.prevent_default()
        lines = event.text.replace("\r\n", "\n").replace("\r", "\n").replace("\\\n", " ")
        self.replace(", ".join(filter(None, map(str.strip, lines.split("\n")))), *self.selection)
        self._edited()
