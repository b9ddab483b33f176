"""The API's arguments, as the texts that a command would be given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ftsweep.api.values import Trial
from ftsweep.errors import InputError, Problem
from ftsweep.language.values import set_text, write_values

Changes = Mapping[str, Any] | Iterable[str]


def set_texts(changes: Changes) -> tuple[str, ...]:
    """The changes as `K=V` texts."""
    if isinstance(changes, Mapping):
        return tuple(set_text(key, value) for key, value in changes.items())
    return (changes,) if isinstance(changes, str) else tuple(changes)


def choices_text(key: str, values: Any) -> str:
    """One value, or a list of them, as a `K=a,b` text."""
    listed = list(values) if isinstance(values, list | tuple | range) else [values]
    return f"{key}={write_values(listed)}"


def trial_names(trials: Sequence[str | Trial]) -> tuple[str, ...]:
    if not all(isinstance(trial, str | Trial) for trial in trials):
        remedy = "Pass each name or Trial as an argument of its own, as in cancel(*trials)."
        raise InputError(Problem("this is not a trial", remedy))
    return tuple(trial if isinstance(trial, str) else trial.id for trial in trials)
