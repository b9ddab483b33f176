"""Dotted keys, such as `lr`, `resources.gpus` and `env.X`.

Users write a parameter's key short, as `lr`. The code keeps every key full, as `params.lr`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ftsweep import nested
from ftsweep.language.syntax.toml_io import NULL
from ftsweep.sweep.traits import Traits

SECTIONS = ("run", "env", "resources", "backend", "vars", "params")
TEMPLATES = ("output", "trial_name")  # keys with no section
RUN_MAPS = ("run.rename", "run.resume", "run.warning")
_PREFIXES = tuple(section + "." for section in SECTIONS)


def full(key: str) -> str:
    """A key as written in an axis, a rule or `--set`, with its section's prefix."""
    return key if key.startswith(_PREFIXES) else "params." + key


def short(key: str) -> str:
    """The way back from `full`. A variant axis, `labels.NAME`, goes by its name."""
    section, _, rest = key.partition(".")
    return rest if section == "labels" or (section == "params" and full(rest) == key) else key


def flatten(mapping: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each leaf of a mapping with its dotted key, and with `nulls` applied."""
    return ((key, nulls(value)) for key, value in nested.flatten(mapping, prefix))


def nulls(value: Any) -> Any:
    """The value, with None in place of the text that stands for null in TOML."""
    if isinstance(value, list):
        return [nulls(item) for item in value]
    return None if value == NULL else value


def nest_settings(flat: Mapping[str, Any], traits: Traits) -> dict[str, Any]:
    """Settings by name from checked dotted ones, with the defaults filled in."""
    settings = {s.name: s.default for s in traits.settings if s.default is not None}
    for key, value in flat.items():
        name, dot, inner = key.partition(".")
        if value is not None:
            settings[name] = {**settings.get(name, {}), inner: value} if dot else value
    return settings
