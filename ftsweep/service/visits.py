"""What the user has already seen of the list of sweeps, so that it can lead with what is new."""

from __future__ import annotations

import time
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from ftsweep.results.status import SweepSummary
from ftsweep.service import remembered
from ftsweep.workspace import Workspace


class Visits(Struct, frozen=True):
    last: float | None = None  # when the app last showed the list
    dismissed: dict[str, float] = {}  # by sweep: its newest ending when its needs were dismissed

    def needs_user(self, summary: SweepSummary) -> bool:
        briefing = summary.briefing
        if summary.damage or not briefing:
            return bool(summary.damage)
        dismissed = briefing.done and self.dismissed.get(summary.name) == _newest(summary)
        return bool(briefing.needs) and not dismissed

    def in_order(self, summaries: Iterable[SweepSummary]) -> list[SweepSummary]:
        """Sweeps that need the user, then unfinished ones, then the rest; each newest first."""
        return sorted(summaries, key=lambda s: (not self.needs_user(s), s.finished, -s.created))

    def toggled(self, summary: SweepSummary) -> Visits:
        """With a finished sweep's needs dismissed until a trial next ends, or else put back."""
        others = {name: at for name, at in self.dismissed.items() if name != summary.name}
        if self.needs_user(summary):
            others[summary.name] = _newest(summary)
        return replace(self, dismissed=others)


def _newest(summary: SweepSummary) -> float:
    return max(summary.briefing.endings if summary.briefing else (), default=summary.created)


def recall(ws: Workspace) -> Visits:
    return remembered.recall(ws, "visits", Visits) or Visits()


def keep_visit(ws: Workspace) -> None:
    """Note that the user is looking at the list now."""
    remembered.keep(ws, "visits", replace(recall(ws), last=time.time()))


def keep_dismissed(ws: Workspace, visits: Visits) -> None:
    remembered.keep(ws, "visits", replace(recall(ws), dismissed=visits.dismissed))
