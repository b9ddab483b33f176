"""The preset format as types. Checking and the JSON Schema for editors both follow from them."""

from __future__ import annotations

import functools
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, inspect

from ftsweep.errors import refuse, suggest
from ftsweep.language.scalars import ANSWERS, is_number, read_scalar
from ftsweep.language.values import spell

Launcher = Literal["none", "torchrun", "torch-launch", "deepspeed", "accelerate"]
FlagStyle = Literal["space", "equals", "dashed", "bare", "none"]
Count = Annotated[int, Meta(ge=1)]
Words = str | list[Any]
Settings = dict[str, Any]


def _doc(text: str) -> Meta:
    return Meta(description=text)


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Run(Section, frozen=True):
    """What runs, and how parameters reach it."""

    command: Annotated[Words | None, _doc("Split as a shell would, but never run by one")] = None
    launcher: Launcher = "none"
    launcher_args: Annotated[Words | None, _doc("Extra arguments for the launcher")] = None
    python: Annotated[str, _doc("The interpreter for launchers and .py scripts")] = "python3"
    flags: Annotated[FlagStyle, _doc("--k v, --k=v, --k-name=v, k=v, or no flags")] = "space"
    switches: Annotated[str | list[str] | None, _doc("Flags with no value: names, or all")] = None
    rename: Annotated[dict[str, str], _doc("A parameter's name for the trainer")] = {}
    config: Annotated[str | None, _doc("A TOML, YAML or JSON file that parameters patch")] = None
    setup: Annotated[str | list[str] | None, _doc("Shell lines that run first")] = None
    workdir: Annotated[str | None, _doc("Where relative paths start")] = None
    checkpoints: Annotated[str, _doc("A glob under the trial's folder")] = "checkpoint-*"
    resume: Annotated[Settings, _doc("Parameters added when a checkpoint exists")] = {}
    snapshot: Annotated[bool, _doc("Run a copy of the code taken at submission")] = False


class Resources(Section, frozen=True):
    """What a job asks for, per node."""

    gpu: Annotated[str | None, _doc("The GPU type")] = None
    gpus: Annotated[int, Meta(ge=0)] | Literal["all"] = 0
    nodes: Count = 1
    cpus: Count | None = None
    mem: Annotated[str | None, _doc("Such as 512M or 80G")] = None
    time: Annotated[str | float | None, _doc("Such as 90m, 1d12h, 06:00:00, or minutes")] = None


class Rule(Section, frozen=True):
    """Changes or skips the trials that match."""

    when: Annotated[str | bool | Settings | None, _doc("An expression, or values to match")] = None
    otherwise: bool = msgspec.field(default=False, name="else")
    set: Settings = {}
    skip: bool = False


class Metric(Section, frozen=True):
    """What ranks the trials."""

    name: str | None = None
    goal: Annotated[Literal["min", "max"] | None, _doc("Default: guessed from the name")] = None
    patterns: Annotated[dict[str, str], _doc("Regular expressions with one group each")] = {}


class Dimension(Section, frozen=True):
    """One key of a search space: values, or a range that includes both ends."""

    values: list[Any] | None = None
    weights: list[Annotated[float, Meta(ge=0)]] | None = None
    min: float | None = None
    max: float | None = None
    log: bool = False
    step: Annotated[float, Meta(gt=0)] | None = None
    integer: Annotated[bool | None, _doc("Default: whether the bounds are integers")] = None


class Search(Section, frozen=True):
    """One more axis, whose values are drawn."""

    method: Literal["random", "tpe"] = "random"
    trials: Count | None = None
    seed: Annotated[int, Meta(ge=0)] = 0
    startup: Annotated[int, Meta(ge=1), _doc("How many draws tpe makes at random first")] = 4
    space: Annotated[Settings, _doc("For each key {min, max, log, step} or {values}")] = {}


class Asha(Section, frozen=True):
    """Asynchronous successive halving on the sweep's metric."""

    min_steps: Count
    eta: Annotated[float, Meta(gt=1)] = 3


class Stop(Section, frozen=True):
    """When to stop a trial early."""

    diverged: bool = False
    asha: Asha | None = None


class Retry(Section, frozen=True):
    """Try a failed trial again."""

    cause: Annotated[str | list[str] | None, _doc("Such as gpu_oom. Default: any")] = None
    times: Count = 1
    set: Settings = {}
    resume: bool = True


class Policy(Section, frozen=True):
    """How the sweep looks after itself."""

    max_parallel: Count | None = None
    canary: Annotated[bool, _doc("One trial goes first")] = False
    max_gpu_hours: Annotated[float, Meta(gt=0)] | None = None
    stop: Stop | None = None
    retry: list[Retry] | Retry | None = None


class Group(Section, frozen=True):
    """A named overlay."""

    description: str | None = None
    extends: Annotated[str | None, _doc("A preset to build on; in a group, a group")] = None
    backend: Annotated[str | Settings | None, _doc("A kind, a profile, or settings")] = None
    output: Annotated[str, _doc("Each trial gets <output>/<sweep>/<trial name>/")] = "runs"
    trial_name: Annotated[str | None, _doc("A template that names each trial")] = None
    run: Run | None = None
    env: Annotated[Settings | None, _doc("Environment variables")] = None
    resources: Resources | None = None
    vars: Annotated[Settings | None, _doc("Values for expressions only")] = None
    params: Annotated[Settings | None, _doc("The same in every trial")] = None
    grid: Annotated[Settings | None, _doc("Every combination")] = None
    zip: Annotated[list[Settings] | Settings | None, _doc("Lists that move together")] = None
    variants: Annotated[
        dict[str, dict[str, Settings | None] | None] | None, _doc("Named bundles of settings")
    ] = None
    rules: list[Rule] | None = None
    search: Search | None = None
    metric: Metric | str | None = None
    policy: Policy | None = None


class Preset(Group, frozen=True):
    """An ftsweep preset."""

    version: Literal[1] = 1
    name: Annotated[str | None, _doc("Default: the file's name")] = None
    groups: dict[str, Group | None] | None = None


@functools.cache
def fields(section: type[Struct]) -> dict[str, Any]:
    """A section's keys, each with a description of its type."""
    info = inspect.type_info(section)
    assert isinstance(info, inspect.StructType)
    return {field.encode_name: field.type for field in info.fields}


def keys_of(section: type[Struct]) -> tuple[str, ...]:
    """A section's keys, without the cost of `fields`."""
    return section.__struct_encode_fields__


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


def json_schema() -> dict[str, Any]:
    """What `python -m ftsweep.language.schema` prints, and presets/schema.json holds."""
    schema = msgspec.json.schema(Preset)
    expression = {"type": "string", "pattern": r"\$\{\{"}
    for name, section in schema["$defs"].items():
        for key, field in section["properties"].items():
            notes = {note: field.pop(note) for note in ("description", "default") if note in field}
            options = field.pop("anyOf", None) or [field]
            words = [w for option in options for w in option.get("enum", ()) if isinstance(w, str)]
            if {"type": "boolean"} in options:
                words += ["yes", "no"]
            if words:  # JSON Schema's patterns have no flag for letter case
                cased = ("".join(f"[{c.upper()}{c}]" for c in word) for word in words)
                options.append({"type": "string", "pattern": f"^({'|'.join(cased)})$"})
            if name in ("Run", "Resources"):
                options.append(expression)
            if {"type": "null"} not in options:
                options.append({"type": "null"})
            section["properties"][key] = {**notes, "anyOf": options}
    top = schema["$defs"].pop("Preset") | {"patternProperties": {"^x-": {}}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **top,
        "$defs": schema["$defs"],
    }


if __name__ == "__main__":
    print(msgspec.json.format(msgspec.json.encode(json_schema()), indent=1).decode())
