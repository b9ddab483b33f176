"""What every full screen shares: a title bar, a footer, help, a filter, going back, quitting."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.worker import Worker

from ftsweep.errors import FtsweepError
from ftsweep.tui import background
from ftsweep.tui.keys import shortcuts
from ftsweep.tui.shell import Shell, shell_of
from ftsweep.tui.widgets.canvas import Line, Span
from ftsweep.tui.widgets.filter import FilterBar
from ftsweep.tui.widgets.footer import KeyBar
from ftsweep.tui.widgets.panel import WIDE as WIDE

if TYPE_CHECKING:
    from ftsweep.results.status import SweepStatus
    from ftsweep.service.session import Session
    from ftsweep.workspace import Workspace

T = TypeVar("T")


class BaseScreen(Screen[None]):
    """A full screen with a title bar and a footer. Subclasses yield their widgets from `body`.

    `title` shows at the top left, and `sub_title` at the top right.
    The footer shows the bindings with `show=True` in their order, as far as they fit. The help
    screen shows all that have an id, by their tooltip if they have one, and then `ABOUT`.
    """

    DEFAULT_CSS = "BaseScreen > #title-bar { dock: top; background: $panel; }"
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
    ABOUT = ""
    BINDINGS = [
        Binding("question_mark,f1", "help", "Help", id="app.help"),
        Binding("escape", "back", "Back", id="app.back"),
        Binding("q", "app.quit", "Quit", id="app.quit"),
    ]

    @property
    def shell(self) -> Shell:
        return shell_of(self)

    @property
    def ws(self) -> Workspace:
        return self.shell.ws

    @property
    def is_current(self) -> bool:
        # Textual keeps drawing the screen below the top one. Each change there resends that part
        # of the terminal, again and again, and drops the top screen's own pending repaints.
        return self.is_active

    def body(self) -> ComposeResult:
        yield from ()

    def compose(self) -> ComposeResult:
        yield Line(id="title-bar")
        yield from self.body()
        yield KeyBar()

    def on_mount(self) -> None:
        self.watch(self, "title", self._show_title)
        self.watch(self, "sub_title", self._show_title)

    def _show_title(self) -> None:
        left: list[Span] = [(" ftsweep", "title")]
        crumbs = list(filter(None, (self.title or "").split(" › ")))
        clicks = {" ftsweep": self.shell.show_sweeps}
        if len(crumbs) > 1:
            clicks[crumbs[0]] = self.go_up
        for crumb in crumbs:
            left += [(" › ", "muted"), (crumb, "bold")]
        for bar in self.query_children("#title-bar").results(Line):
            bar.show(left, [(f" {self.sub_title or ''} ", "muted")], clicks)

    def go_up(self) -> None:
        """Go to what the first part of the title names, which was clicked."""

    def load(
        self,
        work: Callable[[], T],
        then: Callable[[T], object],
        failed: Callable[[FtsweepError], object] | None = None,
    ) -> None:
        """Like `call`, for what opens or fills a screen: keys typed meanwhile wait for it."""
        background.call(self, work, then, failed, finally_=self.shell.hold_keys())

    def call(
        self,
        work: Callable[[], T],
        then: Callable[[T], object] | None = None,
        failed: Callable[[FtsweepError], object] | None = None,
        group: str = "",
    ) -> Worker[None]:
        """Run a service call in a thread: see `background.call`."""
        return background.call(self, work, then, failed, group)

    def action_help(self) -> None:
        from ftsweep.tui.widgets.help import Help

        self.app.push_screen(Help("Keys", self.ABOUT, shortcuts(self)))

    def action_filter(self) -> None:
        self.query_one(FilterBar).open()

    def action_back(self) -> None:
        if filters := [bar for bar in self.query(FilterBar) if bar.display and bar.text]:
            filters[0].action_clear()
        elif self.is_active and len(self.app.screen_stack) > 1:
            self.app.pop_screen()


class SweepScreen(BaseScreen):
    """A screen about one sweep. `show_status` gets its present status, and then each new one."""

    def __init__(self, session: Session, *crumbs: str) -> None:
        super().__init__()
        self.session = session
        self.title = " › ".join((session.name, *crumbs))
        self._release_keys: Callable[[], None] | None = None

    def on_mount(self) -> None:
        refresher = self.shell.refresher
        refresher.changed.subscribe(self, self._status_changed)
        if status := refresher.status(self.session.name):
            self.show_status(status)
        else:
            self._release_keys = self.shell.hold_keys()
            refresher.follow(self.session)

    def go_up(self) -> None:
        self.shell.back_to_jobs(self.session)

    def _status_changed(self, status: SweepStatus) -> None:
        if status.name == self.session.name:
            self.show_status(status)
            if self._release_keys:
                self._release_keys()

    def show_status(self, status: SweepStatus) -> None:
        raise NotImplementedError
