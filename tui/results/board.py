"""Everything on the Results screen that takes files or a pass over all rows, for a thread to do."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ftsweep.conventions.metrics import TRAINING_LOSSES
from ftsweep.errors import InputError
from ftsweep.results import ranking
from ftsweep.results.comparison import Analysis, swept_keys
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.service.export import places
from ftsweep.service.selection import Query, matching
from ftsweep.service.session import Session
from ftsweep.tui.results import comparisons
from ftsweep.tui.results.pane import Lines
from ftsweep.tui.results.plot import LETTERS, PlotOptions, TrialCurves, overlay

VIEWS = ("curves", "heat map", "effects", "difference", "timeline")
_LEADERS = 4  # whose curves are drawn when nothing is marked
_TWO_PLOTS = 150  # columns


class TableChoices(NamedTuple):
    """What the user chose for the table. None leaves it to the sweep."""

    name: str | None = None  # the metric to rank by
    best: bool = False  # rank by its best value, not its last
    goal: ranking.Goal | None = None
    filter: str = ""


class PaneChoices(NamedTuple):
    """What the user chose for the lower half."""

    view: str
    options: PlotOptions
    cursor: str | None
    marks: frozenset[str]
    plotted: str | None = None  # the metric of the curves
    across: str | None = None  # the key of the heat map's columns
    down: str | None = None  # and of its rows


@dataclass(frozen=True)
class Board:
    """A sweep's trials, ranked and filtered as the user chose."""

    status: SweepStatus
    order: TableChoices
    by: ranking.Ranking
    ranked: list[TrialStatus]
    rows: list[TrialStatus]  # those that pass the filter
    places: dict[str, int | None]  # by trial id
    names: list[str]  # of the metrics
    keys: list[str]  # the parameters that vary
    refusal: str  # what is wrong with the filter

    @cached_property
    def analysis(self) -> Analysis:
        shown = {row.trial.id for row in self.rows}  # in the preset's order, so levels stay put
        return Analysis([row for row in self.status.rows if row.trial.id in shown], self.by)

    def row(self, trial_id: str | None) -> TrialStatus | None:
        return next((row for row in self.ranked if row.trial.id == trial_id), None)

    def axes(self, pane: PaneChoices) -> tuple[str, str] | None:
        """The heat map's keys: those chosen, or else the first that vary."""
        keys = self.analysis.keys
        down = pane.down if pane.down in keys else None
        spare = [key for key in keys if key not in (pane.across, down)]
        if len(keys) < 2:
            return None
        across = pane.across if pane.across and pane.across in keys else spare.pop(0)
        return across, down if down and down != across else spare[0]


def arrange(status: SweepStatus, order: TableChoices, before: Board | None) -> Board:
    """Rank and filter. While the filter is wrong, the trials of `before` stay in view."""
    by = ranking.ranking(status, order.name, order.best, order.goal)
    rows = ranked = by.sort(status.rows)
    refusal = ""
    if order.filter.strip():
        try:
            shown = matching(status, Query(text=order.filter))
        except InputError as error:
            refusal = error.problems[0].message
            shown = tuple(before.rows if before else ranked)
        ids = {row.trial.id for row in shown}
        rows = [row for row in ranked if row.trial.id in ids]
    numbered = dict(zip((row.trial.id for row in ranked), places(ranked, by), strict=True))
    names, keys = ranking.metric_names(status), swept_keys(status.rows)
    return Board(
        status=status,
        order=order,
        by=by,
        ranked=ranked,
        rows=rows,
        places=numbered,
        names=names,
        keys=keys,
        refusal=refusal,
    )


def lay_out(session: Session, board: Board, pane: PaneChoices) -> Lines:
    """The lines of the chosen view."""
    width, cursor = pane.options.width, board.row(pane.cursor)
    marked = [row for row in board.status.rows if row.trial.id in pane.marks]
    if cursor is None:
        return []
    if pane.view == "curves":
        return _curves(session, board, pane, marked or [*board.rows[:_LEADERS], cursor])
    if pane.view == "heat map":
        if axes := board.axes(pane):
            return comparisons.heat_map(board.analysis, *axes, board.by, width, pane.options.ascii)
        return comparisons.note("A heat map needs two parameters that vary.", width)
    if pane.view == "effects":
        lines = comparisons.effects(board.analysis, board.by, width)
        return lines or comparisons.note("No parameter varies among these trials.", width)
    if pane.view == "difference":
        pair = list({row.trial.id: row for row in _candidates(board, marked, cursor)}.values())[:2]
        if len(pair) < 2:
            return comparisons.note("A difference needs two trials.", width)
        return comparisons.two_trials(pair[0], pair[1], board.names, board.by, width)
    return comparisons.timeline(session.timeline(cursor), width)


def _candidates(board: Board, marked: list[TrialStatus], cursor: TrialStatus) -> list[TrialStatus]:
    """The trials to compare, in order of preference: marked or best, the cursor's, the top."""
    return [*(marked or board.rows[:1]), cursor, *board.rows[:2]]


def _curves(session: Session, board: Board, pane: PaneChoices, rows: list[TrialStatus]) -> Lines:
    rows = list({row.trial.id: row for row in rows}.values())
    room = min(len(LETTERS), pane.options.height - 2)
    best = {row.trial.id for row in board.by.sort(rows)[: max(1, room)]}
    trials = [
        TrialCurves(row.trial.name, session.curves(row), row.summary.diverged)
        for row in rows
        if row.trial.id in best
    ]
    loss = next((name for name in TRAINING_LOSSES if name in board.names), None)
    wanted = list(dict.fromkeys(filter(None, (pane.plotted, board.by.name, loss))))
    # A metric that was evaluated only once makes no curve.
    names = [
        name
        for name in wanted
        if name == pane.plotted or any(len(trial.curves.get(name, ())) > 1 for trial in trials)
    ]
    if not names:
        names = [name for name in wanted if any(name in trial.curves for trial in trials)]
    plots = 2 if pane.options.width >= _TWO_PLOTS else 1
    lines = overlay(trials, names[:plots] or wanted[:1], pane.options)
    if (more := len(rows) - len(trials)) and lines:
        lines[0].append((f" {more:,} not drawn", "muted"))
    return lines
