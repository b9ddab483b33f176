"""What a form would come to: first an instant glance, then the tally that needs every trial."""

from __future__ import annotations

from msgspec import Struct, structs

from ftsweep.errors import Problem
from ftsweep.form.form import Form
from ftsweep.service.preview import Preview, preview
from ftsweep.sweep.trial import Trial
from ftsweep.workspace import Workspace

_HEAD = 60


class Glance(Struct, frozen=True):
    preview: Preview
    head: list[Trial]


class Tally(Struct, frozen=True):
    count: int
    known: int  # of them, those that the sweep has already
    gpu_hours: float | None  # of those that would be sent; None: no bound
    warnings: list[Problem]
    later: int  # trials that a search will choose, besides `count`

    def without(self, trials: list[Trial]) -> Tally:
        """With the cost of these new trials taken off."""
        spared = sum(trial.resources.gpu_hours for trial in trials)
        hours = self.gpu_hours and max(0, round(self.gpu_hours - spared, 6))
        return structs.replace(self, gpu_hours=hours)


def glance(ws: Workspace, form: Form) -> Glance:
    """Raises InputError."""
    made = preview(ws, *form.result())
    head = made.grid.head(_HEAD)
    if head:
        made.is_edited(head[0])  # the first call takes long, and a screen would make it
    return Glance(made, head)


def tally(made: Preview) -> Tally:
    """Raises InputError if some trial cannot be made."""
    grid = made.grid
    known, hours = 0, made.gpu_hours()
    if made.known:
        old = [trial.resources for trial in grid if not made.is_new(trial)]
        known = len(old)
        if known == grid.count and not made.later:
            hours = 0
        elif hours:
            hours = max(0, hours - sum(wanted.gpu_hours for wanted in old))
    return Tally(grid.count, known, hours, made.warnings(), made.later)
