"""Where an attempt's time went: its moments, the phases between them, and its throughput."""

from __future__ import annotations

import time
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct, structs

from ftsweep.metrics.cache import MetricCache
from ftsweep.metrics.summary import Timeline
from ftsweep.results.status import TrialStatus
from ftsweep.sweep.attempt import Attempt

MOMENTS = Timeline.__struct_fields__
PHASES = ("queueing", "startup", "loading", "training", "saving", "shutdown")  # between them


class Account(Struct, frozen=True):
    """Where one attempt's time went."""

    attempt: Attempt
    timeline: Timeline
    samples_per_second: float | None
    steps_per_second: float | None
    gpu_hours: float

    @property
    def phases(self) -> dict[str, float | None]:
        """Each phase's seconds. Never negative, though two clocks may have set the moments."""
        times = structs.astuple(self.timeline)
        return {
            name: None if start is None or end is None else round(max(0.0, end - start), 3)
            for name, start, end in zip(PHASES, times, times[1:], strict=False)
        }

    def to_json(self) -> dict[str, Any]:
        return {name: utc(getattr(self.timeline, name)) for name in MOMENTS} | {
            "phases": self.phases,
            "samples_per_second": self.samples_per_second,
            "steps_per_second": self.steps_per_second,
            "gpu_hours": self.gpu_hours,
        }


def account(metric_cache: MetricCache, row: TrialStatus, attempt: Attempt) -> Account:
    moments = metric_cache.moments(row.trial, attempt)
    return Account(
        attempt=attempt,
        timeline=moments.timeline(attempt),
        samples_per_second=moments.samples_per_second,
        steps_per_second=moments.steps_per_second,
        gpu_hours=round(attempt.gpu_hours(time.time()), 6),
    )


def utc(moment: float | None) -> str | None:
    """A time in RFC 3339, always with milliseconds, so that times sort as text."""
    if moment is None:
        return None
    return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
