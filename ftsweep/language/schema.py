"""The preset format as types. Checking and the JSON Schema for editors both follow from them."""

from __future__ import annotations

import functools
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct, inspect

Launcher = Literal["none", "torchrun", "torch-launch", "deepspeed", "accelerate", "srun"]
FlagStyle = Literal["space", "equals", "dashed", "bare", "none"]
Signal = Literal["TERM", "USR1", "USR2", "INT", "HUP"]
Count = Annotated[int, Meta(ge=1)]
Words = str | list[Any]
Settings = dict[str, Any]


def _doc(text: str) -> Meta:
    return Meta(description=text)


class Section(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A mapping in a preset. Its fields are the keys that it takes."""


class WarningSection(Section, frozen=True):
    """A signal that tells the trainer to save before the time limit."""

    signal: Annotated[Signal, _doc("The signal on which the trainer saves")] = "TERM"
    before: Annotated[str | float, _doc("How long before resources.time ends")] = "5m"


class RunSection(Section, frozen=True):
    """What runs, and how parameters reach it."""

    command: Annotated[
        Words | None, _doc("The training command. It is split into words, and no shell runs it")
    ] = None
    launcher: Annotated[Launcher, _doc("What starts one process per GPU")] = "none"
    launcher_args: Annotated[Words | None, _doc("Extra arguments for the launcher")] = None
    wrapper: Annotated[
        Words | None,
        _doc("Words before the launcher on every node, such as apptainer exec lab.sif"),
    ] = None
    python: Annotated[str, _doc("The interpreter for launchers and .py scripts")] = "python3"
    flags: Annotated[
        FlagStyle, _doc("space: --k v, equals: --k=v, dashed: --k-name=v, bare: k=v")
    ] = "space"
    switches: Annotated[
        str | list[str] | None,
        _doc("Parameters that give --k when true and nothing when false, or all"),
    ] = None
    rename: Annotated[dict[str, str], _doc("Flags with other names")] = {}
    config: Annotated[
        str | None, _doc("A TOML, YAML or JSON file that parameters patch, in place of flags")
    ] = None
    setup: Annotated[
        str | list[str] | None, _doc("Shell that runs first, such as module load cuda")
    ] = None
    workdir: Annotated[str | None, _doc("Where relative paths start")] = None
    checkpoints: Annotated[str, _doc("A glob for checkpoints, under the trial's folder")] = (
        "checkpoint-*"
    )
    resume: Annotated[Settings, _doc("Parameters added when an attempt finds a checkpoint")] = {}
    auto_resume: Annotated[bool, _doc("The trainer finds its newest checkpoint by itself")] = False
    warning: WarningSection | None = None
    check: Annotated[bool, _doc("Ask the script's own parser before submitting")] = False
    snapshot: Annotated[bool, _doc("Jobs run a copy of the code as it is at submission")] = False


class ResourcesSection(Section, frozen=True):
    """What a job asks for, per node."""

    gpu: Annotated[str | None, _doc("The GPU type")] = None
    gpus: Annotated[
        Annotated[int, Meta(ge=0)] | Literal["all"], _doc("Per node; 0 runs on the CPU")
    ] = 0
    nodes: Annotated[Count, _doc("Each job's nodes")] = 1
    cpus: Annotated[Count | None, _doc("Per node, such as 8 or ${{ resources.gpus * 12 }}")] = None
    mem: Annotated[str | None, _doc("Per node, such as 512M or 80G")] = None
    time: Annotated[str | float | None, _doc("Such as 90m, 1d12h, 06:00:00, or minutes")] = None
    fair_share: Annotated[
        bool, _doc("On Slurm, without cpus or mem, ask for the GPUs' share of their node")
    ] = False


class RuleSection(Section, frozen=True):
    """Changes or skips the trials that match."""

    when: Annotated[str | bool | Settings | None, _doc("An expression, or values to match")] = None
    otherwise: bool = msgspec.field(default=False, name="else")
    set: Settings = {}
    skip: bool = False


class MetricSection(Section, frozen=True):
    """What ranks the trials."""

    name: Annotated[str | None, _doc("What ranks the trials")] = None
    goal: Annotated[Literal["min", "max"] | None, _doc("Whether lower or higher is better")] = None
    patterns: Annotated[
        dict[str, str], _doc("For each metric, a regular expression with one group")
    ] = {}
    files: Annotated[list[str], _doc("Globs for more metric files, from the trial's folder")] = []
    per: Annotated[str | None, _doc("Rank within each value of this parameter or label")] = None


class EvaluationSection(Section, frozen=True):
    """A job that scores a finished trial's checkpoint."""

    command: Annotated[
        Words | None, _doc("Such as score.py --model ${{ evaluation.checkpoint }}")
    ] = None
    checkpoint: Annotated[
        Literal["best", "last", "all"], _doc("Which of a trial's checkpoints is evaluated")
    ] = "best"
    top: Annotated[Count | None, _doc("Only this many of the best trials")] = None
    by: Annotated[str | None, _doc("The training metric behind best and top")] = None
    goal: Annotated[Literal["min", "max"] | None, _doc("Which way that metric is better")] = None
    resources: Annotated[ResourcesSection | None, _doc("What differs from the trial's")] = None
    env: Annotated[Settings | None, _doc("Variables that differ from the trial's")] = None
    backend: Annotated[Settings | None, _doc("Settings that differ from the trial's")] = None
    setup: Annotated[str | list[str] | None, _doc("In place of the trial's")] = None
    wrapper: Annotated[Words | None, _doc("In place of the trial's")] = None
    python: Annotated[str | None, _doc("In place of the trial's")] = None
    launcher: Annotated[Launcher, _doc("What starts one process per GPU")] = "none"
    launcher_args: Annotated[Words | None, _doc("Extra arguments for the launcher")] = None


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

    method: Annotated[
        Literal["random", "tpe"], _doc("random draws all trials now; tpe learns from results")
    ] = "random"
    trials: Annotated[Count | None, _doc("How many to sample. Other lists multiply them")] = None
    seed: Annotated[int, Meta(ge=0), _doc("The same seed gives the same draws")] = 0
    startup: Annotated[int, Meta(ge=1), _doc("How many draws tpe makes at random first")] = 4
    space: Annotated[Settings, _doc("For each key {min, max, log, step} or {values}")] = {}


class AshaSection(Section, frozen=True):
    """Asynchronous successive halving on the sweep's metric."""

    min_steps: Annotated[Count, _doc("Stop the worse trials early, from this step on")]
    eta: Annotated[float, Meta(gt=1), _doc("At each rung, one trial in this many goes on")] = 3


class StopSection(Section, frozen=True):
    """When to stop a trial early."""

    diverged: Annotated[bool, _doc("Stop a run whose loss is not finite")] = False
    asha: AshaSection | None = None
    silent: Annotated[
        str | float | None, _doc("End a job as stalled after this long with no output, such as 30m")
    ] = None


class RetrySection(Section, frozen=True):
    """Try a failed trial again."""

    cause: Annotated[
        str | list[str] | None, _doc("The failures to try again after. Default: any")
    ] = None
    times: Annotated[Count, _doc("The most retries of one trial")] = 1
    set: Annotated[Settings, _doc("What a retry changes")] = {}
    resume: Annotated[bool, _doc("Whether to go on from the newest checkpoint")] = True


class PolicySection(Section, frozen=True):
    """How the sweep looks after itself."""

    max_parallel: Annotated[Count | None, _doc("The most jobs that run at a time")] = None
    canary: Annotated[bool, _doc("One trial goes first; the rest wait until it trains")] = False
    max_gpu_hours: Annotated[
        Annotated[float, Meta(gt=0)] | None, _doc("Nothing new starts once this is spent")
    ] = None
    stop: StopSection | None = None
    retry: list[RetrySection] | RetrySection | None = None


class NotifySection(Section, frozen=True):
    """Whom to tell about the sweep."""

    events: Annotated[
        list[Literal["done", "failure", "needs_you"]] | None, _doc("What to tell of. Default: all")
    ] = None
    command: Annotated[Words | None, _doc("Gets each notice as JSON on standard input")] = None
    webhook_env: Annotated[
        str | None, _doc("The variable that holds a URL, which gets each notice as JSON")
    ] = None


class GroupSection(Section, frozen=True):
    """A named overlay."""

    description: Annotated[str | None, _doc("Shown in the list of presets")] = None
    extends: Annotated[str | None, _doc("A preset to build on; in a group, a group")] = None
    backend: Annotated[str | Settings | None, _doc("A kind, a profile, or settings")] = None
    output: Annotated[str, _doc("Each trial gets <output>/<sweep>/<trial name>/")] = "runs"
    trial_name: Annotated[str | None, _doc("A template, such as lr${{ learning_rate }}")] = None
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
    evaluate: Annotated[
        dict[str, EvaluationSection | None] | None, _doc("Jobs that score checkpoints, by name")
    ] = None
    metric: MetricSection | str | None = None
    policy: PolicySection | None = None
    notify: NotifySection | None = None


class PresetSection(GroupSection, frozen=True):
    """An ftsweep preset."""

    version: Literal[1] = 1
    name: Annotated[str | None, _doc("A name that was submitted before extends that sweep")] = None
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
            if name in ("Run", "Resources", "Evaluation"):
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
