"""Finding and changing settings in one layer of a preset, leaving the rest as it was written."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ftsweep.language import keys

Path = tuple[str | int, ...]
Layer = dict[str, Any]

ABSENT: Any = object()  # no value at all, where None is a written null


# A script can have options with these names, which are also the ids of the preset's own fields.
_OWN_FIELDS = ("name", "description", "backend", *keys.TEMPLATES)


class Definition(Struct, frozen=True):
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
    return keys.full(key).partition(".")[0]


def short_key(key: str) -> str:
    """A key in its one spelling, which has the prefix `params.` only where it needs it."""
    short = keys.short(keys.full(key))
    return f"params.{short}" if short in _OWN_FIELDS else short


def _leaf_paths(tree: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Like `nested.flatten`, but with paths: `a.b` and `a: {b}` are two places to write back to."""
    if not isinstance(tree, dict):
        return
    for key, value in tree.items():
        if isinstance(value, dict) and value:
            yield from _leaf_paths(value, (*path, key))
        else:
            yield (*path, key), value


def definitions(layer: Layer) -> dict[str, Definition]:
    """Every key that the layer fixes or puts in `grid` or `zip`."""
    found = {}
    for path, value in _leaf_paths(layer.get("params"), ("params",)):
        found[short_key(".".join(path))] = Definition(path, [value])
    for section in keys.SECTIONS:
        if section != "params" and isinstance(content := layer.get(section), dict):
            for name, value in content.items():
                found[f"{section}.{name}"] = Definition((section, name), [value])
    zipped = layer.get("zip")
    axes: list[Path] = [("zip",)]
    if isinstance(zipped, list):
        axes = [("zip", index) for index in range(len(zipped))]
    for start in (("grid",), *axes):
        for path, value in _leaf_paths(get(layer, start)):
            values = value if isinstance(value, list) else [value]
            found[short_key(".".join(path))] = Definition((*start, *path), values)
    return found


def get(layer: Any, path: Path) -> Any:
    """The value at `path`, or ABSENT."""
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
    """A copy of the layer with `value` at `path`. ABSENT removes what is there."""
    result = put(layer, path, value)
    return {} if result is ABSENT else result


def longhand(layer: Layer) -> Layer:
    """The layer with those shorthands written out that the form has no field for."""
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


def has_backend_settings(tree: Any) -> bool:
    """Whether a backend's setting is given anywhere, in a rule or an axis too."""
    if isinstance(tree, list):
        return any(map(has_backend_settings, tree))
    if not isinstance(tree, dict):
        return False
    return (
        isinstance(tree.get("backend"), dict)
        or any(str(key).startswith("backend.") for key in tree)
        or has_backend_settings(list(tree.values()))
    )


def tidy(layer: Layer) -> Layer:
    """Drop the zipped sets, rules and retries that were emptied."""
    for path in (("zip",), ("rules",), ("policy", "retry")):
        entries = get(layer, path)
        if isinstance(entries, list) and {} in entries:
            layer = changed(layer, path, [entry for entry in entries if entry != {}] or ABSENT)
    return layer


def without(layer: Layer, key: str) -> Layer:
    """The layer with a key neither fixed nor swept."""
    while definition := definitions(layer).get(key):  # it may be both fixed and swept
        layer = changed(layer, definition.path, ABSENT)
    return layer


def with_values(layer: Layer, key: str, values: list[Any]) -> Layer:
    """The layer with a key fixed, for one value, or swept. An axis keeps its place."""
    definition = definitions(layer).get(key)
    if not values:
        return without(layer, key)
    if definition and definition.swept:
        return changed(layer, definition.path, values)
    if len(values) > 1:
        return changed(without(layer, key), ("grid", key), values)
    section = section_of(key)
    path = definition.path if definition else (section, key.removeprefix(f"{section}."))
    if section == "backend" and isinstance(layer.get("backend"), str):
        layer = layer | {"backend": {"kind": layer["backend"]}}
    return changed(layer, path, values[0])


def partners(layer: Layer, key: str) -> list[str]:
    """The keys of this key's zipped set, itself included. Empty if it is in none."""
    found = definitions(layer)
    paired = found[key].paired if key in found else None
    return [name for name, definition in found.items() if paired and definition.paired == paired]


def with_pairing(layer: Layer, lists: dict[str, list[Any]]) -> Layer:
    """Make one zipped set of these keys, wherever they were."""
    for key in lists:
        layer = without(layer, key)
    zipped = layer.get("zip") or []
    return layer | {"zip": [*(zipped if isinstance(zipped, list) else [zipped]), lists]}
