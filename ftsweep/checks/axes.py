"""Axes and rules that do not do what they seem to."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from ftsweep.errors import Place, Problem
from ftsweep.expansion.building.trial_builder import TrialBuilder
from ftsweep.expansion.cells import Cell, Positions, axes_of, linked
from ftsweep.expansion.definitions import AxisRows
from ftsweep.expansion.grid import Grid
from ftsweep.expansion.key_values import rule_name
from ftsweep.language.expressions.canonical import canonical
from ftsweep.language.values import spell

_NOT_IN_ID = ("resources.time", "resources.mem", "resources.cpus", "backend.", "run.")


def no_trials(grid: Grid) -> Iterator[Problem]:
    """Rules that skip every combination."""
    if not grid.count and all(axis.rows for axis in grid.builder.key_values.axes):
        place = Place("rules", grid.recipe.source)
        yield place.problem("the rules skip every trial", "Loosen one.", "no-trials")


def idle_axes(grid: Grid) -> Iterator[Problem]:
    """An axis that reaches no job, or whose values do not all give different trials."""
    builder, counted = grid.builder, grid.census
    reached = _reached(builder)
    for number, axis in enumerate(builder.key_values.axes):
        place, title = axis.source.place, axis.source.title()
        if len(axis.rows) > 1 and number not in reached:
            yield place.problem(
                f"{title} reaches neither the command nor the config",
                "Use it in an expression or a rule, or remove the axis.",
                "unused-axis",
            )
        elif number in counted.culprits and (repeated := _repeated(axis)):
            drawn = axis.source.kind == "search"
            yield place.problem(
                f"{title} has the same value more than once ({repeated}), and it runs once",
                "Widen the space for more trials." if drawn else "Remove the repeats.",
                "duplicate-value",
            )
        elif number in counted.culprits:
            uncounted = all(key.startswith(_NOT_IN_ID) for key in axis.shown)
            yield place.problem(
                f"some combinations that differ only in {title} are one trial, which runs once",
                "It is not part of a trial's identity: make it variants to compare its values."
                if uncounted
                else "Nothing is needed if a rule or an expression is meant to do that.",
                "merged-trials",
            )


def _reached(builder: TrialBuilder) -> frozenset[int]:
    """The axes on which something that a job gets depends."""
    key_values, parts = builder.key_values, builder.parts
    cells = [builder.command, parts.variables, parts.hardware, parts.target]
    styles = (parts.style.at(positions) for positions in builder.cover(parts.style))
    if not key_values.traits.needs_command or any(s.flags != "none" or s.config for s in styles):
        cells += key_values.section("params").values()
    return axes_of([*cells, *key_values.section("run").values()])


def _repeated(axis: AxisRows) -> str:
    """The spellings of the first few values that an axis has more than once."""
    spellings: dict[str, list[str]] = {}
    for row in axis.rows:
        values = {key: definition.value for key, definition in row.items()}
        spellings.setdefault(canonical(values), []).append(" ".join(map(spell, values.values())))
    return "; ".join([", ".join(same[:5]) for same in spellings.values() if len(same) > 1][:3])


def unused_rules(grid: Grid) -> Iterator[Problem]:
    """A rule that matches none of the combinations that the rules above it leave."""
    key_values = grid.builder.key_values
    search = key_values.recipe.search
    skips: list[Cell[bool]] = []
    for rule, match in zip(key_values.layer.rules, key_values.matches, strict=True):
        axes = linked(match.axes, [skip.axes for skip in skips])
        ranges = [
            range(len(axis.rows) if n in axes else 1) for n, axis in enumerate(key_values.axes)
        ]
        reached: Iterator[Positions] = itertools.product(*ranges)
        for skip in (skip for skip in skips if skip.axes & axes):
            reached = itertools.filterfalse(skip.at, reached)
        later_draws = search and search.method == "tpe" and len(key_values.axes) - 1 in axes
        if not later_draws and not any(map(match.at, reached)):
            yield rule.place.problem(
                f"{rule_name(rule.place)} matches no trial",
                "Check its when: a glob must match the whole value, in the same letter case.",
                "unused-rule",
            )
        if rule.skip:
            skips.append(match)
