"""Checking one key and its value, and giving the value the form that the key takes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, get_args

from ftsweep.errors import InputError, refuse, suggest
from ftsweep.language import schema
from ftsweep.language.keys import RUN_MAPS
from ftsweep.language.syntax.scalars import ANSWERS, is_number, read_scalar
from ftsweep.language.units import parse_memory, parse_time
from ftsweep.language.values import check_characters, spell
from ftsweep.sweep.traits import Setting, Traits

_MEANT = {"memory": "mem", "cmd": "command", "script": "command", "timeout": "time"}


def check_entry(key: str, value: Any) -> None:
    """Refuse what cannot be set in a section, an axis, a rule or `--set`."""
    if key in ("backend.kind", "backend.profile", "run.snapshot", "run.check"):
        raise refuse(
            f"{key} is the same for a whole sweep",
            "Choose it at the top of the preset or in a group, or use --backend for a backend.",
        )
    check_key(key, value)
    check_characters(value)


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
        known = schema.keys_of(schema.RunSection if section == "run" else schema.ResourcesSection)
        if name not in known:
            raise unknown_key(name, known)
    if key.startswith("run.warning.") and key not in _FORMS:
        raise unknown_key(key.removeprefix("run.warning."), schema.keys_of(schema.WarningSection))


def check_value(key: str, value: Any, traits: Traits) -> Any:
    """A value that is not null, in the form that its key takes. Raises InputError."""
    section, _, name = key.partition(".")
    if section == "backend":
        return _setting(find_setting(name, traits), name, value)
    if key in _FORMS:
        return _FORMS[key](value)
    if key == "run.warning":
        raise refuse(f"{spell(value)} is not a mapping", "Write {signal: TERM, before: 5m}.")
    if key in RUN_MAPS:
        raise refuse(f"{spell(value)} is not a mapping", "Write {name: value}.")
    if key.startswith("run.rename."):
        return _filled_text(value)
    if section == "env" and isinstance(value, list | dict):
        raise refuse("a variable holds one value", "Quote it as one text, or sweep it under grid.")
    return value


def unknown_key(key: str, known: Iterable[str]) -> InputError:
    return refuse("unknown key", suggest(_MEANT.get(key, key), known))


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
        return as_bool(value)
    return as_choice(value, setting.choices) if setting.choices else as_text(value)


def as_bool(value: Any) -> bool:
    if spell(value).lower() not in ANSWERS:
        raise refuse(f"{spell(value)} is neither true nor false", "Write true or false.")
    return ANSWERS[spell(value).lower()]


def as_text(value: Any) -> str:
    if isinstance(value, list | dict | bool):
        raise refuse(f"{spell(value)} is not a text", "Write one value, or sweep it under grid.")
    return spell(value)


def as_choice(value: Any, choices: tuple[str, ...]) -> str:
    """The choice that a value names, in any letter case."""
    for choice in choices:
        if as_text(value).lower().replace("_", "-") == choice.lower().replace("_", "-"):
            return choice
    raise refuse(f"{spell(value)} is not one of its values", suggest(spell(value), choices))


def as_int(value: Any, least: float = 1) -> int:
    number = read_scalar(value.strip()) if isinstance(value, str) else value
    if not is_number(number) or number % 1 or not least <= number < 2**63:
        remedy = "Sweep it under grid." if isinstance(value, list) else f"Write {least:g} or more."
        raise refuse(f"{spell(value)} is not a whole number in range", remedy)
    return int(number)


def _filled_text(value: Any) -> str:
    if not as_text(value):
        raise refuse("this is empty", "Give it a value, or leave it out.")
    return as_text(value)


def _gpus(value: Any) -> int | str:
    return "all" if spell(value).lower() == "all" else as_int(value, least=0)


def _memory(value: Any) -> Any:
    parse_memory(as_text(value))
    return value  # as written, since expressions and names can use it


def _time(value: Any) -> Any:
    parse_time(as_text(value))
    return value


def _signal(value: Any) -> str:
    return as_choice(as_text(value).upper().removeprefix("SIG"), get_args(schema.Signal))


def _switches(value: Any) -> str | list[str]:
    if isinstance(value, str) and value.lower() == "all":
        return "all"
    names = value if isinstance(value, list) else re.split(r"[,\s]+", as_text(value))
    return [as_text(name).lstrip("-") for name in names]


# How each key's value is checked. A key that is not here takes any value.
_FORMS: dict[str, Callable[[Any], Any]] = {
    "output": _filled_text,
    "trial_name": _filled_text,
    "resources.gpu": _filled_text,
    "resources.gpus": _gpus,
    "resources.nodes": as_int,
    "resources.cpus": as_int,
    "resources.mem": _memory,
    "resources.time": _time,
    "resources.fair_share": as_bool,
    "run.launcher": lambda value: as_choice(value, get_args(schema.Launcher)),
    "run.flags": lambda value: as_choice(value, get_args(schema.FlagStyle)),
    "run.switches": _switches,
    "run.python": _filled_text,
    "run.config": _filled_text,
    "run.workdir": _filled_text,
    "run.checkpoints": _filled_text,
    "run.auto_resume": as_bool,
    "run.warning.signal": _signal,
    "run.warning.before": _time,
}
