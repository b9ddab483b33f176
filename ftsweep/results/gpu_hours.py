"""The GPU hours that trials have used. The most that they can use is in a preview."""

from __future__ import annotations

from collections.abc import Iterable

from ftsweep.results.status import TrialStatus


def used(rows: Iterable[TrialStatus], now: float) -> float:
    """Over every attempt of the trials. One that is running counts until `now`."""
    return sum(attempt.gpu_hours(now) for row in rows for attempt in row.attempts if attempt.gpus)
