"""The actions as sentences, for callers that do not hold a Session yet."""

from __future__ import annotations

from collections.abc import Sequence

from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.service.selection import Selection
from ftsweep.service.session import Session
from ftsweep.wording.outcomes import describe_outcome


def cancel(sweep: OpenSweep, rows: Sequence[TrialStatus] | None) -> str:
    return describe_outcome(Session(sweep).cancel(Selection(tuple(rows or ()), rows is None)))


def resubmit(
    sweep: OpenSweep,
    rows: Sequence[TrialStatus],
    changes: Sequence[str] = (),
    fresh: bool = False,
    current_code: bool = False,
) -> str:
    selection = Selection(tuple(rows))
    return describe_outcome(Session(sweep).resubmit(selection, changes, fresh, current_code))


def doubts(sweep: OpenSweep, rows: Sequence[TrialStatus], changes: Sequence[str]) -> list[str]:
    return Session(sweep).resubmit_warnings(Selection(tuple(rows)), changes)


def backends(rows: Sequence[TrialStatus]) -> str:
    return " and ".join(Selection(tuple(rows)).backends)


def held_rows(status: SweepStatus) -> list[TrialStatus]:
    """The trials behind a canary that failed."""
    return [row for row in status.rows if row.attempt.held_by_canary]


def release(sweep: OpenSweep) -> str:
    return describe_outcome(Session(sweep).release())
