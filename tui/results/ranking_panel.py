"""The upper half of the Results screen: the ranking, what it rests on, and what to do next."""

from __future__ import annotations

from functools import partial

from ftsweep.results.status import TrialStatus
from ftsweep.tui.keys import key_for
from ftsweep.tui.results.board import Board
from ftsweep.tui.results.columns import ranking_columns
from ftsweep.tui.widgets.canvas import Line, Span, fit
from ftsweep.tui.widgets.filter import FilterBar
from ftsweep.tui.widgets.panel import Panel
from ftsweep.tui.widgets.table import VirtualTable
from ftsweep.wording.conclusions import describe_source

_POINTS = 3


class RankingPanel(Panel):
    """Shows a board. Its screen handles the keys."""

    DEFAULT_CSS = "RankingPanel VirtualTable { height: 3; }"

    def __init__(self) -> None:
        self.table: VirtualTable[TrialStatus] = VirtualTable(key=lambda r: r.key, empty="Opening…")
        self.filter = FilterBar("Text, or an expression such as lora_r == 8 or rank <= 3")
        self._path = Line()
        self._points = [Line() for _ in range(_POINTS)]
        super().__init__(self.table, self.filter, self._path, *self._points, fitted=True)
        self._board: Board | None = None
        self._zoomed = False
        self._shape: object = None  # what the columns were made for

    def on_mount(self) -> None:
        self.fit_to_screen()

    def toggle_zoom(self) -> None:
        """Give most of the room to the lower half, or take it back."""
        self._zoomed = not self._zoomed
        self.fit_to_screen()

    def fit_to_screen(self) -> None:
        """A filter leaves the height as it is, so that the lower half stays put while one types."""
        board = self._board
        points = len(board.brief) if board and not self._zoomed else 0
        rows = (
            len(board.rows if board.order.by.mean else board.standings.status.rows) if board else 0
        )
        room = 0 if self._zoomed else self.screen.size.height * 38 // 100 - points
        self.table.styles.height = max(3, min(rows + 1, room))
        for place, line in enumerate(self._points):
            line.display = place < points

    def show(self, board: Board) -> None:
        self._board, table, standings = board, self.table, board.standings
        total, mean = len(standings.status.rows), board.order.by.mean
        shape = (board.by, board.names, board.keys, mean, any(r.user_note for r in board.rows))
        if shape != self._shape:
            self._shape = shape
            table.set_columns(ranking_columns(board, lambda: self._board or board))
        table.empty = "No trial matches." if total else "No trials."
        # A cursor on the leader stays on whichever trial leads.
        table.set_rows(board.rows, follow=table.cursor > 0)
        count = f"{len(standings.rows):,} of {total:,}"
        self.filter.remark(board.refusal or count, bool(board.refusal))
        does = "hides" if board.order.replaced else "shows"
        hint = f"{key_for(self.screen, 'results.replaced')} {does} {board.replaced:,} replaced"
        right = [(hint, "muted")] if board.replaced else []
        self.caption.show([("Ranking", "bold"), (f" {describe_source(standings)}", "muted")], right)
        self.fit_to_screen()
        self._show_points(board)

    def _show_points(self, board: Board) -> None:
        for line, point in zip(self._points, board.brief, strict=False):
            key = key_for(self.screen, point.key) if point.key else ""
            offer: list[Span] = [(f" {key}", "key"), (f" {point.action} ", "")] if key else []
            bound = (b.action for _, b in self.screen._bindings if b.id == point.key)
            press = partial(self.screen.call_later, self.screen.run_action, next(bound, ""))
            line.show([(f"  {point.text}", point.tone)], offer, {text: press for text, _ in offer})

    def show_checkpoint(self, path: str | None) -> None:
        shown = fit(path or "none", max(10, self._path.size.width - 19), middle=True)
        self._path.show([("  best checkpoint ", "muted"), (shown, "" if path else "muted")])
