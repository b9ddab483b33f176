"""An axolotl sweep file, with its base config."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ftsweep.importers.builder import PresetBuilder, axis_key, literal
from ftsweep.importers.shell.command import read_command
from ftsweep.importers.shell.script import read_script
from ftsweep.language.files import read_text
from ftsweep.language.yaml_io import load_yaml


def read_axolotl(draft: PresetBuilder, sweep: dict[str, Any]) -> None:
    pairs = [draft.mapping(item, "_") for item in draft.items(sweep.get("_", [{}]), "_")]
    axes = {key: draft.items(values, key) for key, values in sweep.items() if key != "_"}
    if not draft.given.base:
        message = "an axolotl sweep only lists changes to a base config"
        draft.fail(message, "Name that file with --base.", code="needs_base")
    base = load_yaml(read_text(Path(draft.given.base)), draft.given.base)
    if not isinstance(base, dict):
        draft.fail(f"{draft.given.base} is not an axolotl config", "Give --base a YAML mapping.")

    words = read_script(draft, draft.given.command or "axolotl train")
    read_command(draft, words, arguments=False)
    draft.command.append("${{ trial.config }}")
    draft.put("run", "config", literal(draft.given.base))
    for key, values in axes.items():
        if all(key in pair for pair in pairs):
            draft.drop(key, "every item of `_` replaces it")
        elif any(isinstance(value, dict) for value in values) or "." in key:
            for at, value in enumerate(values, 1):
                draft.put(
                    "variants", f"{key}_choice", f"n{at}", _changes(draft, base, {key: value})
                )
        else:
            draft.put("grid", axis_key(key), literal(values))
    _pairs(draft, base, pairs)
    if "output_dir" not in axes and not any("output_dir" in pair for pair in pairs):
        draft.put("params", "output_dir", "${{ trial.dir }}")
        draft.note(
            "output_dir is each trial's own folder, in place of axolotl's sweep0001 and so on."
        )
    draft.note("Trials run in written order, not shuffled.")


def _pairs(draft: PresetBuilder, base: dict[str, Any], pairs: list[dict[str, Any]]) -> None:
    """A zip where the items have the same keys. Otherwise rules, which also beat the grid."""
    changes = [_changes(draft, base, pair) for pair in pairs]
    if all(change.keys() == changes[0].keys() for change in changes):
        if changes[0]:
            draft.put("zip", [{key: [change[key] for change in changes] for key in changes[0]}])
        return
    draft.put("grid", "vars.pair", list(range(1, len(pairs) + 1)))
    rules = [{"when": {"vars.pair": at}, "set": x} for at, x in enumerate(changes, 1) if x]
    draft.put("rules", rules)


def _changes(
    draft: PresetBuilder, base: dict[str, Any], settings: dict[str, Any]
) -> dict[str, Any]:
    """axolotl replaces a top-level mapping whole, where a preset would merge into it."""
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        if "." in key:
            message = "axolotl has no dotted paths in a sweep"
            draft.fail(message, f"Give {key.split('.')[0]} whole mappings as its values.", key)
        if isinstance(value, dict):
            changes |= dict.fromkeys(_flat(key, base[key]) if key in base else ())
            changes.pop(key, None)
        changes |= _flat(key, value)
    return {axis_key(key): literal(value) for key, value in changes.items()}


def _flat(key: str, value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        return {key: value}
    return {k: v for name, item in value.items() for k, v in _flat(f"{key}.{name}", item).items()}
