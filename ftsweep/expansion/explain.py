"""Where a trial's values came from, and what they come to."""

from __future__ import annotations

import math
from typing import Any

from msgspec import Struct

from ftsweep.conventions import parameters
from ftsweep.expansion.building.trial_builder import TrialBuilder
from ftsweep.expansion.cells import Positions
from ftsweep.language import keys
from ftsweep.language.syntax.scalars import is_number
from ftsweep.language.values import spell
from ftsweep.sweep.trial import Trial


class Explanation(Struct, frozen=True):
    """What the review and `--explain` show of one trial, beyond the trial itself."""

    origins: dict[str, str]  # by key: "fixed", "grid", "variant size=small", "rule 2", "--set"
    config_diff: str = ""  # a unified diff of the base config and the trial's
    effective_batch: int | None = None
    typed: dict[str, str] = {}  # the parameters that are numbers, as the preset spells them


def explain(builder: TrialBuilder, positions: Positions, trial: Trial) -> Explanation:
    key_values, origins = builder.key_values, {}
    for key in key_values.keys:
        found = key_values.definition(key, positions)
        if not found or found.origin.kind == "default":
            continue
        origin = found.origin.text
        if found.place.file not in ("", "--set", key_values.recipe.source):
            origin += f" in {found.place.file}"
        if found.template and found.template.names and not key.startswith("run."):
            origin += f", from {spell(found.value)}"
        origins[keys.short(key)] = origin + (", removed" if found.value is None else "")
    style = builder.parts.style.at(positions)
    values = {style.flag(name).name: value for name, value in trial.params.items()}
    diff = ""
    if style.config:
        import difflib

        base, patched = style.config.patched({}), trial.config or ""
        lines = (base.splitlines(), patched.splitlines())
        diff = "\n".join(
            difflib.unified_diff(*lines, style.config.path, trial.name, n=1, lineterm="")
        )
        values = dict(keys.flatten(style.config.data)) | values
    for name, value in parameters.flag_values(trial.argv).items():
        values[parameters.plain_name(name)] = value
    params = {name: cell.at(positions) for name, cell in key_values.section("params").items()}
    typed = {name: spell(value) for name, value in params.items() if is_number(value)}
    return Explanation(
        origins=origins,
        config_diff=diff,
        effective_batch=_effective_batch(values, trial),
        typed=typed,
    )


def _effective_batch(values: dict[str, Any], trial: Trial) -> int | None:
    """The batch of one process, times accumulation, times the data-parallel processes."""
    batch = parameters.training_value(values, parameters.MICRO_BATCH)
    steps = parameters.training_value(values, parameters.ACCUMULATION, default=1)
    per_node = parameters.training_value(values, ("nproc_per_node",))
    if not is_number(per_node):
        per_node = trial.resources.gpus or 1
    shards = [
        parameters.training_value(values, (f"{kind}_parallel_degree",), default=1)
        for kind in ("tensor", "pipeline", "context")
    ]
    if not all(is_number(number) and 0 < number < 2**53 for number in (batch, steps, *shards)):
        return None
    replicas = max(per_node * trial.resources.nodes // math.prod(shards), 1)
    return int(batch * steps * replicas)
