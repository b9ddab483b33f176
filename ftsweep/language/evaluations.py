"""The `evaluate` section: checked, as a recipe's evaluations, and as the keys of one job."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Iterator
from typing import Any

from ftsweep.errors import Place
from ftsweep.language import keys, schema, validate
from ftsweep.language.expressions import templates
from ftsweep.language.expressions.canonical import canonical
from ftsweep.language.layer import Entries, Entry, Layer
from ftsweep.language.sweep_options import conform
from ftsweep.language.values import spell
from ftsweep.sweep.evaluation import Evaluation
from ftsweep.sweep.recipe import Recipe
from ftsweep.sweep.traits import Traits

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,39}")
_CHOICES = ("checkpoint", "top", "by", "goal")  # of what to evaluate; the rest describe the job
_SECTIONS = ("resources", "env", "backend")
_ALLOWANCES = ("resources.time", "resources.mem", "resources.cpus")
_SHAPE = "Write evaluate: {NAME: {command: ...}}."


def read_evaluations(layer: Layer, traits: Traits) -> tuple[Evaluation, ...]:
    """A layer's evaluations. One that a later layer set to null is left out. Raises InputError."""
    section = keys.nulls(layer.options.get("evaluate"))
    if section is None:
        return ()
    if not isinstance(section, dict):
        raise layer.locate("evaluate").error(f"{spell(section):.80} is not a mapping", _SHAPE)
    names = [name for name, written in section.items() if keys.nulls(written) is not None]
    if names and not (traits.shares_files or traits.results_mount):
        raise layer.locate("evaluate").error(
            f"{traits.title} cannot run a command on a trial's checkpoint",
            "Remove evaluate, and evaluate the downloaded models in a sweep on another backend.",
        )
    return tuple(_read(layer, name, traits) for name in names)


def _read(layer: Layer, name: str, traits: Traits) -> Evaluation:
    path, written = f"evaluate.{name}", layer.options["evaluate"][name]
    place = layer.locate(path)
    if not isinstance(written, dict):
        raise place.error(f"{spell(written):.80} is not a mapping", _SHAPE)
    if not _NAME.fullmatch(name):
        raise place.error(
            f"{name!r} cannot name an evaluation", "Use up to 40 letters, digits, _ and -."
        )
    entries = job_entries(layer, name)
    if "run.command" not in entries or not entries["run.command"].value:
        raise place.error(
            "this evaluation has no command",
            "Add one, such as command: evaluate.py --model ${{ evaluation.checkpoint }}.",
        )
    choices = {key: value for key, value in written.items() if key in _CHOICES}
    chosen = conform(choices, schema.EvaluationSection, path, layer.locate)
    if chosen.checkpoint == "all" and not traits.shares_files:
        raise layer.locate(f"{path}.checkpoint").error(
            f"a trial's checkpoints on {traits.title} cannot be listed from here",
            "Use best or last, or name one: ${{ trial.dir }}/checkpoint-500.",
        )
    shaping = {
        key: entry.value for key, entry in entries.items() if _shapes_result(key, entry, traits)
    }
    with place:
        shaping |= _vars_read(layer, list(shaping.values()))
    if isinstance(command := shaping["run.command"], str):
        shaping["run.command"] = command.split()  # so that wrapping its lines changes nothing
    text = canonical([name, chosen.checkpoint, chosen.by, chosen.goal, sorted(shaping.items())])
    return Evaluation(
        name=name,
        definition=hashlib.sha256(text.encode()).hexdigest()[:12],
        checkpoint=chosen.checkpoint,
        top=chosen.top,
        by=chosen.by,
        goal=chosen.goal,
    )


def check_choices(recipe: Recipe, layer: Layer) -> None:
    """Raise InputError where choosing what to evaluate would need an evaluation's score."""
    is_searched = recipe.search is not None and recipe.search.method == "tpe"
    for each in recipe.evaluations:
        if recipe.evaluation_of(each.by):
            raise layer.locate(f"evaluate.{each.name}.by").error(
                f"{each.by} is an evaluation's", "Name a metric of the training run."
            )
        if each.top and is_searched and each == recipe.evaluation_of(recipe.metric.name):
            raise layer.locate(f"evaluate.{each.name}.top").error(
                "top waits until all training is over, and the search needs these scores before",
                "Remove top, or search by a metric of the training run.",
            )


def drop_settings(layer: Layer, known: Collection[str]) -> None:
    """Leave out the evaluations' settings that are for another kind of backend."""
    section = layer.options.get("evaluate")
    if not isinstance(section, dict):
        return
    layer.options["evaluate"] = section = dict(section)  # the preset's own is left as it is
    for name, written in section.items():
        if isinstance(written, dict) and isinstance(settings := written.get("backend"), dict):
            kept = {key: value for key, value in settings.items() if key.split(".")[0] in known}
            section[name] = written | {"backend": kept}


def job_entries(layer: Layer, name: str) -> Entries:
    """What an evaluation says about its job, under the keys that a trial would have for it."""
    known, entries = schema.keys_of(schema.EvaluationSection), {}
    for key, value in keys.flatten(layer.options["evaluate"][name]):
        first, dot, _ = key.partition(".")
        place = layer.locate(f"evaluate.{name}.{key}")
        with place:
            if first not in known:
                raise validate.unknown_key(first, known)
            if first in _CHOICES or (first in _SECTIONS and value in (None, {}) and not dot):
                continue
            if (first in _SECTIONS) != bool(dot):
                shape = "{name: value}" if first in _SECTIONS else "a text, in quotes"
                raise place.error(f"{first} has the wrong shape", f"Write {shape}.")
            full = key if first in _SECTIONS else f"run.{key}"
            validate.check_entry(full, value)
        entries[full] = Entry(value, place)
    return entries


def _shapes_result(key: str, entry: Entry, traits: Traits) -> bool:
    """Time, memory and a queue do not, so that asking for more evaluates nothing again."""
    if key.startswith("backend."):
        with entry.place:
            return validate.find_setting(key.removeprefix("backend."), traits).identity
    return key not in _ALLOWANCES


def _vars_read(layer: Layer, values: list[Any]) -> dict[str, Any]:
    """The fixed `vars` that these values read, directly or not. No trial's id would show them."""
    found: dict[str, Any] = {}
    for name in (name for value in values for name in names_read(value)):
        for key, entry in layer.fixed.items():
            is_read = key.startswith("vars.") and f"{key}.".startswith(f"{name}.")
            if is_read and key not in found:
                found[key] = entry.value
                values.append(entry.value)
    return found


def names_read(value: Any) -> Iterator[str]:
    """The names in a written value's expressions."""
    for text in value if isinstance(value, list) else [value]:
        if isinstance(text, str) and templates.has_expression(text):
            yield from (n for part in templates.parts_of(text) for n in getattr(part, "names", ()))


def is_setting(key: str, layer: Layer) -> bool:
    """Whether `--set` with this key means one of the layer's evaluations, and no parameter."""
    section, _, rest = key.partition(".")
    defined = layer.options.get("evaluate")
    if section != "evaluate" or not isinstance(defined, dict):
        return False
    if rest and (name := rest.partition(".")[0]) not in defined:
        raise Place(key, "--set").error(
            f"there is no evaluation {name}", f"Choose from: {', '.join(defined)}."
        )
    return True
