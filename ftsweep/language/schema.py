"""The preset format as types. Checking and the JSON Schema for editors both follow from them."""

from __future__ import annotations

import functools
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, inspect

Launcher = Literal["none", "torchrun", "torch-launch", "deepspeed", "accelerate"]
FlagStyle = Literal["space", "equals", "dashed", "bare", "none"]
Count = Annotated[int, Meta(ge=1)]
Words = str | list[Any]
Settings = dict[str, Any]


def _doc(text: str) -> Meta:
    return Meta(description=text)


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A mapping in a preset. Its fields are the keys that it takes."""


class RunSection(Section, frozen=True):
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


class ResourcesSection(Section, frozen=True):
    """What a job asks for, per node."""

    gpu: Annotated[str | None, _doc("The GPU type")] = None
    gpus: Annotated[int, Meta(ge=0)] | Literal["all"] = 0
    nodes: Count = 1
    cpus: Count | None = None
    mem: Annotated[str | None, _doc("Such as 512M or 80G")] = None
    time: Annotated[str | float | None, _doc("Such as 90m, 1d12h, 06:00:00, or minutes")] = None


class RuleSection(Section, frozen=True):
    """Changes or skips the trials that match."""

    when: Annotated[str | bool | Settings | None, _doc("An expression, or values to match")] = None
    otherwise: bool = msgspec.field(default=False, name="else")
    set: Settings = {}
    skip: bool = False


class MetricSection(Section, frozen=True):
    """What ranks the trials."""

    name: str | None = None
    goal: Annotated[Literal["min", "max"] | None, _doc("Default: guessed from the name")] = None
    patterns: Annotated[dict[str, str], _doc("Regular expressions with one group each")] = {}


class DimensionSection(Section, frozen=True):
    """One key of a search space: values, or a range that includes both ends."""

    values: list[Any] | None = None
    weights: list[Annotated[float, Meta(ge=0)]] | None = None
    min: float | None = None
    max: float | None = None
    log: bool = False
    step: Annotated[float, Meta(gt=0)] | None = None
    integer: Annotated[bool | None, _doc("Default: whether the bounds are integers")] = None


class SearchSection(Section, frozen=True):
    """One more axis, whose values are drawn."""

    method: Literal["random", "tpe"] = "random"
    trials: Count | None = None
    seed: Annotated[int, Meta(ge=0)] = 0
    startup: Annotated[int, Meta(ge=1), _doc("How many draws tpe makes at random first")] = 4
    space: Annotated[Settings, _doc("For each key {min, max, log, step} or {values}")] = {}


class AshaSection(Section, frozen=True):
    """Asynchronous successive halving on the sweep's metric."""

    min_steps: Count
    eta: Annotated[float, Meta(gt=1)] = 3


class StopSection(Section, frozen=True):
    """When to stop a trial early."""

    diverged: bool = False
    asha: AshaSection | None = None


class RetrySection(Section, frozen=True):
    """Try a failed trial again."""

    cause: Annotated[str | list[str] | None, _doc("Such as gpu_oom. Default: any")] = None
    times: Count = 1
    set: Settings = {}
    resume: bool = True


class PolicySection(Section, frozen=True):
    """How the sweep looks after itself."""

    max_parallel: Count | None = None
    canary: Annotated[bool, _doc("One trial goes first")] = False
    max_gpu_hours: Annotated[float, Meta(gt=0)] | None = None
    stop: StopSection | None = None
    retry: list[RetrySection] | RetrySection | None = None


class GroupSection(Section, frozen=True):
    """A named overlay."""

    description: str | None = None
    extends: Annotated[str | None, _doc("A preset to build on; in a group, a group")] = None
    backend: Annotated[str | Settings | None, _doc("A kind, a profile, or settings")] = None
    output: Annotated[str, _doc("Each trial gets <output>/<sweep>/<trial name>/")] = "runs"
    trial_name: Annotated[str | None, _doc("A template that names each trial")] = None
    run: RunSection | None = None
    env: Annotated[Settings | None, _doc("Environment variables")] = None
    resources: ResourcesSection | None = None
    vars: Annotated[Settings | None, _doc("Values for expressions only")] = None
    params: Annotated[Settings | None, _doc("The same in every trial")] = None
    grid: Annotated[Settings | None, _doc("Every combination")] = None
    zip: Annotated[list[Settings] | Settings | None, _doc("Lists that move together")] = None
    variants: Annotated[
        dict[str, dict[str, Settings | None] | None] | None, _doc("Named bundles of settings")
    ] = None
    rules: list[RuleSection] | None = None
    search: SearchSection | None = None
    metric: MetricSection | str | None = None
    policy: PolicySection | None = None


class PresetSection(GroupSection, frozen=True):
    """An ftsweep preset."""

    version: Literal[1] = 1
    name: Annotated[str | None, _doc("Default: the file's name")] = None
    groups: dict[str, GroupSection | None] | None = None


@functools.cache
def fields(section: type[Struct]) -> dict[str, Any]:
    """A section's keys, each with a description of its type."""
    info = inspect.type_info(section)
    assert isinstance(info, inspect.StructType)
    return {field.encode_name: field.type for field in info.fields}


def keys_of(section: type[Struct]) -> tuple[str, ...]:
    """A section's keys. This is much quicker than `fields`."""
    return section.__struct_encode_fields__


def json_schema() -> dict[str, Any]:
    """What `python -m ftsweep.language.schema` prints, and presets/schema.json holds."""
    # Editors show these names, and to them a section is just `Run` or `Policy`.
    text = msgspec.json.encode(msgspec.json.schema(PresetSection)).decode()
    schema = msgspec.json.decode(text.replace('Section"', '"'))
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
