"""What can be opened in the form: drafts and presets, and searching that list."""

from __future__ import annotations

import time
from collections.abc import Sequence

from msgspec import Struct

from ftsweep.form import drafts
from ftsweep.form.drafts import Draft
from ftsweep.service.presets import list_presets
from ftsweep.workspace import Workspace


class Candidate(Struct, frozen=True):
    name: str
    origin: str  # unsaved, nearby, personal or bundled
    path: str
    description: str = ""
    groups: tuple[str, ...] = ()
    draft: Draft | None = None


def candidates(ws: Workspace) -> list[Candidate]:
    found = []
    for draft in drafts.listed(ws):
        left = time.strftime(
            "The form as it was left on %Y-%m-%d at %H:%M", time.localtime(draft.time)
        )
        found.append(
            Candidate(
                name=draft.title,
                origin="unsaved",
                path=f"draft {draft.id}",
                description=left,
                draft=draft,
            )
        )
    for item in list_presets(ws):
        about = " ".join(item.description.split())
        found.append(
            Candidate(
                name=item.name,
                origin=item.origin,
                path=str(item.path),
                description=about,
                groups=item.groups,
            )
        )
    return found


def searched(found: Sequence[Candidate], text: str) -> list[Candidate]:
    """The candidates that have every word of `text`. Those with them in their name are first."""
    terms = text.lower().split()

    def matches(candidate: Candidate) -> bool:
        words = (candidate.name, candidate.origin, candidate.description, *candidate.groups)
        return all(term in " ".join(words).lower() for term in terms)

    return sorted(filter(matches, found), key=lambda c: not all(t in c.name.lower() for t in terms))
