"""Counting trials without making them.

An axis is evident if each of its values reaches the id as it is and differs from the others, so it
can only multiply the count. Just the other axes are gone through.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from msgspec import Struct

from ftsweep.sweep.assembly import Assembler
from ftsweep.sweep.cells import Positions, axes_of
from ftsweep.sweep.definitions import Rows
from ftsweep.sweep.model import Model
from ftsweep.sweep.values import canonical, symbol


class Census(Struct, frozen=True):
    count: int
    merged: int  # combinations that have the id of an earlier one
    culprits: frozenset[int]  # the axes along which that happens
    examined: frozenset[int]  # the axes that were gone through


def census(assembler: Assembler) -> Census:
    model = assembler.model
    doubtful = {number for number, axis in enumerate(model.axes) if not _evident(model, axis)}
    examined = doubtful | axes_of(model.skips)
    for cell in (*model.cells.values(), assembler.parts.target, *assembler.arguments.cells):
        if cell.axes & doubtful:
            examined |= cell.axes
    if axes_of(model.section("run").values()) & doubtful:
        # Parameters replace parts of the command, so whether commands differ can depend on any.
        examined |= set(range(len(model.axes)))
    times = _others(model, examined)
    if not doubtful:
        kept = sum(1 for _ in assembler.combinations(examined))
        return Census(kept * times, 0, frozenset(), frozenset(examined))
    first: dict[int, Positions] = {}
    merged, culprits = 0, set()
    for positions in assembler.combinations(examined):
        earlier = first.setdefault(int(assembler.identify(positions).id, 16), positions)
        if earlier is not positions:
            merged += 1
            culprits |= {n for n, at in enumerate(positions) if at != earlier[n]}
    return Census(len(first) * times, merged * times, frozenset(culprits), frozenset(examined))


def weighted(
    assembler: Assembler, counted: Census, axes: frozenset[int]
) -> Iterator[tuple[Positions, int]]:
    """Trials that differ along `axes`, each with how many trials it stands for."""
    axes |= counted.examined if counted.merged else axes_of(assembler.model.skips)
    times, seen = _others(assembler.model, axes), set()
    for positions in assembler.combinations(axes):
        if counted.merged:
            if (id := assembler.identify(positions).id) in seen:
                continue
            seen.add(id)
        yield positions, times


def _others(model: Model, axes: set[int] | frozenset[int]) -> int:
    return math.prod(len(axis.rows) for n, axis in enumerate(model.axes) if n not in axes)


def _evident(model: Model, axis: Rows) -> bool:
    if len(axis.rows) < 2 or axis.source.kind == "variants":
        return True
    usable = [
        key
        for key in axis.shown
        if key.startswith(("params.", "env.", "resources.gpu", "resources.nodes"))
        and key not in model.ruled
        and len(model.swept[key]) == 1
        and all(key in row and _plain(key, row[key].value, row[key].template) for row in axis.rows)
    ]
    seen = {tuple(_hashed(key, row[key].value) for key in usable) for row in axis.rows}
    return len(seen) == len(axis.rows)


def _plain(key: str, value: object, template: object) -> bool:
    return template is None and (not key.startswith("resources.") or value not in (None, "all"))


def _hashed(key: str, value: object) -> str:
    return canonical(value) if key.startswith("params.") else symbol(value).lower()
