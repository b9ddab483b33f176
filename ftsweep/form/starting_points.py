"""What can be opened in the form, and narrowing those lists and Review's by what is typed."""

from __future__ import annotations

import time
from collections.abc import Sequence

from msgspec import Struct

from ftsweep.form import drafts
from ftsweep.form.drafts import Draft
from ftsweep.results.filter import row_filter
from ftsweep.results.status import TrialStatus
from ftsweep.service.presets import list_presets
from ftsweep.service.preview import Preview
from ftsweep.sweep.attempt import Attempt
from ftsweep.sweep.trial import Trial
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
        found.append(Candidate(draft.title, "unsaved", f"draft {draft.id}", left, (), draft))
    for item in list_presets(ws):
        about = " ".join(item.description.split())
        found.append(Candidate(item.name, item.origin, str(item.path), about, item.groups))
    return found


def searched(found: Sequence[Candidate], text: str) -> list[Candidate]:
    """Those that have every word, and first those that have it in their name."""
    terms = text.lower().split()

    def matches(candidate: Candidate) -> bool:
        words = (candidate.name, candidate.origin, candidate.description, *candidate.groups)
        return all(term in " ".join(words).lower() for term in terms)

    return sorted(filter(matches, found), key=lambda c: not all(t in c.name.lower() for t in terms))


def matching(preview: Preview, trials: Sequence[Trial], text: str) -> Sequence[Trial]:
    """By text or expression, as in Jobs. Raises InputError."""
    if not text.strip():
        return trials
    rows = [
        TrialStatus(
            trial=t,
            attempts=(Attempt(trial_id=t.id, number=0, state=preview.known.get(t.id, "waiting")),),
        )
        for t in trials
    ]
    return [row.trial for row in filter(row_filter(text, rows), rows)]
