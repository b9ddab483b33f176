"""The list that opens under a field: completions while typing, or a picker after enter."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass

from ftsweep.form.field_text import items
from ftsweep.form.suggestions import Offer
from ftsweep.tui.widgets.canvas import Span, fit

ROWS = 6


def chosen(text: str) -> list[str]:
    return [item.strip() for item in items(text) if item.strip()]


@dataclass
class OfferList:
    offers: Sequence[Offer]
    many: bool
    picking: bool
    index: int = 0
    steered: bool = False  # the user has moved in it or ticked something
    ticked: bool = False

    @classmethod
    def picker(cls, offers: Sequence[Offer], text: str, many: bool) -> OfferList | None:
        """Every offer, after those values of the field that are not among them."""
        known = {offer.text for offer in offers}
        present = chosen(text) if many else [text.strip()] if text.strip() else []
        listed = [*(Offer(item) for item in present if item not in known), *offers]
        index = next((i for i, offer in enumerate(listed) if offer.text in present), 0)
        return cls(listed, many, True, index) if offers else None

    @classmethod
    def completions(cls, offers: Sequence[Offer], text: str, many: bool) -> OfferList | None:
        *before, last = (item.strip() for item in (items(text) if many else [text]))
        part = os.path.expanduser(last).lower() if last.startswith("~/") else last.lower()
        found = [o for o in offers if part in o.text.lower() and o.text not in before]
        if not found or not text.strip() or any(offer.text == last for offer in found):
            return None
        return cls(sorted(found, key=lambda o: not o.text.lower().startswith(part)), many, False)

    def move(self, step: int) -> None:
        self.index, self.steered = (self.index + step) % len(self.offers), True

    def tick(self, text: str) -> str:
        """The field's text with the highlighted offer added, or removed."""
        self.ticked, offer, present = True, self.offers[self.index].text, chosen(text)
        return ", ".join(
            [v for v in present if v != offer] if offer in present else [*present, offer]
        )

    def accept(self, text: str) -> str:
        """The field's text once the list is closed with enter."""
        offer = self.offers[self.index].text
        if self.picking:
            return text if self.ticked or (text.strip() and not self.steered) else offer
        before = items(text)[:-1] if self.many else []
        return ", ".join([*map(str.strip, before), offer])

    def lines(self, text: str, width: int) -> list[list[Span]]:
        top = max(0, min(self.index - ROWS // 2, len(self.offers) - ROWS))
        view = self.offers[top : top + ROWS]
        present = chosen(text) if self.picking and self.many else None
        note = min(max(len(offer.note) for offer in view), width // 2)
        room = min(max(len(offer.text) for offer in self.offers), width - note - 8)
        lines: list[list[Span]] = []
        for index, offer in enumerate(view, top):
            box = "" if present is None else "[x] " if offer.text in present else "[ ] "
            here = index == self.index
            lines.append(
                [
                    (f" {box}{fit(offer.text, room, middle=True)}  ", "cursor" if here else "rest"),
                    (f"{fit(offer.note, note)} ", "cursor" if here else "rest"),
                ]
            )
        if len(self.offers) > ROWS:
            lines.append([(f" {self.index + 1} of {len(self.offers)}", "muted")])
        return lines
