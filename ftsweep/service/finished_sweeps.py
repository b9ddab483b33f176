"""Remembers finished sweeps, for a list that is refreshed for as long as it is on screen."""

from __future__ import annotations

import os

from ftsweep import debug
from ftsweep.engine.turns import Turns
from ftsweep.results.status import SweepSummary
from ftsweep.store.folder import Folder
from ftsweep.workspace import Workspace

_LOOKS_PER_SECOND = 3.5


class FinishedSweeps:
    """Give the same one to each `list_sweeps`.

    Only a new decision changes a finished sweep, so one listing shows whether it has changed. With
    many sweeps that can take a minute to be seen.
    """

    def __init__(self) -> None:
        self._known: dict[str, tuple[int, SweepSummary]] = {}  # with its number of decisions
        self._turns = Turns(_LOOKS_PER_SECOND)
        self._folder_changed: int | None = None

    def look_at_all(self) -> None:
        """Make the next list exact, as after the user has acted."""
        self._turns.give_all_one()

    def unchanged(self, ws: Workspace) -> dict[str, SweepSummary]:
        """The summaries that still hold, by name."""
        changed = None
        with debug.ignoring(OSError):
            changed = (ws.home / "sweeps").stat().st_mtime_ns
        if changed != self._folder_changed:  # a name may now be another sweep's
            self._folder_changed, self._known = changed, {}
        for name in self._turns.take(self._known):
            if count_decisions(ws, name) != self._known[name][0]:
                del self._known[name]
        return {name: summary for name, (_, summary) in self._known.items()}

    def remember(self, summary: SweepSummary, decisions: int) -> None:
        """`decisions` must have been counted before the summary was made."""
        if decisions and summary.finished and summary.briefing and summary.briefing.logs_read:
            self._known[summary.name] = decisions, summary


def count_decisions(ws: Workspace, name: str) -> int:
    """0 if they cannot be listed."""
    with debug.ignoring(OSError):
        names = os.listdir(Folder(ws.home, name).decisions)
        return sum(not each.startswith(".") for each in names)
    return 0
