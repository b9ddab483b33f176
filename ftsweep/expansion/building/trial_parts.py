"""The parts of a trial other than its parameters, each a cell with its lines of the id."""

from __future__ import annotations

import functools
from typing import Any

from msgspec import Struct, structs

from ftsweep.errors import Place
from ftsweep.expansion.building import trial_id
from ftsweep.expansion.building.config_patch import BaseConfig
from ftsweep.expansion.building.flags import Flag
from ftsweep.expansion.cells import Cell, collect, constant, derive
from ftsweep.expansion.key_values import ABSENT, KeyValues
from ftsweep.language import files, keys, validate
from ftsweep.language.expressions.symbolic import known, per_trial
from ftsweep.language.expressions.templates import gather, join
from ftsweep.language.units import parse_memory, parse_time
from ftsweep.language.values import plain, spell
from ftsweep.sweep.traits import Base
from ftsweep.sweep.trial import Resources


class Hardware(Struct, frozen=True):
    """What a job asks for. Here and below, `identity` is the part's lines of the trial's id."""

    resources: Resources
    identity: str


class Variables(Struct, frozen=True):
    """The job's environment variables."""

    env: dict[str, str]
    waiting: dict[str, Any]  # those that need `trial.*`
    unset: tuple[str, ...]
    identity: str


class Target(Struct, frozen=True):
    """The backend's settings."""

    settings: dict[str, Any]
    waiting: dict[str, Any]  # all of them by dotted name, if any needs `trial.*`
    base: Base
    identity: str
    newer_keys: tuple[str, ...] = ()  # the settings that an older ftsweep does not know


class Style(Struct, frozen=True):
    """How parameters reach the trainer."""

    flags: str
    switches: Any  # "all", or the names of the flags that take no value
    rename: dict[str, str]
    config: BaseConfig | None

    def flag(self, name: str) -> Flag:
        renamed = self.rename.get(name, name)
        switch = self.switches == "all" or name in self.switches or renamed in self.switches
        return Flag(renamed, self.flags, switch)


def given(values: dict[str, Any]) -> dict[str, Any]:
    """The values that are neither null nor absent."""
    return {
        key: value for key, value in values.items() if value is not None and value is not ABSENT
    }


def text_of(value: Any, default: str = "") -> str:
    return default if value is None or value is ABSENT else str(known(value))


class Parts:
    """One cell for each part: `workdir`, `hardware`, `variables`, `target`, `config`, `style`."""

    def __init__(self, key_values: KeyValues) -> None:
        self.key_values = key_values
        start = key_values.recipe.workdir
        self.workdir = derive(
            [key_values.cell("run.workdir")], lambda path: files.absolute(text_of(path, "."), start)
        )
        # Where our own files are looked for: a hosted job's folder is in its container.
        self.home = self.workdir if key_values.traits.shares_files else constant(start)
        # `asked` is the preset's own word, and `hardware` is what the request will hold.
        self.hardware = self.asked = collect(key_values.section("resources"), _hardware)
        self.variables = collect(key_values.section("env"), _variables)
        self.target = derive(
            [collect(key_values.section("backend"), dict), self.home], self._target
        )
        if key_values.traits.base:
            self.hardware = derive([self.asked, self.target], _with_base)
        self._configs = functools.cache(
            lambda path: BaseConfig(path, key_values.recipe.files.get(path))
        )
        self.config = derive([key_values.cell("run.config"), self.home], self._config)
        rename = collect(key_values.section("run.rename"), given)
        inputs: list[Cell[Any]] = [
            key_values.cell("run.flags"),
            key_values.cell("run.switches"),
            rename,
        ]
        self.style = derive([*inputs, self.config], _style)

    def _config(self, path: Any, workdir: str) -> BaseConfig | None:
        if not text_of(path):
            return None
        with next(self.key_values.definitions("run.config")).place:
            return self._configs(files.absolute(text_of(path), workdir))

    def _target(self, values: dict[str, Any], workdir: str) -> Target:
        traits, texts = self.key_values.traits, self.key_values.recipe.files
        values, declared = given(values), {}
        for name, value in values.items():
            setting = validate.find_setting(name, traits)
            if setting.type == "file":
                values[name] = path = files.absolute(known(value), workdir)
                if path not in texts:
                    raise Place(f"backend.{name}").error(
                        f"{path} was not read when the sweep was submitted",
                        "Name it in the preset and submit again.",
                    )
            declared[name] = (setting, values[name])
        settings = keys.nest_settings({k: plain(known(v)) for k, v in values.items()}, traits)
        return Target(
            settings=settings,
            waiting=values if any(map(per_trial, values.values())) else {},
            base=traits.base(settings, texts) if traits.base else Base(),
            identity=trial_id.backend_lines(declared, texts),
            newer_keys=tuple(
                f"backend.{name}"
                for name, (setting, value) in declared.items()
                if setting.needs_format_2(known(value))
            ),
        )


def _hardware(values: dict[str, Any]) -> Hardware:
    values = given(values)
    resources = Resources(
        gpu=values.get("gpu"),
        gpus=values["gpus"],
        nodes=values["nodes"],
        cpus=values.get("cpus"),
        mem_mib=parse_memory(values["mem"]) if "mem" in values else None,
        seconds=parse_time(values["time"]) if "time" in values else None,
        fair_share=values.get("fair_share", False),
    )
    return Hardware(resources, trial_id.resources_line(resources))


def _with_base(asked: Hardware, target: Target) -> Hardware:
    """With a base file's resources where the preset is silent. The id has that file already."""
    own, unset = asked.resources, Resources()
    taken = {k: v for k, v in target.base.resources.items() if getattr(own, k) == getattr(unset, k)}
    return Hardware(structs.replace(own, **taken), asked.identity) if taken else asked


def _variables(values: dict[str, Any]) -> Variables:
    present = given(values)
    return Variables(
        env={name: spell(known(value)) for name, value in present.items()},
        waiting={name: join([value]) for name, value in present.items() if per_trial(value)},
        unset=tuple(name for name, value in values.items() if value is None),
        identity=trial_id.variable_lines(present),
    )


def _style(flags: str, switches: Any, rename: dict[str, Any], config: BaseConfig | None) -> Style:
    names = known(switches) if switches not in (None, ABSENT) else ()
    return Style(flags, names, known(gather(rename)), config)
