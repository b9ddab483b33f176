"""The list that opens under a field: completions while typing, or a picker after enter."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from ftsweep.form.field_text import items
from ftsweep.form.suggestions import Suggestion
from ftsweep.tui.widgets.canvas import Span, fit

ROWS = 6


def chosen(text: str) -> list[str]:
    return [item.strip() for item in items(text) if item.strip()]


@dataclass
class Dropdown:
    suggestions: Sequence[Suggestion]
    many: bool
    picking: bool
    index: int = 0
    steered: bool = False  # the user has moved in it or ticked something
    ticked: bool = False

    @classmethod
    def picker(cls, suggestions: Sequence[Suggestion], text: str, many: bool) -> Dropdown | None:
        """Every suggestion, after those values of the field that are not among them."""
        known = {suggestion.text for suggestion in suggestions}
        present = chosen(text) if many else [text.strip()] if text.strip() else []
        listed = [*(Suggestion(item) for item in present if item not in known), *suggestions]
        index = next((i for i, suggestion in enumerate(listed) if suggestion.text in present), 0)
        return cls(listed, many, True, index) if suggestions else None

    @classmethod
    def completions(
        cls, suggestions: Sequence[Suggestion], text: str, many: bool
    ) -> Dropdown | None:
        *before, last = (item.strip() for item in (items(text) if many else [text]))
        part = os.path.expanduser(last).lower() if last.startswith("~/") else last.lower()
        fresh = [o for o in suggestions if o.text not in before]
        found = [o for o in fresh if part in o.text.lower()]
        found += [o for o in fresh if part in o.keywords and part not in o.text.lower()]
        if not found or not text.strip() or any(suggestion.text == last for suggestion in found):
            return None
        return cls(sorted(found, key=lambda o: not o.text.lower().startswith(part)), many, False)

    def move(self, step: int) -> None:
        self.index, self.steered = (self.index + step) % len(self.suggestions), True

    @property
    def _top(self) -> int:
        return max(0, min(self.index - ROWS // 2, len(self.suggestions) - ROWS))

    def point_at(self, line: int) -> bool:
        """Move to the suggestion on this line of the list. False if there is none."""
        if found := 0 <= line < min(ROWS, len(self.suggestions)):
            self.index, self.steered = self._top + line, True
        return found

    def tick(self, text: str) -> str:
        """The field's text with the highlighted suggestion added, or removed."""
        self.ticked, suggestion, present = True, self.suggestions[self.index].text, chosen(text)
        return ", ".join(
            [v for v in present if v != suggestion]
            if suggestion in present
            else [*present, suggestion]
        )

    def accept(self, text: str) -> str:
        """The field's text once the list is closed with enter."""
        suggestion = self.suggestions[self.index].text
        if self.picking:
            return text if self.ticked or (text.strip() and not self.steered) else suggestion
        before = items(text)[:-1] if self.many else []
        return ", ".join([*map(str.strip, before), suggestion])

    def lines(self, text: str, width: int) -> list[list[Span]]:
        top = self._top
        view = self.suggestions[top : top + ROWS]
        present = chosen(text) if self.picking and self.many else None
        note = min(max(len(suggestion.note) for suggestion in view), width * 3 // 5)
        room = min(max(len(suggestion.text) for suggestion in self.suggestions), width - note - 8)
        lines: list[list[Span]] = []
        for index, suggestion in enumerate(view, top):
            box = "" if present is None else "[x] " if suggestion.text in present else "[ ] "
            here = index == self.index
            lines.append(
                [
                    (
                        f" {box}{fit(suggestion.text, room, middle=True)}  ",
                        "cursor" if here else "rest",
                    ),
                    (f"{fit(suggestion.note, note)} ", "cursor" if here else "rest"),
                ]
            )
        if len(self.suggestions) > ROWS:
            lines.append([(f" {self.index + 1} of {len(self.suggestions)}", "muted")])
        return lines
