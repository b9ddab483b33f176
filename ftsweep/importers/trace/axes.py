"""The presets of single commands, merged into one whose axes give just those commands."""

from __future__ import annotations

import itertools
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ftsweep.importers.builder import PresetBuilder
from ftsweep.importers.trace.bash import Step
from ftsweep.importers.trace.command_variables import put_variables, shell_names
from ftsweep.language import keys
from ftsweep.sweep.phrases import counted

Column = list[Any]  # one key's value in each command; None where it has none

_OWN_AXES = ("grid", "search", "policy", "metric")  # what a Hydra multirun brings
_MOST_TRIED = 12  # keys, whose subsets are tried as the axes of a grid


def merge(
    builder: PresetBuilder, presets: list[dict[str, Any]], steps: Sequence[Step]
) -> dict[str, Any]:
    """One preset's data. `steps` are the commands, of which equal ones have one preset."""
    started = len(steps)
    rows = _distinct(_pool_devices([_flatten(preset) for preset in presets]))
    if len(rows) < started:
        builder.note(
            f"The {started:,} commands make only {counted(len(rows), 'trial')}, since equal ones "
            "run once. If the script tells them apart in another way, such as by editing a file, "
            "add that to the preset."
        )
    _share_switches(rows)
    put_variables(rows, shell_names(steps))
    columns = {key: [row.get(key) for row in rows] for row in rows for key in row}
    varying = {key: column for key, column in columns.items() if len(_distinct(column)) > 1}
    if any(key in _OWN_AXES or key in ("backend.kind", "run.flags") for key in varying):
        builder.fail(
            "the script's training commands are too unlike to be one sweep",
            "Import one of them with --command, and list the others' values under `grid`.",
        )
    data: dict[str, Any] = {}
    for key, column in columns.items():
        if key not in varying:
            _put(data, key, column[0])
    if any(key.startswith("run.") for key in varying):
        data["variants"] = {"command": _variants(varying, len(rows))}
    elif varying:
        _put_axes(data, varying, len(rows))
    return data


def _flatten(preset: Mapping[str, Any]) -> dict[str, Any]:
    """A preset's values by their full keys. A parameter's own dots stay in its name."""
    flat: dict[str, Any] = {}
    for section, values in preset.items():
        if section in keys.SECTIONS:
            for name, value in values.items():
                inner = value.items() if isinstance(value, dict) else [("", value)]
                flat |= {f"{section}.{name}.{k}".removesuffix("."): v for k, v in inner}
        elif section != "name":
            flat[section] = values
    return flat


def _put(data: dict[str, Any], key: str, value: Any) -> None:
    *sections, last = key.split(".", 2 if key.startswith(("run.", "backend.")) else 1)
    for section in sections:
        data = data.setdefault(section, {})
    data[last] = value


def _pool_devices(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Let the trials share the GPUs that the script dealt out, each taking those that are free."""
    pool = _distinct([device for row in rows for device in row.get("backend.devices", ())])
    return [row | {"backend.devices": pool} if "backend.devices" in row else row for row in rows]


def _share_switches(rows: list[dict[str, Any]]) -> None:
    """Give all rows the same switches and renames: one that a row does not use does no harm."""
    switches = list(dict.fromkeys(name for row in rows for name in row.get("run.switches", ())))
    valued = any(row.get(f"params.{name}") not in (None, True) for row in rows for name in switches)
    if switches and not valued:
        for row in rows:
            row["run.switches"] = switches
    for key in {key for row in rows for key in row if key.startswith("run.rename.")}:
        if len(names := {row[key] for row in rows if key in row}) == 1:
            for row in rows:
                row[key] = min(names)


def _text(value: Any) -> str:
    """Tells values apart as a command line would, so that `1` is not `1.0` or `True`."""
    return json.dumps(value, sort_keys=True, default=str)


def _distinct(column: Column) -> Column:
    return list({_text(value): value for value in column}.values())


def _variants(varying: Mapping[str, Column], count: int) -> dict[str, Any]:
    return {
        f"run{row + 1}": {
            keys.short(key): column[row]
            for key, column in varying.items()
            if column[row] is not None
        }
        for row in range(count)
    }


def _put_axes(data: dict[str, Any], varying: dict[str, Column], count: int) -> None:
    """Put in a grid where the rows are all combinations of some keys, and else one zip."""
    for key in sorted(varying, key=lambda key: -len(_text(varying[key]))):
        others = {other: column for other, column in varying.items() if other != key}
        if template := _template(varying[key], others):
            _put(data, key, template)
            del varying[key]
    for group in _independent_groups(varying, count):
        rows = _distinct([list(row) for row in zip(*(varying[key] for key in group), strict=True)])
        lists = {keys.short(key): [row[at] for row in rows] for at, key in enumerate(group)}
        if len(group) == 1:
            data.setdefault("grid", {}).update(lists)
        else:
            data.setdefault("zip", []).append(lists)


def _independent_groups(varying: Mapping[str, Column], count: int) -> list[list[str]]:
    """The keys, split into groups whose values combine freely, the slowest-changing first."""

    def size(group: Sequence[str]) -> int:
        return len({tuple(texts[key][row] for key in group) for row in range(count)})

    texts = {key: list(map(_text, column)) for key, column in varying.items()}
    groups, rest = [], list(varying)
    width = 1
    while width <= len(rest) // 2 and len(rest) <= _MOST_TRIED:
        for group in itertools.combinations(rest, width):
            others = [key for key in rest if key not in group]
            if math.prod((size(group), size(others))) == size(rest):
                groups.append(list(group))
                rest = others
                break
        else:
            width += 1

    def first_change(group: list[str]) -> int:
        return min(next(r for r, text in enumerate(texts[k]) if text != texts[k][0]) for k in group)

    return sorted([*groups, rest], key=first_change, reverse=True)


def _template(column: Column, others: Mapping[str, Column]) -> str | None:
    """A text such as `out/lr${{ lr }}` that gives a column from other columns, if there is one."""
    if not all(isinstance(value, str) and "${{" not in value for value in column):
        return None
    parts = {
        keys.short(key): list(map(str, values))
        for key, values in others.items()
        if key.startswith(("params.", "vars.")) and key.partition(".")[2].isidentifier()
        if all(isinstance(v, str | int | float) and not isinstance(v, bool) for v in values)
    }
    # In some rows two keys have equal values, or a value is also part of the fixed text.
    for row in range(min(len(column), 50)):
        names = {values[row]: name for name, values in parts.items() if values[row]}
        if not names:
            return None
        pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        pieces = re.split(f"({pattern})", column[row])
        used = [names[piece] if at % 2 else None for at, piece in enumerate(pieces)]
        if any(used) and all(
            value == "".join(parts[n][r] if n else p for n, p in zip(used, pieces, strict=True))
            for r, value in enumerate(column)
        ):
            return "".join(f"${{{{ {n} }}}}" if n else p for n, p in zip(used, pieces, strict=True))
    return None
