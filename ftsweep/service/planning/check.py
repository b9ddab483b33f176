"""Checking a preview's arguments with the script's own parser."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ftsweep.errors import InputError, Problem
from ftsweep.script.cache import DescriptionCache
from ftsweep.script.check import Checked, Probing, check_trials, recall_check
from ftsweep.service.planning.preview import Preview
from ftsweep.sweep.trial import Trial
from ftsweep.workspace import Workspace


def check(
    ws: Workspace, preview: Preview, probing: Probing, trials: Iterable[Trial] | None = None
) -> Checked:
    """Run the script as far as its parser, and ask that about these trials, or all."""
    trials = preview.grid if trials is None else trials
    return check_trials(preview.grid, trials, DescriptionCache(ws.home), probing)


def recall(ws: Workspace, preview: Preview) -> Checked | None:
    """Check against what the parser said last time, if the script is unchanged. Runs nothing."""
    return recall_check(preview.grid, DescriptionCache(ws.home))


def check_before_submitting(
    ws: Workspace, preview: Preview, trials: Sequence[Trial], wanted: bool | None, probing: Probing
) -> tuple[Checked | None, tuple[Problem, ...]]:
    """The check, if it is `wanted` or else set in `run.check`, and what to caution the user about.

    Raises InputError with all that the parser refuses. Where nobody has said whether to check, what
    a cached description objects to is a caution.
    """
    if not trials or wanted is False:
        return None, ()
    if not (wanted or preview.recipe.check):
        recalled = recall(ws, preview)
        return None, recalled.refusals if recalled else ()
    checked = check(ws, preview, probing, trials)
    if checked.refusals:
        raise InputError(*checked.refusals)
    return checked, (*checked.warnings, *checked.unchecked)
