"""The GPU hours that trials have used. The most that they can use is in a preview."""

from __future__ import annotations

from collections.abc import Iterable

from ftsweep.results.status import TrialStatus


def paid_for(row: TrialStatus) -> tuple[TrialStatus, ...]:
    """A trial, and every evaluation that it has had."""
    return row, *row.evaluations, *row.outdated_evaluations


def used(rows: Iterable[TrialStatus], now: float) -> float:
    """Over every attempt of the trials and their evaluations. A running one counts until `now`."""
    jobs = (job for row in rows for job in paid_for(row))
    hours = (attempt.gpu_hours(now) for job in jobs for attempt in job.attempts if attempt.gpus)
    return sum(hours, 0.0)
