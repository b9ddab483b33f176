"""`--set K=V` texts as a layer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ftsweep.errors import Place
from ftsweep.language import keys, schema, validate
from ftsweep.language.evaluations import is_setting
from ftsweep.language.layer import Axis, Entry, Layer
from ftsweep.language.parse_values import parse_values
from ftsweep.language.read_layer import check_lengths


def read_sets(texts: Sequence[str], source: str = "--set") -> Layer:
    """`K=V` as a fixed value and `K=a,b` as an axis. A key's last text counts."""
    layer = Layer()
    for text in texts:
        name, equals, typed = text.partition("=")
        place = Place(name.strip(), source)
        if not equals:
            raise Place(file=source).error(f"{text} has no value", "Write KEY=VALUE.")
        one = Layer()
        with place:
            values = keys.nulls(parse_values(typed))
            single = len(values) == 1
            if is_option(place.field):
                layer.add(_option(place, values[0] if single else values))
                continue
            for short, value in keys.flatten({place.field: values[0] if single else values}):
                key, entry = keys.full(short), Entry(value, place)
                validate.check_entry(key, value)
                if single:
                    one.fixed[key] = entry
                else:
                    one.axes.append(Axis("grid", place, {key: entry}))
                layer.forced.add(key)
        layer.add(one)
    return layer


def is_option(name: str) -> bool:
    """Whether a key is a setting of the whole sweep, and not a parameter named `policy.type`."""
    section, inner, *_ = f"{name}.".split(".")
    sections: dict[str, type[Struct]] = {
        "policy": schema.PolicySection,
        "notify": schema.NotifySection,
    }
    return name == "search.trials" or (
        section in sections and inner in schema.keys_of(sections[section])
    )


def _option(place: Place, value: Any) -> Layer:
    for step in reversed(place.field.split(".")):
        value = {step: value}
    return Layer(options=value, places={place.field: place})


def _sets_evaluation(layer: Layer, text: str) -> bool:
    """Apply the text if it is about one of the layer's evaluations, and return whether it is."""
    name, equals, typed = text.partition("=")
    place = Place(name.strip(), "--set")
    if not (equals and is_setting(place.field, layer)):
        return False
    with place:
        values = keys.nulls(parse_values(typed))
    if len(values) != 1:
        raise place.error("an evaluation's key takes one value", "Put text with commas in quotes.")
    layer.add(_option(place, values[0]))
    return True


def apply_sets(layer: Layer, texts: Sequence[str]) -> None:
    """Put `--set` over a layer. Paired keys may only be replaced together, and stay paired."""
    later = read_sets([text for text in texts if not _sets_evaluation(layer, text)])
    layer.forced |= later.forced
    tables = (*layer.tables(), *(axis.columns for axis in layer.axes))
    layer.replaced = {key for key in later.forced if any(key in table for table in tables)}
    for axis in layer.axes:
        named = [key for key in axis.columns if key in later.forced]
        if axis.kind != "zip" or len(axis.columns) < 2 or not named:
            continue
        place = Place(keys.short(named[0]), "--set")
        if others := [keys.short(key) for key in axis.columns if key not in named]:
            raise place.error(
                f"it is paired with {' and '.join(others)} in {axis.place.field}",
                "Set all of them, with the same number of values.",
            )
        for key in named:
            lists = [other.columns for other in later.axes if key in other.columns]
            entry = (lists[0] if lists else later.fixed).pop(key)
            axis.columns[key] = entry if lists else Entry([entry.value], entry.place)
        with place:
            check_lengths(axis.columns)
    layer.add(later)
