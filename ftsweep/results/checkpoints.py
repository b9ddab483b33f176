"""A trial's checkpoints, and which of them is best."""

from __future__ import annotations

import os
import re
from math import inf, isfinite, nan

from ftsweep import debug
from ftsweep.metrics.cache import MetricCache
from ftsweep.metrics.curves import Point
from ftsweep.metrics.source import is_here, start_of
from ftsweep.results.evaluations import scored_checkpoint
from ftsweep.results.ranking import Ranking
from ftsweep.results.status import TrialStatus
from ftsweep.runner.checkpoints import complete

_STEP_IN_NAME = re.compile(r"(?:checkpoint(?!_)|step|iter)[-_=]?(\d+)")
_NUMBER_IN_NAME = re.compile(r"(?:checkpoint_|epoch[-_=]?)(\d+)")  # accelerate counts its saves
_FINAL = re.compile(r"checkpoint[-_](final|last|latest)(\.\w+)?")
_SIDE_FILES = (".json", ".yaml", ".yml", ".txt", ".md", ".log")  # which hold no weights


def checkpoints(row: TrialStatus) -> list[str]:
    """The trial's complete checkpoints, oldest first."""
    trial = row.trial
    return complete(trial.dir, trial.checkpoints) if is_here(trial, row.attempt) else []


def step_of(path: str) -> int | None:
    """The step that a checkpoint's name gives, if it gives one."""
    found = _STEP_IN_NAME.search(os.path.basename(path))
    return int(found[1]) if found else None


def number_of(path: str) -> int | None:
    """The step, epoch or count in a checkpoint's name. The parts of one save have the same."""
    name = os.path.basename(path)
    found = _STEP_IN_NAME.search(name) or _NUMBER_IN_NAME.search(name)
    found = found or re.search(r"(\d+)", re.sub(r"-v\d+\.ckpt$", "", name))
    return int(found[1]) if found else None


def candidates(metric_cache: MetricCache, row: TrialStatus) -> list[str]:
    """The checkpoints that can stand for the trial's model, oldest first."""
    paths = checkpoints(row)
    paths = [path for path in paths if not path.endswith(_SIDE_FILES)] or paths
    if row.state == "succeeded":
        if row.attempts[1:]:
            paths = _of_the_last_run(metric_cache, row, paths) or paths
        paths.sort(key=lambda path: bool(_FINAL.fullmatch(os.path.basename(path))))
    return paths


def _of_the_last_run(metric_cache: MetricCache, row: TrialStatus, paths: list[str]) -> list[str]:
    """Leave out those whose step a later attempt trained through again: it made another model."""
    written = {path: written_at(path) for path in paths}
    steps = {path: step for path in paths if (step := step_of(path)) is not None}
    outdated = set()
    for attempt in row.attempts[1:]:
        if attempt.started is None:
            continue
        start, end = start_of(attempt), attempt.finished or inf
        again = [step for path, step in steps.items() if start <= written[path] <= end]
        first = metric_cache.moments(row.trial, attempt).first_step
        earlier = {path: step for path, step in steps.items() if written[path] < start}
        # One that resumes from the newest may log that checkpoint's step again.
        went_back = first is not None and first < max(earlier.values(), default=0)
        if first is not None and went_back and not row.summary.step_is_counted:
            again.append(int(first))
        lowest = min(again, default=inf)
        outdated |= {path for path, step in earlier.items() if step >= lowest}
    return [path for path in paths if path not in outdated]


def written_at(path: str) -> float:
    """When it was saved. A folder that is saved over keeps its time, but not its files."""
    with debug.ignoring(OSError):
        inside = list(os.scandir(path)) if os.path.isdir(path) else []
        return max((each.stat().st_mtime for each in inside), default=os.path.getmtime(path))
    return inf


def best_checkpoint(
    metric_cache: MetricCache, row: TrialStatus, by: Ranking, or_newest: bool = True
) -> str | None:
    """The kept checkpoint at which the metric was best, or else the newest of a sound run."""
    paths = candidates(metric_cache, row)
    if evaluated := scored_checkpoint(row, by, paths):
        return evaluated
    diverged = row.summary.diverged
    newest = paths[-1] if paths and or_newest and not diverged else None
    if not paths or paths == [newest]:
        return newest
    curve = metric_cache.curves(row.trial, row.attempts).get(by.name, [])
    scored: list[tuple[float, bool, float, str]] = []
    for path, step in _steps(paths, row, by, curve).items():
        measured_at, value = next((p for p in reversed(curve) if p[0] <= step), (0, nan))
        collapsed = diverged and value == 0  # a diverged run's loss can read 0
        if isfinite(value) and not collapsed:
            # Ties go to a value measured at the checkpoint's own step, then to the earliest.
            scored.append((by.signed(value), measured_at != step, step, path))
    return min(scored)[-1] if scored else newest


def _steps(paths: list[str], row: TrialStatus, by: Ranking, curve: list[Point]) -> dict[str, float]:
    """Where on the curve each checkpoint was saved, for those of which that is known."""

    def numbers(pattern: re.Pattern[str]) -> dict[str, int]:
        named = {path: pattern.search(os.path.basename(path)) for path in paths}
        return {path: int(found[1]) for path, found in named.items() if found}

    steps, counts = numbers(_STEP_IN_NAME), numbers(_NUMBER_IN_NAME)
    if not steps and counts:
        # A finished run that evaluated once for each save, whether it counts from 0 or from 1.
        last = max(counts.values())
        if row.state == "succeeded" and len(curve) in (last, last + 1):
            places = {path: len(curve) - 1 - (last - count) for path, count in counts.items()}
            return {path: curve[place][0] for path, place in places.items() if place >= 0}
        steps = {path: n for path, n in counts.items() if "epoch" not in os.path.basename(path)}
        if last < len(curve) or not curve or last < curve[-1][0] / 2:
            return {}  # `checkpoint_3` is the fourth save, where `checkpoint_3000` is a step
    return {} if by.name in row.summary.counted_metrics else dict(steps)
