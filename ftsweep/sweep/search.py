"""A search's space, and its seeded random draws."""

from __future__ import annotations

import bisect
import hashlib
import itertools
import math
from typing import Any

from ftsweep.sweep import keys, schema
from ftsweep.sweep.layer import Entry, Layer
from ftsweep.sweep.places import Place, refuse
from ftsweep.sweep.recipe import Dimension, Draw, Search
from ftsweep.sweep.scalars import MAX_VALUES
from ftsweep.sweep.sections import conform
from ftsweep.sweep.values import plain, tidy


def read_search(layer: Layer) -> Search | None:
    """None if there is no search, or if later layers replaced every key of its space."""
    search = conform(layer.options.get("search", {}), schema.Search, "search", layer.locate)
    space = {
        keys.short(key): _dimension(entry)
        for axis in layer.axes
        if axis.kind == "search"
        for key, entry in axis.columns.items()
    }
    if not space:
        if search.trials and "search.space" not in layer.places:
            place = layer.locate("search.space")
            raise place.error("a search has nothing to draw", "Give it a space.")
        return None
    if not search.trials or search.trials > MAX_VALUES:
        raise layer.locate("search.trials").error(
            "a search needs a number of trials", f"Write one from 1 to {MAX_VALUES:,}."
        )
    return Search(search.method, search.trials, space, search.seed, search.startup)


def _dimension(entry: Entry) -> Dimension:
    def locate(field: str) -> Place:
        return Place(field, entry.place.file, entry.place.line)

    written = conform(entry.value, schema.Dimension, entry.place.field, locate)
    with entry.place:
        return _range(written, entry.value) if written.values is None else _choices(written)


def _choices(written: schema.Dimension) -> Dimension:
    values, weights = written.values or [], written.weights or []
    if not values or (written.min, written.max, written.step, written.log) != (None,) * 3 + (
        False,
    ):
        raise refuse("it needs some values, or else a range", "Give values, or min and max.")
    if weights and (len(weights) != len(values) or not sum(weights)):
        raise refuse(
            f"it has {len(values)} values and {len(weights)} weights",
            "Give one weight for each value, not all of them 0.",
        )
    return Dimension(tuple(plain(values)), tuple(weights))


def _range(written: schema.Dimension, typed: dict[str, Any]) -> Dimension:
    low, high, step, integer = written.min, written.max, written.step, written.integer
    if low is None or high is None or written.weights:
        raise refuse("a range needs both min and max, and no weights", "Or give values.")
    if low > high:
        raise refuse(f"min {low:g} is above max {high:g}", "Swap them.")
    if written.log and (low <= 0 or step):
        raise refuse("a log range needs a min above 0, and no step", "Change one, or remove log.")
    if integer is None:
        integer = all(isinstance(typed.get(key) or 0, int) for key in ("min", "max", "step"))
        if integer and (low, high) == (0, 1):
            raise refuse(
                "from 0 to 1 in integers is only 0 and 1",
                "Write max: 1.0 for fractions, or values: [0, 1].",
            )
    if integer and any(number % 1 for number in (low, high, step or 0)):
        raise refuse("an integer range needs whole numbers", "Round min, max and step.")
    return Dimension(low=low, high=high, log=written.log, step=step, integer=integer)


def random_draws(search: Search, count: int) -> list[Draw]:
    """A draw depends only on the seed, its number and the key, so more trials keep the first."""
    return [
        Draw(n, {key: _sample(d, _share(search.seed, n, key)) for key, d in search.space.items()})
        for n in range(count)
    ]


def _share(seed: int, number: int, key: str) -> float:
    """Uniform in [0, 1), and the same in every version of Python."""
    digest = hashlib.sha256(f"{seed} {number} {key}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def _sample(dimension: Dimension, share: float) -> int | float:
    if dimension.weights:
        sums = list(itertools.accumulate(dimension.weights))
        return bisect.bisect(sums, share * sums[-1])
    if dimension.low is None or dimension.high is None:
        return int(share * len(dimension.values))
    low, high = dimension.low, dimension.high
    if dimension.log and dimension.integer:
        return min(int(low * ((high + 1) / low) ** share), int(high))
    if dimension.step or dimension.integer:
        step = dimension.step or 1
        steps = math.floor(round((high - low) / step, 9)) + 1
        return tidy(round(float(low + int(share * steps) * step), 14))
    value = low * (high / low) ** share if dimension.log else low + (high - low) * share
    # Readable, but with thousands of values left even in a narrow range such as 0.99 to 0.999.
    narrow = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    return min(max(float(f"{value:.{5 + max(round(narrow), 0)}g}"), low), high)
