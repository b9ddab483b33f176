"""Likely mistakes in a run that is meant to outlast its job."""

from __future__ import annotations

from collections.abc import Iterator

from ftsweep.errors import Problem
from ftsweep.expansion.grid import Grid
from ftsweep.sweep.states import CAUSES

# After these, a retry is meant to carry on. After a crash, starting again may be what is wanted.
_INTERRUPTIONS = ("timeout", "stalled", "preempted", "node_failure")


def cannot_resume(grid: Grid) -> Iterator[Problem]:
    """A rule that retries an interrupted job, which would then begin at step 0."""
    causes = [
        CAUSES[cause]
        for rule in grid.recipe.policy.retry
        if rule.resume
        for cause in rule.causes
        if cause in _INTERRUPTIONS
    ]
    if not causes or grid.head(1)[0].resume or not grid.traits.shares_files:
        return
    yield Problem(
        f"a retry after “{causes[0]}” would start again at step 0",
        "Set run.resume to the trainer's flag, or run.auto_resume: true if it finds its"
        " checkpoint by itself.",
        field="policy.retry",
        file=grid.recipe.source,
        code="cannot-resume",
    )
