"""Adding an evaluation to a sweep that has been submitted, with no preset file at hand."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.errors import InputError, Problem
from ftsweep.expansion.resolve import Choices, preset_of
from ftsweep.language.preset import Preset
from ftsweep.service.planning.preview import Preview
from ftsweep.workspace import Workspace


class Addition(Struct, frozen=True):
    """What to submit for an evaluation: a preview, less the trials that it would add."""

    preview: Preview
    leave_out: frozenset[str]


def preview_addition(sweep: OpenSweep, command: str, settings: Sequence[str]) -> Addition:
    """The sweep's newest preset with one more evaluation, or another under an old name.

    `settings` are K=V texts with an evaluation's keys, or `name`, or `metric` for the one of its
    scores that is to rank the sweep. Raises InputError.
    """
    if not command.strip():
        raise InputError(Problem("there is no command", "Type one."))
    sweep.refresh()
    data = dict(preset_of(sweep.recipe).data)
    evaluations = data.get("evaluate") or {}
    given = {key.strip(): value for key, _, value in (text.partition("=") for text in settings)}
    unused = (name for n in itertools.count(1) if (name := f"eval{n}") not in evaluations)
    name, metric = given.pop("name", "") or next(unused), given.pop("metric", "")
    data["evaluate"] = {**evaluations, name: {"command": command}}
    if metric:
        ranked_by = f"{name}/{metric.removeprefix(f'{name}/')}"
        data["metric"] = {**data.get("metric", {}), "name": ranked_by, "goal": None}
    ws = Workspace(sweep.ws.home, sweep.ws.config_path, Path(sweep.opened.workdir))
    sets = tuple(f"evaluate.{name}.{key}={value}" for key, value in given.items())
    try:
        preview = Preview(ws, Preset(data), Choices(name=sweep.name, sets=sets))
        preview.warnings()  # raises for an evaluation that cannot be built
    except InputError as error:  # the user wrote neither a file nor a `--set`
        raise InputError(*(Problem(p.message, p.remedy, p.field) for p in error.problems)) from None
    return Addition(preview, frozenset(t.id for t in preview.trials() if preview.is_new(t)))
