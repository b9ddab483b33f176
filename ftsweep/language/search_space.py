"""Reading and checking the `search` section."""

from __future__ import annotations

from typing import Any

from ftsweep.errors import Place, refuse
from ftsweep.language import keys, schema
from ftsweep.language.layer import Entry, Layer
from ftsweep.language.sweep_options import conform
from ftsweep.language.syntax.scalars import MAX_VALUES
from ftsweep.language.values import plain
from ftsweep.sweep.recipe import Dimension, Search


def read_search(layer: Layer) -> Search | None:
    """A layer's search. None if it has none, or if later layers replaced every key of its space."""
    search = conform(layer.options.get("search", {}), schema.SearchSection, "search", layer.locate)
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
    return Search(
        method=search.method,
        trials=search.trials,
        space=space,
        seed=search.seed,
        startup=search.startup,
    )


def _dimension(entry: Entry) -> Dimension:
    def locate(field: str) -> Place:
        return Place(field, entry.place.file, entry.place.line)

    written = conform(entry.value, schema.DimensionSection, entry.place.field, locate)
    with entry.place:
        return _range(written, entry.value) if written.values is None else _choices(written)


def _choices(written: schema.DimensionSection) -> Dimension:
    values, weights = written.values or [], written.weights or []
    has_range = written.log or any(n is not None for n in (written.min, written.max, written.step))
    if not values or has_range:
        raise refuse("it needs some values, or else a range", "Give values, or min and max.")
    if weights and (len(weights) != len(values) or not sum(weights)):
        raise refuse(
            f"it has {len(values)} values and {len(weights)} weights",
            "Give one weight for each value, not all of them 0.",
        )
    return Dimension(tuple(plain(values)), tuple(weights))


def _range(written: schema.DimensionSection, typed: dict[str, Any]) -> Dimension:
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
