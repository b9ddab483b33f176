"""Keeps one copy of what a sweep's trials have in common, to save a large sweep's memory."""

from __future__ import annotations

from sys import intern

from msgspec import json
from msgspec.structs import replace

from ftsweep.sweep.trial import Trial

_previous: tuple[bytes, Trial] | None = None  # trials come in order, and neighbours are alike


def shared(trial: Trial) -> Trial:
    """An equal trial, which has the very objects of the one before wherever they are the same."""
    global _previous
    # Compared as JSON, since 1, 1.0 and True are equal in Python.
    common = json.encode(
        (trial.settings, trial.labels, trial.env, trial.resources, trial.unset, trial.warning)
    )
    previous = _previous
    if previous is None or previous[0] != common:
        previous = _previous = common, trial
    alike = previous[1]
    return replace(
        trial,
        dir=intern(trial.dir),
        workdir=intern(trial.workdir),
        kind=intern(trial.kind),
        settings=alike.settings,
        labels=alike.labels,
        varying={key: intern(text) for key, text in trial.varying.items()},
        resources=alike.resources,
        argv=tuple(map(intern, trial.argv)),
        env=alike.env,
        unset=alike.unset,
        setup=intern(trial.setup),
        warning=alike.warning,
    )
