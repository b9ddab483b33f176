"""The Results screen: the ranking, above curves and comparisons."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding

from ftsweep.errors import FtsweepError
from ftsweep.results.status import SweepStatus
from ftsweep.service.reports.sweep_set import SweepSet
from ftsweep.service.session import Session
from ftsweep.tui.keys import key_for
from ftsweep.tui.results import actions
from ftsweep.tui.results.board import VIEWS, Board, PaneChoices, TableChoices, arrange, lay_out
from ftsweep.tui.results.columns import METRIC, RANKED
from ftsweep.tui.results.export_dialog import offer_export
from ftsweep.tui.results.pane import SCROLL_BINDINGS, Lines, Pane, Staleness
from ftsweep.tui.results.plot import PlotOptions
from ftsweep.tui.results.ranking_panel import RankingPanel
from ftsweep.tui.screen import SweepScreen
from ftsweep.tui.widgets.dialogs import Choose, ShowText
from ftsweep.tui.widgets.panel import Panel, tabs
from ftsweep.tui.widgets.table import VirtualTable
from ftsweep.wording.basis import describe_order

_VIEW_OF_ACTION = {"log_scale": "curves", "plot": "curves", "axis": "heat map"}


class ResultsScreen(SweepScreen):
    """Ranks the trials of one sweep or of several, above one of the views that compare them."""

    AUTO_FOCUS = "VirtualTable"
    ABOUT = (
        "Curves are those of the marked trials, or else of the best four and the cursor's. The "
        "difference is between two marked trials, or else the marked or best one and the cursor's. "
        "Failed and diverged trials get no place, and count in no mean. A repeat takes the marked "
        "trials, or else the cursor's."
    )
    BINDINGS = [
        Binding("tab", "next_view(1)", "View", tooltip="The next view", id="results.next_view"),
        Binding(
            "shift+tab", "next_view(-1)", "The view before", show=False, id="results.back_view"
        ),
        *(
            Binding(
                f"{n}", f"view('{view}')", view.capitalize(), show=False, id=f"results.view_{n}"
            )
            for n, view in enumerate(VIEWS, 1)
        ),
        Binding("space", "mark", "Mark", id="results.mark"),
        Binding("r", "repeat", "Repeat", tooltip="Repeat with other seeds", id="results.repeat"),
        Binding(
            "e",
            "export('short')",
            "Export",
            tooltip="Write a table, page or figure",
            id="results.export",
        ),
        Binding("m", "metric", "Metric", tooltip="Rank by another metric", id="results.metric"),
        Binding("s", "mean", "Means", tooltip="By the mean over seeds", id="results.mean"),
        Binding("n", "next_step", "Next", tooltip="Try the next value", id="results.next_step"),
        Binding("b", "best", "Best/last", tooltip="By the best or last value", id="results.best"),
        Binding("l", "log_scale", "Log", tooltip="Log scale", id="results.log_scale"),
        Binding("x", "axis('across')", "Across", tooltip="Heat map columns", id="results.across"),
        Binding("y", "axis('down')", "Down", tooltip="Heat map rows", id="results.down"),
        Binding("c", "plot", "Plot", tooltip="Plot another metric", id="results.plot"),
        Binding("enter", "checkpoint", "Checkpoint", tooltip="Copy its path", id="results.path"),
        Binding("slash", "filter", "Filter", id="list.filter"),
        Binding("z", "zoom", "Zoom", tooltip="Enlarge the lower half", id="results.zoom"),
        Binding("i", "invert", "Invert", tooltip="Swap lower and higher", id="results.invert"),
        Binding("a", "mark_all", "All", tooltip="Mark all shown, or none", id="results.mark_all"),
        Binding("N", "note", "Note", tooltip="Keep a note on the trial", id="results.note"),
        Binding("P", "prune", "Prune", tooltip="Delete spare checkpoints", id="results.prune"),
        Binding("w", "per", "Within", tooltip="Rank within each value of a key", id="results.per"),
        Binding("E", "export('all')", "Export every column", show=False, id="results.export_all"),
        Binding("Z", "replaced", "Show or hide replaced trials", show=False, id="results.replaced"),
        *SCROLL_BINDINGS,
    ]

    def __init__(
        self, session: Session, marked: Collection[str] = (), others: Sequence[Session] = ()
    ) -> None:
        super().__init__(session, "Results")
        self.sweeps = SweepSet([session, *others])
        if others:
            self.title = f"Results of {', '.join(self.sweeps.sessions)}"
        self._ranking, self.pane, self._staleness = RankingPanel(), Pane(), Staleness()
        self._views = Panel(self.pane)
        self.table = self._ranking.table
        self.table.marks = set(marked)
        self._read: dict[str, SweepStatus] = {}
        self._statuses: tuple[SweepStatus, ...] = ()  # once every sweep has been read
        self._order = TableChoices()
        self._chosen = PaneChoices(VIEWS[0], PlotOptions(0, 0), cursor=None, marks=frozenset())
        self._board: Board | None = None
        self._drawn: PaneChoices | None = None
        self._working = False
        self._offers: object = None  # what the footer was last drawn for
        self._let_keys_go: Callable[[], None] | None = None

    def body(self) -> ComposeResult:
        yield from (self._staleness, self._ranking, self._views)

    def on_mount(self) -> None:
        self._let_keys_go, refresher = self.shell.hold_keys(), self.shell.refresher
        _, *others = self.sweeps.sessions.values()
        if others:
            refresher.changed.subscribe(self, self.show_status)
        for session in others:
            refresher.follow(session)
            if status := refresher.status(session.name):
                self.show_status(status)

    def show_status(self, status: SweepStatus) -> None:
        if status.name not in self.sweeps.sessions:
            return
        before, self._read[status.name] = self._read.get(status.name), status
        self._staleness.follow(next((s for s in self._read.values() if s.unreachable), status))
        changed = not before or (before.rows, before.note) != (status.rows, status.note)
        if changed and len(self._read) == len(self.sweeps.sessions):
            self._statuses = tuple(self._read[name] for name in self.sweeps.sessions)
            self._update()

    def _update(self) -> None:
        """Bring the screen up to date, one thread at a time however fast keys come."""
        statuses, board, order = self._statuses, self._board, self._order
        if self._working or not statuses:
            return
        size, row = self.pane.size, self.table.current
        choices = self._chosen._replace(
            options=PlotOptions(
                size.width, size.height, log=self._chosen.options.log, ascii=self.shell.ascii
            ),
            cursor=row.key if row else None,
            marks=frozenset(self.table.marks),
        )
        if not board or board.statuses is not statuses or board.order != order:
            self._start(partial(arrange, self.sweeps, statuses, order, board), self._arranged)
        elif choices != self._drawn and size.width:
            self._drawn = choices
            keys = {"results.next_step": key_for(self, "results.next_step")}

            def work() -> tuple[Lines, str | None]:
                path = self.sweeps.best_checkpoint(row, board.standings) if row else None
                return lay_out(self.sweeps, board, choices, keys), path

            self._start(work, self._laid_out)

    def _start(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        def finished(result: Any) -> None:
            self._working = False
            if isinstance(result, FtsweepError):
                self.notify(str(result), severity="error")
            else:
                then(result)
                self._update()
            if self._let_keys_go:  # those typed while the screen opened, which need its rows
                self._let_keys_go()

        self._working = True
        self.call(work, finished, finished)

    def _arranged(self, board: Board) -> None:
        self._board, self._drawn = board, None
        self._ranking.show(board)
        self.sub_title = describe_order(board.by)
        offers = [self.check_action(name, ()) for name in ("next_step", "mean", "replaced")]
        if offers != self._offers:
            self._offers = offers
            self.refresh_bindings()

    def _laid_out(self, result: tuple[Lines, str | None]) -> None:
        lines, path = result
        self.pane.show(lines)
        self._ranking.show_checkpoint(path)
        labels = {v: f"{key_for(self, f'results.view_{n}')} {v}" for n, v in enumerate(VIEWS, 1)}
        here = self._drawn.view if self._drawn else ""
        spans, clicks = tabs(VIEWS, here, self.action_view, labels=labels)
        self._views.caption.show(spans, clicks=clicks)

    def on_resize(self) -> None:
        self._ranking.fit_to_screen()

    def on_pane_resized(self) -> None:
        self._update()

    def on_virtual_table_highlighted(self) -> None:
        self._update()

    def on_virtual_table_header_clicked(self, event: VirtualTable.HeaderClicked) -> None:
        if event.column == RANKED:
            self.action_invert()
        elif event.column.startswith(METRIC):
            self._change_table(metric=event.column.removeprefix(METRIC), goal=None)

    def on_filter_bar_changed(self) -> None:
        self._change_table(text=self._ranking.filter.text)

    def _change_table(self, **changes: Any) -> None:
        self._order = self._order._replace(by=replace(self._order.by, **changes))
        self._update()

    def _change_pane(self, **changes: Any) -> None:
        self._chosen = self._chosen._replace(**changes)
        self._update()

    def _choose(
        self, title: str, names: Sequence[str], now: str | None, then: Callable[[str], None]
    ) -> None:
        dialog = Choose(title, names, index=names.index(now) if now in names else 0)
        self.app.push_screen(dialog, lambda index: None if index is None else then(names[index]))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        board = self._board
        if action == "next_step":
            return bool(board and board.standings.edges)
        if action == "mean":
            return self._order.by.mean or bool(board and board.standings.has_repeats)
        if action == "replaced":
            return bool(board and board.replaced)
        return _VIEW_OF_ACTION.get(action, self._chosen.view) == self._chosen.view

    def action_view(self, view: str) -> None:
        self.pane.top = 0
        self._change_pane(view=view)
        self.refresh_bindings()

    def action_next_view(self, step: int) -> None:
        self.action_view(VIEWS[(VIEWS.index(self._chosen.view) + step) % len(VIEWS)])

    def action_scroll_pane(self, step: int) -> None:
        self.pane.page(step)

    def action_zoom(self) -> None:
        self._ranking.toggle_zoom()

    def action_mark(self) -> None:
        self.table.toggle_mark()
        self._update()

    def action_mark_all(self) -> None:
        self.table.toggle_all()
        self._update()

    def action_metric(self) -> None:
        if board := self._board:
            names = self.sweeps.rankable(board.standings.status)
            self._choose(
                "Rank by", names, board.by.name, lambda n: self._change_table(metric=n, goal=None)
            )

    def action_best(self) -> None:
        self._change_table(best=not self._order.by.best)

    def action_invert(self) -> None:
        if board := self._board:
            now = self._order.by.goal or board.by.goal
            self._change_table(goal="max" if now == "min" else "min")

    def action_mean(self) -> None:
        self._change_table(mean=not self._order.by.mean)

    def action_per(self) -> None:
        def chosen(key: str) -> None:
            self._change_table(per=None if key == usual else key)

        if board := self._board:
            usual = f"({board.standings.status.metric.per or 'all together'})"
            keys = [usual, *board.standings.keys]
            self._choose("Rank within each", keys, self._order.by.per, chosen)

    def action_replaced(self) -> None:
        self._order = self._order._replace(replaced=not self._order.replaced)
        self._update()

    def action_plot(self) -> None:
        if board := self._board:
            now = self._chosen.plotted
            self._choose("Plot", board.names, now, lambda name: self._change_pane(plotted=name))

    def action_log_scale(self) -> None:
        self._change_pane(options=self._chosen.options._replace(log=not self._chosen.options.log))

    def action_axis(self, axis: str) -> None:
        if not self._board or not (axes := self._board.axes(self._chosen)):
            return
        other = "down" if axis == "across" else "across"
        this, that = axes if axis == "across" else axes[::-1]

        def chosen(key: str) -> None:
            self._change_pane(**{axis: key, other: this if key == that else that})

        self._choose(axis.capitalize(), self._board.analysis.keys, this, chosen)

    def action_checkpoint(self) -> None:
        row, board = self.table.current, self._board

        def show(path: str | None) -> None:
            if path:
                self.app.push_screen(ShowText("Best checkpoint", path, copy=True))
            else:
                self.notify("This trial has no complete checkpoint.", severity="warning")

        if row and board:
            self.call(
                partial(self.sweeps.best_checkpoint, row, board.standings), show, group="path"
            )

    def action_export(self, columns: str) -> None:
        if board := self._board:
            offer_export(self, self.sweeps, board, columns)

    def action_repeat(self) -> None:
        if not (board := self._board) or not (rows := self.table.selected()):
            return
        if len({row.sweep for row in rows}) > 1:
            self.notify("Repeat the trials of one sweep at a time.", severity="warning")
            return
        alike = [each for row in rows for each in board.sets[row.key].rows]
        actions.offer_repeat(self, self.sweeps.session_of(rows[0]), rows, alike)

    def action_next_step(self) -> None:
        if self._board and (edges := self._board.standings.edges):
            actions.offer_next_step(self, edges, self.sweeps.session_of)

    def action_note(self) -> None:
        if row := self.table.current:
            actions.edit_note(self, self.sweeps.session_of(row), row)

    def action_prune(self) -> None:
        if row := self.table.current:
            actions.offer_prune(self, self.sweeps.session_of(row))
