"""A trial's checkpoints, and which of them is best."""

from __future__ import annotations

import os
import re
from math import isfinite, nan

from ftsweep.metrics.cache import MetricCache
from ftsweep.metrics.source import is_here
from ftsweep.results.ranking import Ranking
from ftsweep.results.status import TrialStatus
from ftsweep.runner.checkpoints import complete

_STEP_IN_NAME = re.compile(r"(?:checkpoint|step|iter)[-_=]?(\d+)")


def checkpoints(row: TrialStatus) -> list[str]:
    """The trial's complete checkpoints, oldest first."""
    trial = row.trial
    return complete(trial.dir, trial.checkpoints) if is_here(trial, row.attempt) else []


def best_checkpoint(metric_cache: MetricCache, row: TrialStatus, by: Ranking) -> str | None:
    """The kept checkpoint at which the metric was best, or else the newest of a sound run."""
    paths = checkpoints(row)
    diverged = row.summary.diverged
    newest = paths[-1] if paths and not diverged else None
    if not paths or paths == [newest]:
        return newest
    curve = metric_cache.curves(row.trial, row.attempts).get(by.name, [])
    scored: list[tuple[float, bool, int, str]] = []
    for path in paths:
        if named := _STEP_IN_NAME.search(os.path.basename(path)):
            step = int(named[1])
            measured_at, value = next((p for p in reversed(curve) if p[0] <= step), (0, nan))
            collapsed = diverged and value == 0  # a diverged run's loss can read 0
            if isfinite(value) and not collapsed:
                # Ties go to a value measured at the checkpoint's own step, then to the earliest.
                scored.append((by.signed(value), measured_at != step, step, path))
    return min(scored)[-1] if scored else newest
