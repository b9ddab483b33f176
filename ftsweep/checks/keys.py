"""Keys that are probably misspelt or misplaced, and so become flags or do nothing."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from ftsweep.errors import Place, Problem, closest
from ftsweep.expansion.definitions import Definition
from ftsweep.expansion.key_values import KeyValues
from ftsweep.language import keys, schema

_SPAN = re.compile(r"(range|choice|linspace|logspace)\(.*\)|\d+ ?\.\.\.? ?\d+")
_RESOURCES = ("gpus", "gpu", "nodes", "cpus", "mem", "time")
_AXES = ("grid", "zip", "variants", "rules")
_INNER_KEYS = {"policy": schema.keys_of(schema.Policy), "search": ("space", "trials")}
_SINGULAR = re.compile(
    r"(.*\.)?(lr|learning_rate|seed|\w*batch_size|(num_|num_train_|max_)?epochs|max_steps"
    r"|weight_decay|dropout|lora_(r|rank|alpha|dropout)|warmup_(steps|ratio)|model(_name\w*)?)"
)


def find_slips(model: KeyValues) -> Iterator[Problem]:
    yield from _foreign_axes(model)
    yield from _idle_names(model)
    others = [keys.short(key) for key in model.keys if key not in model.layer.forced]
    others += [key.removeprefix("labels.") for key in model.below("labels")]
    for key in model.below("params"):
        name, definitions = key.removeprefix("params."), list(model.definitions(key))
        if key in model.layer.forced - model.layer.replaced:
            yield from new_parameter(name, others)
        elif problem := _misplaced(model, name, definitions[0]) or _listed(name, definitions):
            yield problem


def new_parameter(name: str, others: Collection[str]) -> list[Problem]:
    """A warning if a `--set` key that the preset lacks looks like a slip. `others` are its keys."""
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


def _misplaced(model: KeyValues, name: str, definition: Definition) -> Problem | None:
    section, _, rest = name.partition(".")
    axis = section in _AXES and (isinstance(definition.value, list) or rest.count(".") > 1)
    if axis or rest.split(".")[0] in _INNER_KEYS.get(section, ()):
        remedy = f"If {section} is meant as a section, start it at the left margin."
    elif (meant := _setting(name)) and not definition.origin.startswith("fixed"):
        if f"params.{name}" in model.read:
            return None
        remedy = f"Did you mean {meant}?"
    else:
        return None
    message = f"{name} is passed to the trainer as a parameter"
    return definition.place.problem(message, remedy, "misplaced-key")


def _listed(name: str, definitions: list[Definition]) -> Problem | None:
    for definition in definitions if _SINGULAR.fullmatch(name) else ():
        swept = definition.origin.startswith(("grid", "zip", "search", "--set"))
        if isinstance(definition.value, list) and len(definition.value) > 1 and not swept:
            return definition.place.problem(
                f"here the list is one value of {name}, and is not swept",
                "To try each in turn, put it under grid.",
                "unswept-list",
            )
    return None


def _idle_names(model: KeyValues) -> Iterator[Problem]:
    """A name in `run.switches` or `run.rename` that a parameter was meant to have."""
    params = [key.removeprefix("params.") for key in model.below("params")]
    renames = {
        key.removeprefix("run.rename."): definition
        for key in model.below("run.rename")
        for definition in model.definitions(key)
    }
    named = [*renames.items()]
    for definition in model.definitions("run.switches"):
        if isinstance(definition.value, list):
            named += [(name, definition) for name in definition.value if isinstance(name, str)]
    taken = {name for name, _ in named}
    resumed = [key.removeprefix("run.resume.") for key in model.below("run.resume")]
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


def _foreign_axes(model: KeyValues) -> Iterator[Problem]:
    """An axis in the spelling of W&B, Hydra or a shell, which reads here as something else."""
    for axis in (axis for axis in model.axes if axis.source.kind == "grid"):
        for key, definition in axis.rows[0].items() if axis.rows else ():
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
