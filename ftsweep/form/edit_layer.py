"""Finding and changing settings in one layer of a preset, leaving the rest as it was written."""

from __future__ import annotations

from typing import Any

from msgspec import Struct

from ftsweep.form.field_text import leaves

Path = tuple[str | int, ...]
Layer = dict[str, Any]

SECTIONS = ("resources", "env", "run", "backend", "vars")
ABSENT: Any = object()


class Spot(Struct, frozen=True):
    """Where a key is defined. A fixed value is a list of one."""

    path: Path
    values: list[Any]

    @property
    def swept(self) -> bool:
        return self.path[0] in ("grid", "zip")

    @property
    def paired(self) -> Path | None:
        """The path of its zipped set."""
        if self.path[0] != "zip":
            return None
        return self.path[:2] if isinstance(self.path[1], int) else self.path[:1]


def section_of(key: str) -> str:
    head, dot, _ = key.partition(".")
    return head if dot and head in SECTIONS else "params"


def canonical(key: str) -> str:
    """A key has the prefix `params.` only where it needs it."""
    name = key.removeprefix("params.")
    return key if section_of(name) != "params" else name


def spots(layer: Layer) -> dict[str, Spot]:
    """Every key that the layer fixes or puts in `grid` or `zip`."""
    found = {}
    for section in ("params", *SECTIONS):
        content = layer.get(section)
        if section == "params":
            for path, value in leaves(content):
                found[canonical(".".join((section, *path)))] = Spot((section, *path), [value])
        elif isinstance(content, dict):
            found |= {f"{section}.{k}": Spot((section, k), [v]) for k, v in content.items()}
    zipped = layer.get("zip")
    axes: list[Path] = [("zip",)]
    if isinstance(zipped, list):
        axes = [("zip", index) for index in range(len(zipped))]
    for start in (("grid",), *axes):
        for path, value in leaves(get(layer, start)):
            values = value if isinstance(value, list) else [value]
            found[canonical(".".join(path))] = Spot((*start, *path), values)
    return found


def get(layer: Any, path: Path) -> Any:
    for step in path:
        if isinstance(step, int):
            layer = layer[step] if isinstance(layer, list) and step < len(layer) else ABSENT
        else:
            layer = layer.get(step, ABSENT) if isinstance(layer, dict) else ABSENT
    return layer


def put(holder: Any, path: Path, value: Any) -> Any:
    """A copy with `value` at `path`. ABSENT removes it, and any mapping that this leaves empty.

    A list keeps its length, so that other paths into it stay good: `tidy` closes its gaps.
    """
    if not path:
        return value
    step, inner = path[0], put(get(holder, path[:1]), path[1:], value)
    if isinstance(step, int):
        entries = list(holder) if isinstance(holder, list) else []
        entries += [{}] * (step + 1 - len(entries))
        entries[step] = {} if inner is ABSENT else inner
        return entries
    mapping = dict(holder) if isinstance(holder, dict) else {}
    if inner is not ABSENT:
        return mapping | {step: inner}
    if step not in mapping:
        return holder
    del mapping[step]
    return mapping or ABSENT


def changed(layer: Layer, path: Path, value: Any) -> Layer:
    result = put(layer, path, value)
    return {} if result is ABSENT else result


def longhand(layer: Layer) -> Layer:
    """With the shorthands that the form has no field for written out."""
    if isinstance(metric := layer.get("metric"), str):
        layer = layer | {"metric": {"name": metric}}
    if isinstance(retry := get(layer, ("policy", "retry")), dict):
        layer = changed(layer, ("policy", "retry"), [retry])
    if isinstance(profile := get(layer, ("backend", "profile")), str):
        layer = changed(
            changed(layer, ("backend", "kind"), profile), ("backend", "profile"), ABSENT
        )
    return layer


def own(data: Layer, group: str | None) -> Layer:
    """The layer that the form edits."""
    found = get(data, ("groups", group)) if group else data
    return longhand(found) if isinstance(found, dict) else {}


def tidy(layer: Layer) -> Layer:
    """Drop the zipped sets, rules and retries that were emptied."""
    for path in (("zip",), ("rules",), ("policy", "retry")):
        entries = get(layer, path)
        if isinstance(entries, list) and {} in entries:
            layer = changed(layer, path, [entry for entry in entries if entry != {}] or ABSENT)
    return layer


def without(layer: Layer, key: str) -> Layer:
    while spot := spots(layer).get(key):  # it may be both fixed and swept
        layer = changed(layer, spot.path, ABSENT)
    return layer


def with_values(layer: Layer, key: str, values: list[Any]) -> Layer:
    """One value is fixed and several are an axis. An axis keeps its place in the order."""
    spot = spots(layer).get(key)
    if not values:
        return without(layer, key)
    if spot and spot.swept:
        return changed(layer, spot.path, values)
    if len(values) > 1:
        return changed(without(layer, key), ("grid", key), values)
    section = section_of(key)
    path = spot.path if spot else (section, key.removeprefix(f"{section}."))
    if section == "backend" and isinstance(layer.get("backend"), str):
        layer = layer | {"backend": {"kind": layer["backend"]}}
    return changed(layer, path, values[0])


def partners(layer: Layer, key: str) -> list[str]:
    """The keys that move together with this one, itself included. None, if it moves alone."""
    found = spots(layer)
    paired = found[key].paired if key in found else None
    return [name for name, spot in found.items() if paired and spot.paired == paired]


def with_pairing(layer: Layer, lists: dict[str, list[Any]]) -> Layer:
    """Make one zipped set of these keys, wherever they were."""
    for key in lists:
        layer = without(layer, key)
    zipped = layer.get("zip") or []
    return layer | {"zip": [*(zipped if isinstance(zipped, list) else [zipped]), lists]}
