"""Evaluations: jobs that score a finished trial's checkpoint. Stored, so fields are only added."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

OWN_SECTIONS = ("resources.", "env.", "backend.")  # an evaluation has these keys itself


class Evaluation(Struct, frozen=True, omit_defaults=True):
    """One entry of a preset's `evaluate`. Its command and resources are in the recipe's text."""

    name: str
    definition: str  # a hash of what shapes its result; when that changes, it runs again
    checkpoint: Literal["best", "last", "all"] = "best"
    top: int | None = None
    by: str | None = None  # the training metric behind "best" and `top`, if not the sweep's
    goal: Literal["min", "max"] | None = None


class Parent(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What one evaluation job evaluates. The job itself is a `Trial` that holds this."""

    trial: str  # its id
    attempt: int  # the one that succeeded
    evaluation: str  # its name in the preset
    definition: str
    checkpoint: str  # as the job sees it; the trial's folder if it has no checkpoint
    step: int | None = None  # of the checkpoint, where its name tells
    # Where we cannot see the trial's folder: its job, and the steps to look for, the best first.
    job_id: str = ""
    preferred_steps: tuple[int, ...] = ()


def takes_changes(changes: Iterable[str]) -> bool:
    """Whether an evaluation can be run again with these `K=V` changes."""
    return all(change.lstrip().startswith(OWN_SECTIONS) for change in changes)
