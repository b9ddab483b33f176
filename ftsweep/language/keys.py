"""The one kind of key: `lr`, `resources.gpus`, `env.X`. Inside, each has its section's prefix."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from ftsweep.errors import refuse, suggest
from ftsweep.language import schema
from ftsweep.language.schema import as_choice, as_int, as_text
from ftsweep.language.toml_io import NULL
from ftsweep.language.units import parse_memory, parse_time
from ftsweep.language.values import spell
from ftsweep.sweep.traits import Setting, Traits

SECTIONS = ("run", "env", "resources", "backend", "vars", "params")
TEMPLATES = ("output", "trial_name")  # keys with no section
RUN_MAPS = ("run.rename", "run.resume")
_PREFIXES = tuple(section + "." for section in SECTIONS)
_MEANT = {"memory": "mem", "cmd": "command", "script": "command", "timeout": "time"}


def full(key: str) -> str:
    """A key as written in an axis, a rule or `--set`, with its section's prefix."""
    return key if key.startswith(_PREFIXES) else "params." + key


def short(key: str) -> str:
    """The way back from `full`. A variant axis, `labels.NAME`, goes by its name."""
    section, _, rest = key.partition(".")
    return rest if section == "labels" or (section == "params" and full(rest) == key) else key


def flatten(mapping: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        if isinstance(value, dict) and value:
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", nulls(value)


def nulls(value: Any) -> Any:
    """With TOML's spelling of null made null."""
    if isinstance(value, list):
        return [nulls(item) for item in value]
    return None if value == NULL else value


def unknown(key: str, known: tuple[str, ...] | list[str]) -> Exception:
    return refuse("unknown key", suggest(_MEANT.get(key, key), known))


def check_key(key: str, value: Any) -> None:
    """Refuse a key that its section does not have. Backend keys wait until the kind is known."""
    section, _, name = key.partition(".")
    if not name.strip() or name != name.strip() or not name.isprintable():
        raise refuse(f"{name!a} is not a key", "Remove odd spaces, or give it a name.")
    if value is None and (glued := re.fullmatch(r"([\w.]+)[:=] ?(.+)", name)):
        raise refuse(f"{name} is read as a key with no value", f"Write {glued[1]}: {glued[2]}")
    if section == "env" and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise refuse(f"{name} is not a variable's name", "Use letters, digits and _.")
    if section == "params" and name.startswith("-"):
        raise refuse("a parameter's name has no leading dashes", f"Write {name.lstrip('-')}.")
    if section in ("run", "resources") and not key.startswith(tuple(m + "." for m in RUN_MAPS)):
        known = schema.keys_of(schema.Run if section == "run" else schema.Resources)
        if name not in known:
            raise unknown(name, known)


def check_value(key: str, value: Any, traits: Traits) -> Any:
    """A value that is not null, in the form that its key takes. Raises InputError."""
    section, _, name = key.partition(".")
    if section == "backend":
        return _setting(find_setting(name, traits), name, value)
    if key in RUN_MAPS:
        raise refuse(f"{spell(value)} is not a mapping", "Write {name: value}.")
    if key == "resources.gpus":
        return "all" if spell(value).lower() == "all" else as_int(value, 0)
    if key in ("resources.nodes", "resources.cpus"):
        return as_int(value)
    if key in ("resources.mem", "resources.time"):
        (parse_memory if name == "mem" else parse_time)(as_text(value))
        return value
    if key in ("run.launcher", "run.flags"):
        return as_choice(
            value, get_args(schema.Launcher if name == "launcher" else schema.FlagStyle)
        )
    if key == "run.switches":
        names = value if isinstance(value, list) else re.split(r"[,\s]+", as_text(value))
        everything = isinstance(value, str) and value.lower() == "all"
        return "all" if everything else [as_text(item).lstrip("-") for item in names]
    if key in _TEXTS or key.startswith("run.rename."):
        if not as_text(value):
            raise refuse("this is empty", "Give it a value, or leave it out.")
        return as_text(value)
    if section == "env" and isinstance(value, list | dict):
        raise refuse("a variable holds one value", "Quote it as one text, or sweep it under grid.")
    return value


_TEXTS = {
    *("resources.gpu", "run.python", "run.config", "run.workdir", "run.checkpoints"),
    *TEMPLATES,
}


def find_setting(name: str, traits: Traits) -> Setting:
    """The backend's setting that `partition` or `extra.mail-user` belongs to."""
    first, dot, _ = name.partition(".")
    for setting in traits.settings:
        if setting.name == first and (setting.type == "map" or not dot):
            return setting
        if setting.name == first:
            hint = "a list of mappings" if setting.type == "mounts" else "a value"
            raise refuse(f"{first} is not a mapping", f"Write {hint}.")
    names = [setting.name for setting in traits.settings]
    raise refuse(f"the {traits.kind} backend has no such setting", suggest(first, names))


def _setting(setting: Setting, name: str, value: Any) -> Any:
    if setting.type == "map":
        if name == setting.name:
            raise refuse(f"{spell(value)} is not a mapping", "Write {name: value}.")
        return value
    if setting.type == "mounts":
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            raise refuse(f"{spell(value)} is not a list of mappings", "Write [{key: value}].")
        return value
    if setting.type == "list":
        return [as_text(item) for item in (value if isinstance(value, list) else [value])]
    if setting.type == "int":
        return as_int(value)
    if setting.type == "bool":
        return schema.as_bool(value)
    return as_choice(value, setting.choices) if setting.choices else as_text(value)


def nest_settings(flat: Mapping[str, Any], traits: Traits) -> dict[str, Any]:
    """Settings by name from checked dotted ones, with the defaults filled in."""
    settings = {s.name: s.default for s in traits.settings if s.default is not None}
    for key, value in flat.items():
        name, dot, inner = key.partition(".")
        if value is not None:
            settings[name] = {**settings.get(name, {}), inner: value} if dot else value
    return settings
