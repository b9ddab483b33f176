"""The Log screen: one attempt's whole log, with the keys of `less`."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable

from rich.cells import cell_len
from rich.filesize import decimal
from textual.app import ComposeResult
from textual.binding import Binding

from ftsweep.errors import InputError
from ftsweep.logs.reader import LogLine, search_pattern
from ftsweep.logs.terminal_text import plain
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.service.session import Session
from ftsweep.sweep.attempt import Attempt
from ftsweep.tui.log.view import LogView
from ftsweep.tui.screen import SweepScreen
from ftsweep.tui.theme import STATE_TONES
from ftsweep.tui.widgets.canvas import Line, Span
from ftsweep.tui.widgets.dialogs import Prompt, ShowText
from ftsweep.tui.widgets.filter import FilterBar

# Searches a log until the event is set. Gives the offset found, if any, and a remark to show.
_Search = Callable[[Attempt, threading.Event], tuple[int | None, str]]


def _percent(text: str) -> float:
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value <= 100:
        raise InputError("Give a number from 0 to 100.")
    return value


class LogScreen(SweepScreen):
    """Opens at the end of a trial's newest log, or with `at_error` at its first error."""

    DEFAULT_CSS = "LogScreen > #state { background: $surface; }"
    AUTO_FOCUS = ""
    ABOUT = "A search covers the whole file. It ignores letter case unless you type a capital."
    BINDINGS = [
        Binding("f", "follow", "Follow", tooltip="Follow the end, or pause", id="log.follow"),
        Binding("slash", "search", "Search", id="log.search"),
        Binding("n", "next(False)", "Next", tooltip="Next match", id="log.next"),
        Binding("N", "next(True)", "Previous", tooltip="Previous match", id="log.previous"),
        Binding("e", "error", "First error", id="log.error"),
        Binding("w", "wrap", "Wrap", tooltip="Wrap long lines", id="log.wrap"),
        Binding(
            "left_square_bracket", "attempt(-1)", "Older", tooltip="Older attempt", id="log.older"
        ),
        Binding(
            "right_square_bracket", "attempt(1)", "Newer", tooltip="Newer attempt", id="log.newer"
        ),
        Binding("percent_sign", "jump", "Go to", tooltip="Go to a percentage", id="log.jump"),
        Binding("y", "copy", "Path", tooltip="Copy the log's path", id="log.copy"),
        Binding("left,h", "pan(-1)", "Left", show=False, id="log.left"),
        Binding("right,l", "pan(1)", "Right", show=False, id="log.right"),
        Binding("down,j", "rows(1)", "Down", show=False, id="list.down"),
        Binding("up,k", "rows(-1)", "Up", show=False, id="list.up"),
        Binding("pagedown,space", "page(1)", "Page down", show=False, id="list.page_down"),
        Binding("pageup,b", "page(-1)", "Page up", show=False, id="list.page_up"),
        Binding("g,home", "first", "Start", show=False, id="list.first"),
        Binding("G,end", "last", "End, and follow", show=False, id="list.last"),
    ]

    def __init__(self, session: Session, row: TrialStatus, at_error: bool = False) -> None:
        super().__init__(session, row.trial.name, "Log")
        self.view = LogView(session, scrolls=True)
        self._row, self._at_error = row, at_error
        self._index = len(row.attempts) - 1  # of the attempt that is shown
        self._state = Line(id="state")
        self._query = FilterBar("Text to find in the whole log")
        self._needle = ""
        self._hit: LogLine | None = None  # the line that the last search found
        self._remark = ""
        self._searching: threading.Event | None = None  # set it to stop the search under way

    def body(self) -> ComposeResult:
        yield self.view
        yield self._query
        yield self._state

    def on_mount(self) -> None:
        self._show_attempt()
        if self._at_error:
            self.action_error()

    def on_unmount(self) -> None:
        self._stop_search()

    def show_status(self, status: SweepStatus) -> None:
        if (row := status.newer(self._row)).attempts != self._row.attempts:
            self._row = row
            self._show_attempt()

    def _show_attempt(self) -> None:
        self.sub_title = f"attempt {self._index + 1} of {len(self._row.attempts)}"
        self.view.show(self._row.attempts[self._index])
        self.refresh_bindings()

    def on_log_view_moved(self) -> None:
        view, attempt = self.view, self._row.attempts[self._index]
        left: list[Span] = [(f" {attempt.state}  ", STATE_TONES[attempt.state])]
        left.append(("following  ", "success") if view.place is None else ("paused  ", "warning"))
        if view.wrap or view.left:
            left.append(("wrapped  " if view.wrap else f"column {view.left + 1:,}  ", "muted"))
        left += [(self._remark, "bold"), (f" {view.trouble}", "error")]
        seen = view.in_view[-1].end * 100 // view.page.size if view.page.lines else 100
        self._state.show(left, [(f" {seen}% of {decimal(view.page.size)} ", "muted")])

    def _say(self, remark: str) -> None:
        self._remark = remark
        self.on_log_view_moved()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "attempt":
            if parameters == (-1,):
                return self._index > 0
            return self._index + 1 < len(self._row.attempts)
        return action != "next" or bool(self._needle)

    def action_back(self) -> None:
        if self._searching:
            self._stop_search()
            self._say("Stopped.")
        else:
            super().action_back()

    def action_follow(self) -> None:
        self._say("")
        if self.view.place is None:
            self.view.scroll_rows(0)
        else:
            self.view.go_to(None)

    def action_rows(self, rows: int) -> None:
        if rows < 0 or self.view.place is not None:
            self._remark = ""
            self.view.scroll_rows(rows)

    def action_page(self, pages: int) -> None:
        self.action_rows(pages * max(1, self.view.size.height - 1))

    def on_mouse_scroll_down(self) -> None:
        self.action_rows(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_rows(-3)

    def action_first(self) -> None:
        self._remark, self._hit = "", None
        self.view.go_to(0)

    def action_last(self) -> None:
        self._remark, self._hit = "", None
        self.view.go_to(None)

    def action_pan(self, step: int) -> None:
        if not self.view.wrap:
            self.view.left = max(0, self.view.left + step * (self.view.size.width // 2))
            self.view.restyle()

    def action_wrap(self) -> None:
        self.view.wrap, self.view.left = not self.view.wrap, 0
        self.view.restyle()

    def action_attempt(self, step: int) -> None:
        self._stop_search()
        self._index += step
        self._remark, self._hit = "", None
        self._show_attempt()

    def action_jump(self) -> None:
        def jump(text: str | None) -> None:
            if text:
                size = self.view.page.size
                self.view.go_to(max(0, min(size - 1, int(size * _percent(text) / 100))))

        self.app.push_screen(Prompt("Go to how many percent?", title="Go to", check=_percent), jump)

    def action_copy(self) -> None:
        self.app.push_screen(ShowText("Log", self._row.attempts[self._index].log, copy=True))

    def action_search(self) -> None:
        self._query.open(text="")

    def on_filter_bar_accepted(self, event: FilterBar.Accepted) -> None:
        self._query.display = False
        self._needle, self._hit = event.text, None
        self.view.pattern = search_pattern(event.text) if event.text else None
        self.view.restyle()
        self.refresh_bindings()
        if event.text:
            self.action_next(backwards=False)

    def _hit_in_view(self) -> LogLine | None:
        """The last match, unless the user has scrolled away from it."""
        hit, place = self._hit, self.view.place
        if hit is None:
            return None
        shown = any(line.start == hit.start for line in self.view.in_view)
        being_read = bool(place and hit.start <= place < hit.end)
        return hit if shown or being_read else None

    def action_next(self, backwards: bool) -> None:
        lines, needle = self.view.in_view, self._needle
        if not lines:
            return
        if hit := self._hit_in_view():
            start = hit.start if backwards else hit.end
        else:
            start = lines[0].start
        size = self.view.page.size

        def search(attempt: Attempt, stop: threading.Event) -> tuple[int | None, str]:
            if (
                found := self.session.search_log(attempt, needle, start, backwards, stop)
            ) is not None:
                return found, f"/{needle}"
            found = self.session.search_log(
                attempt, needle, size if backwards else 0, backwards, stop
            )
            if found is None:
                return None, f"Not found: {needle}"
            return found, f"/{needle}  (from the {'end' if backwards else 'start'})"

        self._start_search(search)

    def action_error(self) -> None:
        def search(attempt: Attempt, stop: threading.Event) -> tuple[int | None, str]:
            found = self.session.first_error(attempt, stop)
            return found, "No error found." if found is None else "The first error."

        self._start_search(search)

    def _stop_search(self) -> None:
        if self._searching:
            self._searching.set()
            self._searching = None

    def _start_search(self, search: _Search) -> None:
        attempt = self._row.attempts[self._index]
        if not attempt.log:
            return
        self._stop_search()
        stop = self._searching = threading.Event()
        pattern = self.view.pattern

        def work() -> tuple[int | None, LogLine | None, str]:
            found, remark = search(attempt, stop)
            lines = () if found is None else self.session.log_page(attempt, found, 1).lines
            return found, lines[-1] if lines else None, remark

        def done(result: tuple[int | None, LogLine | None, str]) -> None:
            if stop.is_set():
                return
            self._searching = None
            found, line, remark = result
            if line:
                text, self._hit = plain(line.text), line
                match = pattern.search(text) if pattern else None
                self.view.go_to(found, cell_len(text[: match.start()]) if match else 0)
            self._say(remark)

        self._say("Searching… esc stops")
        self.call(work, done, lambda error: done((None, None, str(error))))
