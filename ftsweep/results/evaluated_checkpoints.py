"""Which of a finished trial's checkpoints an evaluation gets, and why."""

from __future__ import annotations

import os
from collections.abc import Collection
from math import isfinite

from msgspec import Struct

from ftsweep.metrics.cache import MetricCache
from ftsweep.results.checkpoints import best_checkpoint, candidates, checkpoints, step_of
from ftsweep.results.ranking import Ranking
from ftsweep.results.status import TrialStatus
from ftsweep.sweep.evaluation import Evaluation

_MOST_PREFERRED = 200  # steps; they travel in a hosted job's command


class Choice(Struct, frozen=True, kw_only=True):
    path: str
    why: str  # for the history
    step: int | None = None
    preferred_steps: tuple[int, ...] = ()  # see Parent
    is_gone: bool = False


def choose_checkpoints(
    cache: MetricCache,
    row: TrialStatus,
    evaluation: Evaluation,
    by: Ranking,
    mount: str | None,
    former: Collection[str] = (),
) -> list[Choice]:
    """At least one choice, oldest first. `mount` is where a hosted job sees the trial's folder.

    `former` are checkpoints that the trial is known to have had, which may have gone since.
    """
    ranked = _steps_by_merit(cache, row, by) if evaluation.checkpoint == "best" else []
    if mount:
        which = f"the best by {by.name} that was kept" if ranked else "the last checkpoint"
        why = f"{which}, which its log will name"
        return [Choice(path=mount, why=why, preferred_steps=tuple(ranked[:_MOST_PREFERRED]))]
    paths, folder = candidates(cache, row), row.trial.dir
    if gone := _gone(evaluation, paths, {*former} - {*checkpoints(row), folder}, ranked):
        return [Choice(path=gone, why="", step=step_of(gone), is_gone=True)]
    if not paths:
        why = f"the trial's folder, since no complete checkpoint matches {row.trial.checkpoints}"
        return [Choice(path=folder, why=why, is_gone=not os.path.isdir(folder))]
    why = ""
    if evaluation.checkpoint == "last":
        paths, why = paths[-1:], ", the last"
        if (step := step_of(paths[0])) is not None and step < (row.summary.step or 0):
            why += f" that was kept; the trial ran to step {row.summary.step:,}"
    elif evaluation.checkpoint == "best":
        paths = [best_checkpoint(cache, row, by) or paths[-1]]
        why = _why_best(step_of(paths[0]), ranked, by)
    return [Choice(path=p, why=os.path.relpath(p, folder) + why, step=step_of(p)) for p in paths]


def _gone(evaluation: Evaluation, kept: list[str], gone: set[str], ranked: list[int]) -> str:
    """The checkpoint that is wanted, if it has gone and none that is kept may stand for it."""
    if not gone:
        return ""
    places = {step: place for place, step in enumerate(ranked)}
    newest_first = sorted(gone, key=lambda path: (step_of(path) or 0, path), reverse=True)
    wanted = min(newest_first, key=lambda path: places.get(step_of(path) or -1, len(places)))
    if kept and evaluation.checkpoint == "last":
        return wanted if (step_of(wanted) or 0) > (step_of(kept[-1]) or 0) else ""
    return "" if kept else wanted


def _steps_by_merit(cache: MetricCache, row: TrialStatus, by: Ranking) -> list[int]:
    """The steps at which the metric was measured, the best first."""
    curve = cache.curves(row.trial, row.attempts).get(by.name, ())
    merits = sorted((by.signed(value), int(step)) for step, value in curve if isfinite(value))
    return [step for _, step in merits]


def _why_best(step: int | None, ranked: list[int], by: Ranking) -> str:
    if not ranked:
        return f", the last, since the trial logged no {by.name}"
    if step is None:
        return f", whose name has no step to look up {by.name} by"
    # Lightning logs a step by its number from 0, and names a checkpoint by the count of steps.
    if (step if step in ranked else step - 1) == ranked[0]:
        return f", the best by {by.name}"
    return f", the best by {by.name} that was kept; step {ranked[0]:,} was better"
