"""Keys that are probably misspelt or misplaced, and so become flags or do nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from ftsweep.conventions import parameters
from ftsweep.errors import Place, Problem, closest
from ftsweep.expansion.definitions import Definition
from ftsweep.expansion.grid import Grid
from ftsweep.expansion.key_values import KeyValues
from ftsweep.language import keys, schema

_SPAN = re.compile(r"(range|choice|linspace|logspace)\(.*\)|\d+ ?\.\.\.? ?\d+")
_RESOURCES = ("gpus", "gpu", "nodes", "cpus", "mem", "time")
_AXES = ("grid", "zip", "variants", "rules")
_INNER_KEYS = {"policy": schema.keys_of(schema.PolicySection), "search": ("space", "trials")}
# Settings that take one value, so that a list was probably meant as an axis.
_SINGLE_NAMES = (
    *parameters.LEARNING_RATE,
    *parameters.SEED,
    *parameters.EPOCHS,
    *parameters.ACCUMULATION,
    parameters.STEPS[0],  # a plain `steps` can be a schedule's list of milestones
)
_SINGLE_PATTERN = re.compile(
    r"(.*\.)?(\w*batch_size|weight_decay|dropout|lora_(r|rank|alpha|dropout)"
    r"|warmup_(steps|ratio)|model(_name\w*)?)"
)


def stray_parameters(grid: Grid) -> Iterator[Problem]:
    """A parameter that was meant as another key, as a section or as an axis."""
    key_values = grid.builder.key_values
    others = [keys.short(key) for key in key_values.keys if key not in key_values.layer.forced]
    others += [key.removeprefix("labels.") for key in key_values.below("labels")]
    for key in key_values.below("params"):
        name, definitions = key.removeprefix("params."), list(key_values.definitions(key))
        if key in key_values.layer.forced - key_values.layer.replaced:
            yield from new_parameter(name, others)
        elif problem := _misplaced(key_values, name, definitions[0]) or _listed(name, definitions):
            yield problem


def new_parameter(name: str, others: Collection[str]) -> list[Problem]:
    """A warning if a `--set` key that the preset lacks looks like a typo. `others` are its keys."""
    section, _, rest = name.partition(".")
    if name in others or keys.full(name) != f"params.{name}":
        return []
    if section in _AXES and rest:
        remedy = f"Write {rest}, without {section}."
    elif section in ("search", "metric") or name in ("output", "trial_name", "backend"):
        remedy = f"To change the preset's {section}, edit the file."
    elif match := _setting(name) or closest(name, others, 0.8):
        remedy = f"Did you mean {match}?"
    else:
        return []
    return [Place(name, "--set").problem("this adds a new parameter", remedy, "new-parameter")]


def _setting(name: str) -> str | None:
    """The resource that `gpus` or `resource.gpus` stands for."""
    short = name.removeprefix("resource.")
    return f"resources.{short}" if short in _RESOURCES else None


def _misplaced(key_values: KeyValues, name: str, definition: Definition) -> Problem | None:
    section, _, rest = name.partition(".")
    axis = section in _AXES and (isinstance(definition.value, list) or rest.count(".") > 1)
    if axis or rest.split(".")[0] in _INNER_KEYS.get(section, ()):
        remedy = f"If {section} is meant as a section, start it at the left margin."
    elif (meant := _setting(name)) and definition.origin.kind != "fixed":
        if f"params.{name}" in key_values.read:
            return None
        remedy = f"Did you mean {meant}?"
    else:
        return None
    message = f"{name} is passed to the trainer as a parameter"
    return definition.place.problem(message, remedy, "misplaced-key")


def _listed(name: str, definitions: list[Definition]) -> Problem | None:
    if not (parameters.is_one_of(name, _SINGLE_NAMES) or _SINGLE_PATTERN.fullmatch(name)):
        return None
    for definition in definitions:
        swept = definition.origin.kind in ("grid", "zip", "search", "override")
        if isinstance(definition.value, list) and len(definition.value) > 1 and not swept:
            return definition.place.problem(
                f"here the list is one value of {name}, and is not swept",
                "To try each in turn, put it under grid.",
                "unswept-list",
            )
    return None


def unknown_names(grid: Grid) -> Iterator[Problem]:
    """A name in `run.switches` or `run.rename` that a parameter was meant to have."""
    key_values = grid.builder.key_values
    params = [key.removeprefix("params.") for key in key_values.below("params")]
    renames = {
        key.removeprefix("run.rename."): definition
        for key in key_values.below("run.rename")
        for definition in key_values.definitions(key)
    }
    named = [*renames.items()]
    for definition in key_values.definitions("run.switches"):
        # A preset that is made from a script lists all its switches, and its parser finds slips.
        if isinstance(definition.value, list) and not grid.recipe.check:
            named += [(name, definition) for name in definition.value if isinstance(name, str)]
    taken = {name for name, _ in named}
    resumed = [key.removeprefix("run.resume.") for key in key_values.below("run.resume")]
    for name, definition in named:
        if name in (*params, *resumed, *(rename.value for rename in renames.values())):
            continue
        if name in renames and definition.value in params:
            remedy = f"The preset's name comes first: {{{definition.value}: {name}}}."
        elif match := closest(name, [other for other in params if other not in taken], 0.75):
            remedy = f"Did you mean {match}?"
        else:
            continue
        yield definition.place.problem(f"no parameter is named {name}", remedy, "unknown-name")


def foreign_axes(grid: Grid) -> Iterator[Problem]:
    """An axis in the spelling of W&B, Hydra or a shell, which reads here as something else."""
    for axis in grid.builder.key_values.axes:
        if axis.source.kind != "grid" or not axis.rows:
            continue
        for key, definition in axis.rows[0].items():
            name, value = keys.short(key), definition.value
            if name.endswith(".values"):
                message = f"this sweeps a parameter that is named {name}"
                remedy = f"Write {name.removesuffix('.values')}: [a, b], without `values`."
            elif len(axis.rows) == 1 and isinstance(value, str) and _SPAN.fullmatch(value):
                message = f"{value} is one text, not several values"
                remedy = f"List them, as in {name}: [1, 2, 3]."
            else:
                continue
            yield definition.place.problem(message, remedy, "foreign-axis")
