"""What applies while the command, model, dataset or GPUs field is empty, and its source."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ftsweep import debug
from ftsweep.conventions import parameters
from ftsweep.errors import InputError
from ftsweep.expansion.building.config_patch import BaseConfig
from ftsweep.sweep.recipe import Recipe
from ftsweep.sweep.trial import Trial

# With the names that Tune Studio's payload and axolotl's config use.
_NAMES = {
    "model": (*parameters.MODEL, "baseModel"),
    "dataset": (*parameters.DATASET, "datasets.0.path"),
}
_COMMAND_KEYS = ("command", "arguments")  # of a Beaker task
_GPU_COUNT = "tasks.0.resources.gpuCount"


class Implied(NamedTuple):
    value: str
    source: str  # such as "the command", or "the base spec"


def implied(recipe: Recipe, trials: Sequence[Trial]) -> dict[str, Implied]:
    """By field id, judging by these trials. Only well-known names are looked for."""
    found: dict[str, Implied] = {}
    if not trials:
        return found
    base = "the base config" if trials[0].config else "the base spec"
    in_base = _base_values(recipe)
    if words := [str(value) for key, value in in_base.items() if _is_command_word(key)]:
        found["run.command"] = Implied(shlex.join(words), base)
        in_base |= parameters.flag_values(words)
    in_command = parameters.flag_values(trials[0].argv)
    for id, names in _NAMES.items():
        based, flagged = (parameters.training_value(v, names) for v in (in_base, in_command))
        if given := _from_parameters(trials, names):
            found[id] = given
        elif isinstance(flagged, str) and flagged != based:
            found[id] = Implied(flagged, "the command")
        elif isinstance(based, str):
            found[id] = Implied(based, base)
    if gpus := _gpus(trials, in_base.get(_GPU_COUNT)):
        found["resources.gpus"] = gpus
    return found


def _gpus(trials: Sequence[Trial], in_spec: object) -> Implied | None:
    counts = list(dict.fromkeys(str(trial.resources.gpus) for trial in trials))
    source = "the base spec" if counts == [str(in_spec)] else "variants or rules"
    return None if counts == ["0"] else Implied(", ".join(counts), source)


def _base_values(recipe: Recipe) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for path, text in recipe.files.items():
        with debug.ignoring(InputError):  # the preview reports a file that cannot be read
            values.update(_leaves(BaseConfig(path, text).data))
    return values


def _from_parameters(trials: Sequence[Trial], names: Sequence[str]) -> Implied | None:
    for name in names:
        given = (trial.params.get(name) for trial in trials)
        if values := dict.fromkeys(str(value) for value in given if value is not None):
            return Implied(", ".join(values), "variants or rules" if name == names[0] else name)
    return None


def _is_command_word(key: str) -> bool:
    return key.rpartition(".")[0] in (f"tasks.0.{name}" for name in _COMMAND_KEYS)


def _leaves(node: Any, path: str = "", depth: int = 6) -> Iterator[tuple[str, Any]]:
    """Each plain value by its dotted path, in which a list's items are numbered."""
    if not isinstance(node, dict | list):
        yield path, node
    elif depth:
        for key, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _leaves(item, f"{path}.{key}" if path else str(key), depth - 1)
