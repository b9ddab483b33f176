"""Checking a preview's arguments with the script's own parser."""

from __future__ import annotations

from collections.abc import Iterable

from ftsweep.script.cache import DescriptionCache
from ftsweep.script.check import Checked, Probing, check_trials, recall_check
from ftsweep.service.preview import Preview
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
