"""The home screen: every sweep, newest first.

It is the first to be drawn, so the service and the dialogs are imported only when they are needed.
"""

from __future__ import annotations

import os
import time
from functools import partial

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.binding import Binding

from ftsweep.errors import FtsweepError
from ftsweep.results.status import SweepStatus, SweepSummary
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.states import ENDED
from ftsweep.tui import formatting
from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.widgets.canvas import Span
from ftsweep.tui.widgets.filter import FilterBar
from ftsweep.tui.widgets.table import Column, VirtualTable
from ftsweep.wording import notices

_REFRESH = 15.0  # seconds between looks for sweeps that were submitted elsewhere
_WELCOME = """No sweeps yet.

Press n to compose one, or o to start from a preset.
To watch a small real sweep first, quit and run: ftsweep demo"""


def _is_unfinished(summary: SweepSummary) -> bool:
    return not ENDED.issuperset(summary.counts)


def _progress(summary: SweepSummary) -> list[Span]:
    total = sum(summary.counts.values())
    ended = sum(count for state, count in summary.counts.items() if state in ENDED)
    tone = "primary" if ended < total else "muted"
    if not total:
        return []
    return [*formatting.bar(ended / total, 10, tone), (f" {ended:,}/{total:,}", "")]


def _states(summary: SweepSummary) -> list[Span]:
    if summary.damage:
        return [(summary.damage, "error")]
    return formatting.state_counts(summary.counts)


def _age(summary: SweepSummary) -> str:
    return formatting.ago(summary.created, time.time()) if summary.created else ""


def _matches(summary: SweepSummary, terms: list[str]) -> bool:
    text = " ".join([summary.name, summary.backend, summary.workdir, *summary.counts]).lower()
    return all(term in text for term in terms)


def _folder(summary: SweepSummary) -> str:
    home = os.path.expanduser("~")
    inside = f"{summary.workdir}/".startswith(f"{home}/")
    return "~" + summary.workdir.removeprefix(home) if inside else summary.workdir


_COLUMNS: list[Column[SweepSummary]] = [
    Column("sweep", lambda s: s.name, importance=100, tone="bold", squeeze=20, middle=True),
    Column("ended", _progress, importance=60),
    Column("trials", _states, importance=90, squeeze=36),
    Column("backend", lambda s: s.backend, importance=70, squeeze=10),
    Column("created", _age, importance=80, tone="muted"),
    Column("folder", _folder, importance=10, tone="muted", middle=True),
]


class SweepsScreen(BaseScreen):
    """Lists the sweeps, and has the refresher follow each unfinished one."""

    TITLE = "Sweeps"
    AUTO_FOCUS = "VirtualTable"
    ABOUT = (
        "Jobs go on when you quit. Policies run for every unfinished sweep while the app is open."
    )
    BINDINGS = [
        Binding("enter", "jobs", "Jobs", tooltip="Show the sweep's jobs", id="sweeps.jobs"),
        Binding("n", "new", "New", tooltip="Compose a new sweep", id="sweeps.new"),
        Binding("o", "preset", "Presets", tooltip="Open a preset", id="sweeps.preset"),
        Binding("e", "extend", "Extend", tooltip="Edit and extend the sweep", id="sweeps.extend"),
        Binding("slash", "filter", "Filter", id="list.filter"),
        Binding("x", "forget", "Forget", tooltip="Forget a finished sweep", id="sweeps.forget"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table = VirtualTable(_COLUMNS, key=lambda summary: summary.name)
        self._filter = FilterBar("Part of a name, backend, folder or state")
        self._summaries: list[SweepSummary] = []
        self._loading = False
        self._load_on_resume = True
        self._left = ""  # the sweep that the user came back from, which may not be listed yet

    def body(self) -> ComposeResult:
        yield self.table
        yield self._filter

    def on_mount(self) -> None:
        self.set_interval(_REFRESH, lambda: self._load() if self.is_active else None)
        self.shell.refresher.changed.subscribe(self, self._status_changed)
        self.shell.refresher.removed.subscribe(self, self._removed)
        start = self.shell.start
        if start.sweep or start.preset:  # what the user asked for gets the processor first
            self._load_on_resume = False
            self.set_timer(3, self._load)

    def on_screen_resume(self) -> None:
        if self.is_active and self._load_on_resume:
            self._left, self.shell.refresher.in_view = self.shell.refresher.in_view, ""
            self.table.go_to(self._left)
            self._load()
        self._load_on_resume = True

    def _removed(self, name: str) -> None:
        if name == self.shell.refresher.in_view:
            self.shell.show_sweeps()
        self._load()

    def _status_changed(self, status: SweepStatus) -> None:
        if counts := self.shell.refresher.counts(status.name):
            self._summaries = [
                replace(s, counts=counts) if s.name == status.name else s for s in self._summaries
            ]
            if self.is_active and self._summaries:
                self._show()

    def _load(self) -> None:
        def load() -> list[SweepSummary]:
            from ftsweep.service.sweeps import list_sweeps

            return list_sweeps(self.ws)

        if not self._loading:
            self._loading = True
            self.call(load, self._loaded, self._failed)

    def _failed(self, error: FtsweepError) -> None:
        self._loading = False
        self.table.empty = str(error)
        self.table.set_rows(())

    def _loaded(self, summaries: list[SweepSummary]) -> None:
        from ftsweep.service.sweeps import open_sweep

        self._loading = False
        new = all(summary.name != self._left for summary in self._summaries)
        self._summaries = summaries
        self._show()
        if new:
            self.table.go_to(self._left)
        refresher = self.shell.refresher
        for summary in summaries:
            if _is_unfinished(summary) and not refresher.session(summary.name):
                self.call(partial(open_sweep, self.ws, summary.name), refresher.follow)

    def _show(self) -> None:
        terms = self._filter.text.lower().split()
        had_rows = bool(self.table.rows)
        rows = [summary for summary in self._summaries if _matches(summary, terms)]
        self.table.empty = "No sweep matches. Press esc to clear the filter." if terms else _WELCOME
        self.table.set_rows(rows)
        self._filter.remark(f"{len(rows)} of {len(self._summaries)}")
        active = sum(map(_is_unfinished, self._summaries))
        total = counted(len(self._summaries), "sweep")
        self.sub_title = f"{total}, {active} unfinished" if active else total
        if had_rows != bool(rows):
            self.refresh_bindings()

    def on_filter_bar_changed(self) -> None:
        self._show()
        self.refresh_bindings()

    def on_virtual_table_selected(self) -> None:
        self.action_jobs()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "back":
            return bool(self._filter.text)
        return action not in ("jobs", "extend", "forget") or bool(self.table.rows)

    def action_jobs(self) -> None:
        if summary := self.table.current:
            self.shell.open_sweep(summary.name)

    def action_new(self) -> None:
        self.shell.show_new()

    def action_preset(self) -> None:
        self.shell.show_new(presets=True)

    def action_extend(self) -> None:
        from ftsweep.service.sweeps import open_sweep

        if summary := self.table.current:
            name = summary.name
            self.call(
                lambda: open_sweep(self.ws, name).preset(), self.shell.show_compose, group="extend"
            )

    def action_forget(self) -> None:
        from ftsweep.service.sweeps import remove_sweep
        from ftsweep.tui.widgets.dialogs import Confirm

        if not (summary := self.table.current):
            return
        name, damaged = summary.name, bool(summary.damage)

        def forgotten(_: object) -> None:
            self.shell.refresher.drop(name)
            self.notify(notices.sweep_forgotten(name))
            self._load()

        def answered(yes: bool | None) -> None:
            if yes:
                self.call(partial(remove_sweep, self.ws, name, force=damaged), forgotten)

        detail = "Its records and logs are deleted. Its output folders and checkpoints stay."
        if damaged:
            detail += " It cannot be read, so check that none of its jobs is still running."
        self.app.push_screen(Confirm(f"Forget {name}?", detail), answered)
