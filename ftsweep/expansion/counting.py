"""Counting trials without making them.

An axis is evident if each of its values reaches the id as it is and differs from the others, so it
can only multiply the count. Ids are made just for the other axes, and axes that no rule ties
together are counted apart.
"""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from ftsweep.expansion.building.trial_builder import TrialBuilder
from ftsweep.expansion.cells import Positions, axes_of, linked
from ftsweep.expansion.definitions import AxisRows
from ftsweep.expansion.key_values import KeyValues
from ftsweep.language.expressions.canonical import canonical, symbol


class Census(Struct, frozen=True):
    """How many trials there are, and which axes make several combinations one trial."""

    count: int
    merging: frozenset[int]  # the axes that decide whether combinations share an id, if any do
    culprits: frozenset[int]  # those along which they do


def census(builder: TrialBuilder) -> Census:
    """Count the distinct ids among the combinations that no rule skips."""
    key_values = builder.key_values
    uncertain = frozenset(
        n for n, axis in enumerate(key_values.axes) if not _evident(key_values, axis)
    )
    cells = (*key_values.cells.values(), builder.parts.target, *builder.arguments.cells)
    merging = uncertain | axes_of(cell for cell in cells if cell.axes & uncertain)
    if axes_of(key_values.section("run").values()) & uncertain:
        # Parameters replace parts of the command, so whether commands differ can depend on any.
        merging = frozenset(range(len(key_values.axes)))
    ties = [skip.axes for skip in key_values.skips]
    merging = linked(merging, ties)
    first: dict[int, Positions] = {}
    culprits: set[int] = set()
    for positions in builder.combinations(merging):
        id = int(builder.identify(positions).id, 16) if uncertain else 0
        if (earlier := first.setdefault(id, positions)) is not positions:
            culprits |= {n for n, at in enumerate(positions) if at != earlier[n]}
    count = len(first)
    for group in {
        linked(frozenset([n]), ties) for n in range(len(key_values.axes)) if n not in merging
    }:
        count *= sum(1 for _ in builder.combinations(group))
    return Census(
        count=count, merging=merging if culprits else frozenset(), culprits=frozenset(culprits)
    )


def sample(builder: TrialBuilder, counted: Census, axes: frozenset[int]) -> Iterator[Positions]:
    """Trials that differ along `axes`, and that each stand for an equal share of all trials."""
    axes = linked(axes, [counted.merging, *(skip.axes for skip in builder.key_values.skips)])
    seen = set()
    for positions in builder.combinations(axes):
        if axes & counted.merging:
            if (id := builder.identify(positions).id) in seen:
                continue
            seen.add(id)
        yield positions


def _evident(key_values: KeyValues, axis: AxisRows) -> bool:
    """Whether each of an axis's rows is sure to give another id."""
    if len(axis.rows) < 2 or axis.source.kind == "variants":
        return True
    usable = [
        key
        for key in axis.shown
        if key.startswith(("params.", "env.", "resources.gpu", "resources.nodes"))
        and key not in key_values.ruled
        and len(key_values.swept[key]) == 1
        and all(key in row and _plain(key, row[key].value, row[key].template) for row in axis.rows)
    ]
    seen = {tuple(_hashed(key, row[key].value) for key in usable) for row in axis.rows}
    return len(seen) == len(axis.rows)


def _plain(key: str, value: object, template: object) -> bool:
    return template is None and (not key.startswith("resources.") or value not in (None, "all"))


def _hashed(key: str, value: object) -> str:
    return canonical(value) if key.startswith("params.") else symbol(value).lower()
