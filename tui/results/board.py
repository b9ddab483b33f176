"""Everything on the Results screen that takes files or a pass over all rows, for a thread to do."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ftsweep.conventions.metrics import TRAINING_LOSSES
from ftsweep.errors import InputError
from ftsweep.results import ranking
from ftsweep.results.comparison import Analysis, swept_keys
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.results.timeline import account
from ftsweep.service.export import places
from ftsweep.tui.results import comparisons
from ftsweep.tui.results.pane import Lines
from ftsweep.tui.results.plot import LETTERS, PlotOptions, TrialCurves, overlay

if TYPE_CHECKING:
    from ftsweep.engine.open_sweep import OpenSweep

VIEWS = ("curves", "heat map", "effects", "difference", "timeline")
_LEADERS = 4  # whose curves are drawn when nothing is marked
_TWO_PLOTS = 150  # columns


class Order(NamedTuple):
    """What the user chose for the table. None leaves it to the sweep."""

    name: str | None = None
    best: bool = False
    goal: ranking.Goal | None = None
    filter: str = ""


class Focus(NamedTuple):
    """What the user chose for the lower half."""

    view: str
    options: PlotOptions
    cursor: str | None
    marks: frozenset[str]
    plotted: str | None = None
    across: str | None = None
    down: str | None = None


@dataclass(frozen=True)
class Board:
    status: SweepStatus
    order: Order
    by: ranking.Ranking
    ranked: list[TrialStatus]
    rows: list[TrialStatus]  # those that pass the filter
    places: dict[str, int | None]
    names: list[str]
    keys: list[str]
    refusal: str

    @cached_property
    def analysis(self) -> Analysis:
        shown = {row.trial.id for row in self.rows}  # in the preset's order, so levels stay put
        return Analysis([row for row in self.status.rows if row.trial.id in shown], self.by)

    def row(self, trial_id: str | None) -> TrialStatus | None:
        return next((row for row in self.ranked if row.trial.id == trial_id), None)

    def axes(self, focus: Focus) -> tuple[str, str] | None:
        """The heat map's keys: those chosen, or else the first that vary."""
        keys = self.analysis.keys
        down = focus.down if focus.down in keys else None
        spare = [key for key in keys if key not in (focus.across, down)]
        if len(keys) < 2:
            return None
        across = focus.across if focus.across and focus.across in keys else spare.pop(0)
        return across, down if down and down != across else spare[0]


def arrange(status: SweepStatus, order: Order, before: Board | None) -> Board:
    by = ranking.ranking(status, order.name, order.best, order.goal)
    rows = ranked = by.sort(status.rows)
    refusal = ""
    if order.filter.strip():
        from ftsweep.results.filter import row_filter

        try:
            rows = list(filter(row_filter(order.filter, status.rows), ranked))
        except InputError as error:  # keep the same trials while an expression is half typed
            refusal = error.problems[0].message
            shown = {row.trial.id for row in (before.rows if before else ranked)}
            rows = [row for row in ranked if row.trial.id in shown]
    numbered = dict(zip((row.trial.id for row in ranked), places(ranked, by), strict=True))
    names, keys = ranking.metric_names(status), swept_keys(status.rows)
    return Board(status, order, by, ranked, rows, numbered, names, keys, refusal)


def lay_out(sweep: OpenSweep, board: Board, focus: Focus) -> Lines:
    width, cursor = focus.options.width, board.row(focus.cursor)
    marked = [row for row in board.status.rows if row.trial.id in focus.marks]
    if cursor is None:
        return []
    if focus.view == "curves":
        return _curves(sweep, board, focus, marked or [*board.rows[:_LEADERS], cursor])
    if focus.view == "heat map":
        if axes := board.axes(focus):
            return comparisons.heat_map(board.analysis, *axes, board.by, width, focus.options.ascii)
        return comparisons.note("A heat map needs two parameters that vary.", width)
    if focus.view == "effects":
        lines = comparisons.effects(board.analysis, board.by, width)
        return lines or comparisons.note("No parameter varies among these trials.", width)
    if focus.view == "difference":
        pair = list({row.trial.id: row for row in _pair(board, marked, cursor)}.values())[:2]
        if len(pair) < 2:
            return comparisons.note("A difference needs two trials.", width)
        return comparisons.two_trials(pair[0], pair[1], board.names, board.by, width)
    return comparisons.timeline(
        [account(sweep.metric_cache, cursor, a) for a in cursor.attempts], width
    )


def _pair(board: Board, marked: list[TrialStatus], cursor: TrialStatus) -> list[TrialStatus]:
    """Two marked trials; or the marked one, or else the best, against the cursor's."""
    return [*(marked or board.rows[:1]), cursor, *board.rows[:2]]


def _curves(sweep: OpenSweep, board: Board, focus: Focus, rows: list[TrialStatus]) -> Lines:
    rows = list({row.trial.id: row for row in rows}.values())
    room = min(len(LETTERS), focus.options.height - 2)
    best = {row.trial.id for row in board.by.sort(rows)[: max(1, room)]}
    trials = [
        TrialCurves(
            row.trial.name, sweep.metric_cache.curves(row.trial, row.attempts), row.summary.diverged
        )
        for row in rows
        if row.trial.id in best
    ]
    loss = next((name for name in TRAINING_LOSSES if name in board.names), None)
    wanted = list(dict.fromkeys(filter(None, (focus.plotted, board.by.name, loss))))
    # A metric that was evaluated only once makes no curve.
    names = [
        name
        for name in wanted
        if name == focus.plotted or any(len(t.curves.get(name, ())) > 1 for t in trials)
    ] or [name for name in wanted if any(name in t.curves for t in trials)]
    lines = overlay(
        trials, names[: 1 + (focus.options.width >= _TWO_PLOTS)] or wanted[:1], focus.options
    )
    if (more := len(rows) - len(trials)) and lines:
        lines[0].append((f" {more:,} not drawn", "muted"))
    return lines
