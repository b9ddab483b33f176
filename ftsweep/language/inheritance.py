"""Folding `extends`, a file and its chosen group into one layer."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import structs

from ftsweep.errors import Place, suggest
from ftsweep.language import detect_format, files, validate
from ftsweep.language.layer import Layer
from ftsweep.language.preset import Preset
from ftsweep.language.read_layer import LayerReader
from ftsweep.language.syntax.scalars import MAX_DEPTH
from ftsweep.language.values import EXPRESSION, QUOTED, spell

Find = Callable[[str], Path | None]
_OWN_FOLDER = re.compile(rf"{QUOTED}|((?<![\w.])preset\.dir\b)")


def fold_layers(preset: Preset, group: str | None, workdir: str, find: Find) -> Layer:
    """A preset over what it extends, and then its chosen group. Raises InputError.

    Every group's shape is checked, chosen or not.
    """
    presets = ancestry(preset, workdir, find)
    layer = Layer()
    groups: dict[str, list[tuple[Preset, Layer]]] = {}
    for each in presets:
        layer.options.pop("name", None)
        layer.add(read_layer(each))
        for name in groups_of(each):
            groups.setdefault(name, []).append((each, read_layer(each, name)))
    chain: list[str] = []
    place = Place(file="--group")
    while group is not None:
        if group not in groups:
            raise place.error(f"there is no group {group}", suggest(group, groups))
        if group in chain:
            raise place.error(f"groups extend each other: {', '.join(chain)}", "Break the circle.")
        chain.append(group)
        name, group = group, None
        for owner, _ in groups[name]:
            if (parent := groups_of(owner)[name].get("extends")) is not None:
                group, place = spell(parent), owner.place(f"groups.{name}.extends")
    for name in reversed(chain):
        for _, overlay in groups[name]:
            layer.add(overlay)
    return layer


def read_layer(preset: Preset, group: str | None = None) -> Layer:
    data = preset.data if group is None else groups_of(preset)[group]
    prefix = "" if group is None else f"groups.{group}."
    return LayerReader(data, lambda path, _: preset.place(prefix + path), group is not None).layer


def groups_of(preset: Preset) -> dict[str, dict[str, Any]]:
    groups = preset.data.get("groups") or {}
    if not isinstance(groups, dict):
        raise preset.place("groups").error("this is not a mapping", "Write NAME: {grid: ...}.")
    for name, group in groups.items():
        if not isinstance(group, dict | None):
            place = preset.place(f"groups.{name}")
            raise place.error("this is not a mapping", "Give it keys such as grid and params.")
    return {name: group or {} for name, group in groups.items()}


def ancestry(preset: Preset, workdir: str, find: Find) -> list[Preset]:
    """What this preset builds on, oldest first, then itself; each with its folder fixed."""
    presets = [preset]
    seen = [os.path.realpath(files.absolute(preset.file, workdir))]
    while path := _parent(presets[0], workdir, find):
        if os.path.realpath(path) in seen or len(seen) > MAX_DEPTH:
            place = presets[0].place("extends")
            raise place.error(f"{path} is already part of this preset", "Break the circle.")
        seen.append(os.path.realpath(path))
        presets.insert(0, files.read_preset(path))
    for each in presets:
        detect_format.refuse_data(each.data, each.file)
    return [_pin_folder(each, _folder(each, workdir)) for each in presets]


def _folder(preset: Preset, workdir: str) -> str:
    return os.path.dirname(files.absolute(preset.file, workdir)) if preset.file else workdir


def _parent(preset: Preset, workdir: str, find: Find) -> str | None:
    if (written := preset.data.get("extends")) is None:
        return None
    with preset.place("extends"):
        name = validate.as_text(written)
    path = files.absolute(name, _folder(preset, workdir))
    found = path if os.path.isfile(path) else find(name)
    if not found:
        raise preset.place("extends").error(
            f"{name} is neither a file beside this one nor a preset's name",
            "Give a path from this file, or a name from `ftsweep presets`.",
        )
    return str(found)


def relocated(preset: Preset, workdir: str) -> Preset:
    """The preset as it must read to mean the same from any other folder."""
    folder = _folder(preset, workdir)
    pinned = _pin_folder(preset, folder)
    parent = preset.data.get("extends")
    if isinstance(parent, str) and os.path.isfile(path := files.absolute(parent, folder)):
        return structs.replace(pinned, data={**pinned.data, "extends": path})
    return pinned


def _pin_folder(preset: Preset, folder: str) -> Preset:
    """The preset with `preset.dir` written out.

    For a bundled preset that is `ftsweep.presets`, so its ids survive installing ftsweep elsewhere.
    """
    pinned = (
        "ftsweep.presets" if os.path.realpath(folder) == files.bundled_folder() else repr(folder)
    )

    def in_source(source: str) -> str:
        return _OWN_FOLDER.sub(lambda match: pinned if match[1] else match[0], source)

    def change(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: change(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [change(item) for item in value]
        if not isinstance(value, str) or "preset.dir" not in value:
            return value
        if key == "when" and "${{" not in value:
            return in_source(value)
        return EXPRESSION.sub(lambda match: "${{" + in_source(match[1]) + "}}", value)

    return structs.replace(preset, data=change(preset.data))
