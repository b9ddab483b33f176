"""Doubts about how a preset's trials will be ranked."""

from __future__ import annotations

from collections.abc import Iterator

from ftsweep.conventions.goals import known_goal
from ftsweep.errors import Problem, did_you_mean
from ftsweep.expansion.grid import Grid


def unknown_goal(grid: Grid) -> Iterator[Problem]:
    """A metric with no `goal`, whose name does not tell which way is better."""
    metric = grid.recipe.metric
    if metric.name and not metric.goal_is_set and not known_goal(metric.name):
        place = grid.builder.key_values.layer.locate("metric.name")
        message = f"lower {metric.name} is assumed to be better, unless its evaluator says"
        yield place.problem(message, "Set metric.goal to min or max.", "unknown-goal")


def unknown_group(grid: Grid) -> Iterator[Problem]:
    """A `metric.per` that names nothing, and so would put all trials into one group."""
    per, key_values = grid.recipe.metric.per, grid.builder.key_values
    if not per:
        return
    first = grid.head(1)[0]
    keys = {*key_values.section("params"), *key_values.section("labels"), *first.varying}
    if per not in keys:
        remedy = did_you_mean(per, keys, "Name a parameter or a label that varies.")
        place = key_values.layer.locate("metric.per")
        yield place.problem(f"no trial has {per}", remedy, "unknown-name")
