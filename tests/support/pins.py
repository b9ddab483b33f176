"""Descriptions of the public surface, to compare with those that a release gave.

To describe a release, run this file with that release first on PYTHONPATH. It writes the
descriptions into the folder that it is given, which must hold the presets in `identity/`.
"""

import dataclasses
import importlib
import inspect
import json
import os
import sys
import typing
from importlib.metadata import distribution
from pathlib import Path
from unittest import mock

import msgspec

import ftsweep

MODULES = (
    "ftsweep",
    "ftsweep.errors",
    "ftsweep.sweep.recipe",
    "ftsweep.sweep.report",
    "ftsweep.sweep.traits",
    "ftsweep.sweep.trial",
    "ftsweep.backends.contract",
)


def assert_keeps(now, then, place="$"):
    """`now` has all that `then` has. A mapping may have gained keys; a list is the same length."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in now, f"{place}.{key} is gone"
            assert_keeps(now[key], value, f"{place}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), f"{place} was {then}, and is {now}"
        for index, value in enumerate(then):
            assert_keeps(now[index], value, f"{place}[{index}]")
    else:
        assert now == then, f"{place} was {then!r}, and is {now!r}"


def describe(thing):
    if inspect.isclass(thing):
        return _class(thing)
    return _function(thing) if callable(thing) else _value(thing)


def _value(value):
    if isinstance(value, msgspec.Struct) and value == type(value)():
        return f"{type(value).__name__}()"  # its repr would change with each added field
    return "Path()" if value == Path() else repr(value)


def _function(function):
    parameters = list(inspect.signature(function).parameters.values())
    return {
        "required": [p.name for p in parameters if p.default is p.empty],
        "defaults": {p.name: _value(p.default) for p in parameters if p.default is not p.empty},
        "positions": {p.name: at for at, p in enumerate(parameters) if p.kind < p.KEYWORD_ONLY},
    }


def _choices(annotation):
    if typing.get_origin(annotation) is typing.Literal:
        return list(typing.get_args(annotation))
    return [choice for part in typing.get_args(annotation) for choice in _choices(part)]


def _field(position, field):
    described = {"position": position, "stored_as": field.encode_name}
    if not field.required:
        is_made = field.default is msgspec.NODEFAULT
        described["default"] = _value(field.default_factory() if is_made else field.default)
    if choices := _choices(field.type):
        described["choices"] = dict.fromkeys(choices, True)
    return described


def _class(kind):
    ours = [base for base in kind.__mro__ if base.__module__.startswith("ftsweep")]
    described = {
        "bases": {base.__name__: True for base in kind.__mro__[1:] if base.__name__[0] != "_"},
        "abstract": sorted(getattr(kind, "__abstractmethods__", ())),
        "members": {},
    }
    if issubclass(kind, msgspec.Struct):
        fields = msgspec.structs.fields(kind)
        described["fields"] = {field.name: _field(at, field) for at, field in enumerate(fields)}
        described["required"] = [field.name for field in fields if field.required]
        described["positional"] = dict.fromkeys(kind.__match_args__, True)
        described["frozen"] = kind.__struct_config__.frozen
    elif dataclasses.is_dataclass(kind):
        described["fields"] = {field.name: at for at, field in enumerate(dataclasses.fields(kind))}
    elif not kind.__module__.startswith("ftsweep.api"):  # users are given these, and make none
        described["constructor"] = _function(kind.__init__)
    for name in {name for base in ours for name in vars(base) if not name.startswith("_")}:
        member = getattr(kind, name)
        if not inspect.ismemberdescriptor(member):
            is_property = isinstance(member, property)
            described["members"][name] = "property" if is_property else describe(member)
    return described


def _public_names(module):
    """The names that a module defines, without those that it imports."""
    return getattr(module, "__all__", None) or [
        name
        for name, thing in vars(module).items()
        if not name.startswith("_")
        and (isinstance(thing, str) or getattr(thing, "__module__", None) == module.__name__)
    ]


def entry_points():
    found = {}
    for point in distribution("ftsweep").entry_points:
        found.setdefault(point.group, {})[point.name] = point.value
    return found


def _adapters():
    points = distribution("ftsweep").entry_points.select(group="ftsweep.backends")
    return {point.name: point.load() for point in points}


def backends():
    """What each bundled adapter declares, apart from its wording."""
    return {
        kind: {
            "direct": adapter.direct,
            **{key: getattr(adapter.traits, key) for key in ("hosted", "needs_command", "cap")},
            "settings": {
                setting.name: {
                    "type": setting.type,
                    "default": _value(setting.default),
                    "choices": dict.fromkeys(setting.choices, True),
                    "identity": setting.identity,
                }
                for setting in adapter.traits.settings
            },
        }
        for kind, adapter in _adapters().items()
    }


def identity(preset):
    """A preset's ids and names, and the recipe's text as its backend's adapter is given it."""
    texts = set()

    def recording(plan):
        def record(adapter, job):
            texts.add(job.recipe.text)
            return plan(adapter, job)

        return record

    patches = [mock.patch.object(a, "plan", recording(a.plan)) for a in _adapters().values()]
    for patch in patches:
        patch.start()
    try:
        trials = ftsweep.preview(preset).trials
    finally:
        mock.patch.stopall()
    (text,) = texts
    described = {"text": text, "trials": [f"{trial.id} {trial.name}" for trial in trials]}
    if "kind: beaker" in text:  # the port that it derives from the text is in the command
        described["commands"] = [trial.request["tasks"][0]["command"] for trial in trials]
    return described


def trainer_flags():
    from ftsweep.trainer.__main__ import parser

    return sorted(flag for action in parser()._actions for flag in action.option_strings)


def _write(folder):
    modules = map(importlib.import_module, MODULES)
    os.chdir(folder / "identity")
    files = {
        "vocabulary.json": {
            module.__name__: {
                name: describe(getattr(module, name)) for name in _public_names(module)
            }
            for module in modules
        },
        "plugins.json": {"entry_points": entry_points(), "backends": backends()},
        "trainer-flags.json": trainer_flags(),
        "identity.json": {path.name: identity(path.name) for path in Path().glob("preset-*")},
    }
    for name, described in files.items():
        with open(folder / name, "x") as file:
            file.write(json.dumps(described, indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    _write(Path(sys.argv[1]).resolve())
