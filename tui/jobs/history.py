"""A sweep's history: what was done to it and why, under whatever needs attention now."""

from __future__ import annotations

import time
from typing import NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static

from ftsweep.results.status import SweepStatus
from ftsweep.service.session import Session
from ftsweep.tui import formatting
from ftsweep.tui.screen import SweepScreen
from ftsweep.tui.widgets.dialogs import ShowText, plain
from ftsweep.tui.widgets.filter import FilterBar
from ftsweep.tui.widgets.panel import Panel
from ftsweep.tui.widgets.table import Column, VirtualTable
from ftsweep.wording.sweeps import unattended


class _Entry(NamedTuple):
    number: int  # its index in the history; negative for something that needs attention now
    when: str
    text: str


def _tone(entry: _Entry) -> str:
    return "warning" if entry.number < 0 else ""


class HistoryScreen(SweepScreen):
    DEFAULT_CSS = """
    HistoryScreen > #whole { height: 7; }
    HistoryScreen > #whole Static { padding: 0 2; }
    """
    AUTO_FOCUS = "VirtualTable"
    BINDINGS = [
        Binding("slash", "filter", "Filter", id="list.filter"),
        Binding(
            "y,enter",
            "copy",
            "Copy",
            tooltip="Show the entry whole, and copy it",
            id="history.copy",
        ),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(session, "History")
        self._status: SweepStatus | None = None
        columns: list[Column[_Entry]] = [
            Column("when", lambda entry: entry.when, importance=50, tone="muted"),
            Column("what", lambda entry: entry.text, importance=100, tone=_tone),
        ]
        self.table = VirtualTable(columns, key=lambda entry: entry.number, empty="Nothing to show.")
        self._shown: object = None  # what the table was last made from
        self._whole = Static()
        self._filter = FilterBar()

    def body(self) -> ComposeResult:
        yield Panel(self.table, title="Newest first")
        yield self._filter
        yield Panel(self._whole, title="In full", id="whole")

    def show_status(self, status: SweepStatus) -> None:
        self._status = status
        ran = formatting.ago(status.ticked, time.time()) if status.ticked else ""
        self.sub_title = f"policies ran {ran}" if ran else ""
        present = list(filter(None, (status.unreachable, *status.notices, unattended(status))))
        if (showing := (present, status.history, self._filter.text)) == self._shown:
            return
        self._shown = showing
        entries = [_Entry(-1 - index, "now", text) for index, text in enumerate(present)]
        past = [
            _Entry(i, formatting.clock(event.time), event.text)
            for i, event in enumerate(status.history)
        ]
        wanted = self._filter.text.lower()
        self.table.set_rows(
            [entry for entry in entries + past[::-1] if wanted in entry.text.lower()]
        )

    def on_virtual_table_highlighted(self, event: VirtualTable.Highlighted) -> None:
        self._whole.update(plain(event.row.text if event.row else ""))

    def on_filter_bar_changed(self) -> None:
        if self._status:
            self.show_status(self._status)

    def action_copy(self) -> None:
        if entry := self.table.current:
            self.app.push_screen(ShowText(entry.when, entry.text, copy=True))
