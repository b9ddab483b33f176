"""The parts of a trial other than its parameters, each a cell with its share of the identity.

A trial's id hashes lines of `key=value` in canonical form. Users rely on ids staying the same, so
what goes into those lines never changes; a new setting adds a line only when it is used.
"""

from __future__ import annotations

import functools
from typing import Any

from msgspec import Struct

from ftsweep.errors import InputError, Place
from ftsweep.expansion.cells import Cell, collect, constant, derive
from ftsweep.expansion.config_patch import Config, digest
from ftsweep.expansion.flags import Flag
from ftsweep.expansion.key_values import ABSENT, KeyValues
from ftsweep.language import files, keys
from ftsweep.language.expressions.canonical import canonical, symbol
from ftsweep.language.expressions.symbolic import known, per_trial
from ftsweep.language.expressions.templates import gather, join
from ftsweep.language.units import parse_memory, parse_time
from ftsweep.language.values import plain, spell
from ftsweep.language.yaml_io import load_yaml
from ftsweep.sweep.traits import Base
from ftsweep.sweep.trial import Resources


class Hardware(Struct, frozen=True):
    resources: Resources
    identity: str


class Variables(Struct, frozen=True):
    env: dict[str, str]
    waiting: dict[str, Any]  # those that need `trial.*`
    unset: tuple[str, ...]
    identity: str


class Target(Struct, frozen=True):
    """The backend's settings."""

    settings: dict[str, Any]
    waiting: dict[str, Any]
    base: Base
    identity: str


class Style(Struct, frozen=True):
    """How parameters reach the trainer."""

    flags: str
    switches: Any
    rename: dict[str, str]
    config: Config | None

    def flag(self, name: str) -> Flag:
        renamed = self.rename.get(name, name)
        switch = self.switches == "all" or name in self.switches or renamed in self.switches
        return Flag(renamed, self.flags, switch)


def line(key: str, value: Any) -> str:
    return f"{key}={canonical(value)}\n"


def given(values: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value for key, value in values.items() if value is not None and value is not ABSENT
    }


def text_of(value: Any, default: str = "") -> str:
    return default if value is None or value is ABSENT else str(known(value))


class Parts:
    def __init__(self, model: KeyValues) -> None:
        self.model = model
        start = model.recipe.workdir
        self.workdir = derive(
            [model.cell("run.workdir")], lambda path: files.absolute(text_of(path, "."), start)
        )
        # Where our own files are looked for: a hosted job's folder is in its container.
        self.home = self.workdir if model.traits.shares_files else constant(start)
        self.hardware = collect(model.section("resources"), _hardware)
        self.variables = collect(model.section("env"), _variables)
        self.target = collect({**model.section("backend"), "": self.home}, self._target)
        self._configs = functools.cache(lambda path: Config(path, model.recipe.files.get(path)))
        self.config = derive([model.cell("run.config"), self.home], self._config)
        rename = collect(model.section("run.rename"), given)
        inputs: list[Cell[Any]] = [model.cell("run.flags"), model.cell("run.switches"), rename]
        self.style = derive([*inputs, self.config], _style)

    def _config(self, path: Any, workdir: str) -> Config | None:
        if not text_of(path):
            return None
        with next(self.model.definitions("run.config")).place:
            return self._configs(files.absolute(text_of(path), workdir))

    def _target(self, values: dict[str, Any]) -> Target:
        workdir, traits, texts = values.pop(""), self.model.traits, self.model.recipe.files
        values, hashed = given(values), {}
        for name, value in values.items():
            setting = keys.find_setting(name, traits)
            if setting.type == "file":
                values[name] = path = files.absolute(known(value), workdir)
                if path not in texts:
                    raise Place(f"backend.{name}").error(
                        f"{path} was not read when the sweep was submitted",
                        "Name it in the preset and submit again.",
                    )
                value = _content(texts[path])
            elif setting.type == "mounts" and isinstance(value, list):
                value = sorted(value, key=canonical)
            if setting.identity and value not in (setting.default, []):
                hashed[name] = value
        settings = keys.nest_settings({k: plain(known(v)) for k, v in values.items()}, traits)
        return Target(
            settings,
            values if any(map(per_trial, values.values())) else {},
            traits.base(settings, texts) if traits.base else Base(),
            "".join(line(f"backend.{name}", hashed[name]) for name in sorted(hashed)),
        )


@functools.lru_cache(maxsize=16)
def _content(text: str) -> str:
    """A base file's hash, which ignores its comments, layout and key order."""
    try:
        return digest(canonical(load_yaml(text)))
    except InputError:
        return digest(text)


def _hardware(values: dict[str, Any]) -> Hardware:
    values = given(values)
    gpu, gpus, nodes = values.get("gpu"), values["gpus"], values["nodes"]
    resources = Resources(
        gpu,
        gpus,
        nodes,
        values.get("cpus"),
        parse_memory(values["mem"]) if "mem" in values else None,
        parse_time(values["time"]) if "time" in values else None,
    )
    return Hardware(resources, line("resources", [gpu and gpu.lower(), gpus, nodes]))


def _variables(values: dict[str, Any]) -> Variables:
    present = given(values)
    return Variables(
        {name: spell(known(value)) for name, value in present.items()},
        {name: join([value]) for name, value in present.items() if per_trial(value)},
        tuple(name for name, value in values.items() if value is None),
        "".join(line(f"env.{name}", symbol(present[name])) for name in sorted(present)),
    )


def _style(flags: str, switches: Any, rename: dict[str, Any], config: Config | None) -> Style:
    names = known(switches) if switches not in (None, ABSENT) else ()
    return Style(flags, names, known(gather(rename)), config)
