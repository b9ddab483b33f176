"""Which trials won: the metric to rank by, and the order that it gives."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from math import isfinite
from typing import Literal

from msgspec import Struct

from ftsweep.conventions.goals import usual_goal
from ftsweep.conventions.metrics import (
    EVALUATION_LOSSES,
    TEST_LOSSES,
    TIMING_ENDINGS,
    TRAINING_LOSSES,
    is_evaluation,
    meaning,
    stand_ins,
)
from ftsweep.errors import InputError, Problem
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.sweep.recipe import Metric

Goal = Literal["min", "max"]

_FAILED = ("failed", "lost")


class Ranking(Struct, frozen=True):
    """By which metric trials are compared: its last value, or the best that it reached."""

    name: str
    goal: Goal = "min"
    best: bool = False

    def value(self, row: TrialStatus) -> float | None:
        summary = row.summary
        extremes = summary.lowest if self.goal == "min" else summary.highest
        last = summary.metrics.get(self.name)
        return extremes.get(self.name, last) if self.best else last

    def score(self, row: TrialStatus) -> float | None:
        """The value of a sound trial: one that has not failed or diverged, and has the metric."""
        value = self.value(row)
        if value is None or not isfinite(value) or row.summary.diverged:
            return None
        return None if row.state in _FAILED else value

    def signed(self, value: float) -> float:
        """The value with a sign that makes lower better, whatever the goal."""
        return value if self.goal == "min" else -value

    def sort(self, rows: Iterable[TrialStatus]) -> list[TrialStatus]:
        """Sound trials, then failed ones with a value, those without one, and diverged ones."""

        def place(row: TrialStatus) -> tuple[int, float]:
            value = self.value(row)
            if row.summary.diverged:
                return 3, 0
            if value is None or not isfinite(value):
                return 2, 0
            return (1 if row.state in _FAILED else 0), self.signed(value)

        return sorted(rows, key=place)


def metric_names(status: SweepStatus) -> list[str]:
    """Every metric that a trial has logged: the sweep's, the evaluation's, then the rest."""
    main = metric_name(status)
    names = dict.fromkeys(name for row in status.rows for name in row.summary.metrics)

    def order(name: str) -> tuple[bool, ...]:
        timing = name.endswith(TIMING_ENDINGS)
        return name != main, timing, not is_evaluation(name), name not in TRAINING_LOSSES

    return sorted(names | {main: None}, key=order)


def metric_name(status: SweepStatus) -> str:
    return main_ranking(status.metric, status.rows).name


def main_ranking(metric: Metric, rows: Iterable[TrialStatus]) -> Ranking:
    """The sweep's ranking: by its metric as the logs spell it, else by a loss or a pattern."""
    wanted = metric.name or "eval_loss"
    logged: dict[str, float] = {}
    for row in rows:
        logged |= row.summary.metrics
        if wanted in logged:
            break
    if metric.name:
        spelt = {meaning(name): name for name in logged}
        if wanted in logged:  # the preset's own spelling beats its synonyms
            spelt[meaning(wanted)] = wanted
        found = (spelt[other] for other in stand_ins(wanted) if other in spelt)
        return Ranking(next(found, wanted), metric.goal)
    usual = (*EVALUATION_LOSSES, *TEST_LOSSES, *TRAINING_LOSSES, *metric.patterns)
    name = next((name for name in usual if name in logged), "loss")
    return Ranking(name, "max" if metric.goal == "max" else usual_goal(name))


def ranking(
    status: SweepStatus, name: str | None = None, best: bool = False, goal: Goal | None = None
) -> Ranking:
    """The ranking by `name`, or by the sweep's metric. Another's goal is guessed from its name."""
    main = main_ranking(status.metric, status.rows)
    if not name or name in (main.name, status.metric.name):
        return Ranking(main.name, goal or main.goal, best)
    return Ranking(name, goal or usual_goal(name), best)


def check_logged(status: SweepStatus, name: str | None, field: str) -> None:
    """Raises InputError for a metric that the user asked for, and that no trial has."""
    if not name or name == status.metric.name:
        return
    names = metric_names(status)
    if name not in names:
        remedy = f"Choose from {', '.join(names)}."
        raise InputError(Problem(f"no trial has logged {name!r}", remedy, field=field))


def absence(metric: Metric, rows: Collection[TrialStatus]) -> str:
    """What to say if trials have run to their end without the preset's metric."""
    if not metric.name or not any(row.state == "succeeded" for row in rows):
        return ""
    name = main_ranking(metric, rows).name
    if any(name in row.summary.metrics for row in rows):
        return ""
    others = list({other: None for row in rows for other in row.summary.metrics})
    choice = (
        f" Set metric.name to one of {', '.join(others[:12])}, or" if others else " Print it, or"
    )
    return f"No trial has logged {name}, so none is ranked.{choice} add metric.patterns."


def rank(
    status: SweepStatus, name: str | None = None, best: bool = False, goal: Goal | None = None
) -> list[TrialStatus]:
    """Every trial, best first."""
    return ranking(status, name, best, goal).sort(status.rows)
