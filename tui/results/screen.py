"""The Results screen: the ranking, above curves and comparisons."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding

from ftsweep.errors import FtsweepError
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.service.session import Session
from ftsweep.tui.keys import key_for
from ftsweep.tui.results.board import VIEWS, Board, PaneChoices, TableChoices, arrange, lay_out
from ftsweep.tui.results.columns import ranking_columns
from ftsweep.tui.results.export_dialog import offer_export
from ftsweep.tui.results.pane import SCROLL_BINDINGS, Lines, Pane, Staleness
from ftsweep.tui.results.plot import PlotOptions
from ftsweep.tui.screen import SweepScreen
from ftsweep.tui.widgets.canvas import Line, Rule, Span, fit
from ftsweep.tui.widgets.dialogs import Choose, ShowText
from ftsweep.tui.widgets.filter import FilterBar
from ftsweep.tui.widgets.table import VirtualTable

_VIEW_OF_ACTION = {"log_scale": "curves", "plot": "curves", "axis": "heat map"}


class ResultsScreen(SweepScreen):
    """Ranks a sweep's trials, above one of several views that compare them."""

    DEFAULT_CSS = """
    ResultsScreen > VirtualTable { height: 3; min-height: 3; max-height: 34%; }
    ResultsScreen.-zoomed > VirtualTable { max-height: 3; }
    """
    AUTO_FOCUS = "VirtualTable"
    ABOUT = (
        "Curves are those of the marked trials, or else of the best four and the cursor's. The "
        "difference is between two marked trials, or else the marked or best one and the cursor's. "
        "Failed and diverged trials get no place, and count in no mean."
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
        Binding("m", "metric", "Metric", tooltip="Rank by another metric", id="results.metric"),
        Binding("b", "best", "Best/last", tooltip="By the best or last value", id="results.best"),
        Binding("l", "log_scale", "Log", tooltip="Log scale", id="results.log_scale"),
        Binding("x", "axis('across')", "Across", tooltip="Heat map columns", id="results.across"),
        Binding("y", "axis('down')", "Down", tooltip="Heat map rows", id="results.down"),
        Binding(
            "e", "export", "Export", tooltip="Write CSV, JSON or Markdown", id="results.export"
        ),
        Binding("c", "plot", "Plot", tooltip="Plot another metric", id="results.plot"),
        Binding("enter", "checkpoint", "Checkpoint", tooltip="Copy its path", id="results.path"),
        Binding("slash", "filter", "Filter", id="list.filter"),
        Binding("z", "zoom", "Zoom", tooltip="Enlarge the lower half", id="results.zoom"),
        Binding("i", "invert", "Invert", tooltip="Swap lower and higher", id="results.invert"),
        Binding("a", "mark_all", "All", tooltip="Mark all shown, or none", id="results.mark_all"),
        *SCROLL_BINDINGS,
    ]

    def __init__(self, session: Session, marked: Collection[str] = ()) -> None:
        super().__init__(session, "Results")
        self.table: VirtualTable[TrialStatus] = VirtualTable(
            key=lambda r: r.trial.id, empty="Opening…"
        )
        self.table.marks = set(marked)
        self.pane = Pane()
        self._tabs, self._path, self._staleness = Rule(), Line(), Staleness()
        self._filter = FilterBar("Text, or an expression such as lora_r == 8")
        self._status: SweepStatus | None = None
        self._order = TableChoices()
        self._chosen = PaneChoices(VIEWS[0], PlotOptions(0, 0), cursor=None, marks=frozenset())
        self._board: Board | None = None
        self._drawn: PaneChoices | None = None
        self._working = False

    def body(self) -> ComposeResult:
        yield from (self._staleness, self.table, self._filter, self._path, self._tabs, self.pane)

    def show_status(self, status: SweepStatus) -> None:
        self._staleness.follow(status)
        if not self._status or self._status.rows != status.rows:
            self._status = status
            self._update()

    def _update(self) -> None:
        """Bring the screen up to date, one thread at a time however fast keys come."""
        status, board, order = self._status, self._board, self._order
        if self._working or not status:
            return
        size, row = self.pane.size, self.table.current
        choices = self._chosen._replace(
            options=PlotOptions(
                size.width, size.height, log=self._chosen.options.log, ascii=self.shell.ascii
            ),
            cursor=row.trial.id if row else None,
            marks=frozenset(self.table.marks),
        )
        if not board or board.status is not status or board.order != order:
            self._start(partial(arrange, status, order, board), self._arranged)
        elif choices != self._drawn and size.width:
            self._drawn = choices

            def work() -> tuple[Lines, str | None]:
                path = self.session.best_checkpoint(row, board.by) if row else None
                return lay_out(self.session, board, choices), path

            self._start(work, self._laid_out)

    def _start(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        def finished(result: Any) -> None:
            self._working = False
            if isinstance(result, FtsweepError):
                self.notify(str(result), severity="error")
            else:
                then(result)
                self._update()

        self._working = True
        self.call(work, finished, finished)

    def _arranged(self, board: Board) -> None:
        before, self._board, self._drawn, table = self._board, board, None, self.table
        by, total = board.by, len(board.ranked)
        if not before or (before.by, before.names, before.keys) != (by, board.names, board.keys):
            table.set_columns(ranking_columns(board, self._place))
        table.styles.height = total + 1
        table.empty = "No trial matches." if total else "No trials."
        # A cursor on the leader stays on whichever trial leads.
        table.set_rows(board.rows, follow=table.cursor > 0)
        self._filter.remark(
            board.refusal or f"{len(board.rows):,} of {total:,}", bool(board.refusal)
        )
        better = "lower" if by.goal == "min" else "higher"
        self.sub_title = f"{'best' if by.best else 'last'} {by.name}, {better} is better"

    def _place(self, row: TrialStatus) -> int | None:
        return self._board.places.get(row.trial.id) if self._board else None

    def _laid_out(self, result: tuple[Lines, str | None]) -> None:
        lines, path = result
        self.pane.show(lines)
        shown = fit(path or "none", max(10, self.size.width - 19), middle=True)
        self._path.show([("  best checkpoint ", "muted"), (shown, "" if path else "muted")])
        tabs: list[Span] = [("─", "rule")]
        for n, view in enumerate(VIEWS, 1):
            here = self._drawn and view == self._drawn.view
            label = f"{key_for(self, f'results.view_{n}')} {view}"
            tabs += [(f"[{label}]", "key") if here else (f" {label} ", "muted"), ("─", "rule")]
        self._tabs.show(tabs)

    def on_pane_resized(self) -> None:
        self._update()

    def on_virtual_table_highlighted(self) -> None:
        self._update()

    def on_filter_bar_changed(self) -> None:
        self._change_table(filter=self._filter.text)

    def _change_table(self, **changes: Any) -> None:
        self._order = self._order._replace(**changes)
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
        self.toggle_class("-zoomed")

    def action_mark(self) -> None:
        self.table.toggle_mark()
        self._update()

    def action_mark_all(self) -> None:
        self.table.toggle_all()
        self._update()

    def action_metric(self) -> None:
        if board := self._board:
            self._choose(
                "Rank by",
                board.names,
                board.by.name,
                lambda n: self._change_table(name=n, goal=None),
            )

    def action_best(self) -> None:
        self._change_table(best=not self._order.best)

    def action_invert(self) -> None:
        if board := self._board:
            self._change_table(
                goal="max" if (self._order.goal or board.by.goal) == "min" else "min"
            )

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
            self.call(partial(self.session.best_checkpoint, row, board.by), show, group="path")

    def action_export(self) -> None:
        if board := self._board:
            offer_export(self, self.session, board)
