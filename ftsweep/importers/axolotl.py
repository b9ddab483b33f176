"""An axolotl sweep file, with its base config."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ftsweep.importers.builder import PresetBuilder, axis_key, literal
from ftsweep.importers.shell.command import read_command
from ftsweep.importers.shell.script import read_script
from ftsweep.language.files import read_text
from ftsweep.language.syntax.yaml_io import load_yaml
from ftsweep.nested import flatten


def read_axolotl(builder: PresetBuilder, sweep: dict[str, Any]) -> None:
    pairs = [builder.mapping(item, "_") for item in builder.items(sweep.get("_", [{}]), "_")]
    axes = {key: builder.items(values, key) for key, values in sweep.items() if key != "_"}
    if not builder.options.base:
        message = "an axolotl sweep only lists changes to a base config"
        builder.fail(message, "Name that file with --base.", code="needs_base")
    base = load_yaml(read_text(Path(builder.options.base)), builder.options.base)
    if not isinstance(base, dict):
        builder.fail(
            f"{builder.options.base} is not an axolotl config", "Give --base a YAML mapping."
        )

    words = read_script(builder, builder.options.command or "axolotl train")
    read_command(builder, words, arguments=False)
    builder.command.append("${{ trial.config }}")
    builder.put("run", "config", literal(builder.options.base))
    for key, values in axes.items():
        if all(key in pair for pair in pairs):
            builder.drop(key, "every item of `_` replaces it")
        elif any(isinstance(value, dict) for value in values) or "." in key:
            for at, value in enumerate(values, 1):
                builder.put(
                    "variants", f"{key}_choice", f"n{at}", _changes(builder, base, {key: value})
                )
        else:
            builder.put("grid", axis_key(key), literal(values))
    _pairs(builder, base, pairs)
    if "output_dir" not in axes and not any("output_dir" in pair for pair in pairs):
        builder.put("params", "output_dir", "${{ trial.dir }}")
        builder.note(
            "output_dir is each trial's own folder, in place of axolotl's sweep0001 and so on."
        )
    builder.note("Trials run in written order, not shuffled.")


def _pairs(builder: PresetBuilder, base: dict[str, Any], pairs: list[dict[str, Any]]) -> None:
    """Import the items of `_`: as a zip if they have the same keys, or else as rules."""
    changes = [_changes(builder, base, pair) for pair in pairs]
    if all(change.keys() == changes[0].keys() for change in changes):
        if changes[0]:
            builder.put("zip", [{key: [change[key] for change in changes] for key in changes[0]}])
        return
    builder.put("grid", "vars.pair", list(range(1, len(pairs) + 1)))
    rules = [
        {"when": {"vars.pair": number}, "set": change}
        for number, change in enumerate(changes, 1)
        if change
    ]
    builder.put("rules", rules)


def _changes(
    builder: PresetBuilder, base: dict[str, Any], settings: dict[str, Any]
) -> dict[str, Any]:
    """The preset's settings that change the base config as axolotl would.

    axolotl replaces a top-level mapping whole, where a preset would merge into it. So the keys
    that the base has there are set to null first.
    """
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        if "." in key:
            message = "axolotl has no dotted paths in a sweep"
            builder.fail(message, f"Give {key.split('.')[0]} whole mappings as its values.", key)
        if isinstance(value, dict):
            changes |= dict.fromkeys(_dotted(key, base[key]) if key in base else ())
            changes.pop(key, None)
        changes |= _dotted(key, value)
    return {axis_key(key): literal(value) for key, value in changes.items()}


def _dotted(key: str, value: Any) -> dict[str, Any]:
    """The settings under one key, by dotted name. An empty mapping sets nothing."""
    return {name: leaf for name, leaf in flatten({key: value}) if leaf != {}}
