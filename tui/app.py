"""The app: it wires screens together, and owns nothing that a screen shows.

Each screen is imported when it is first shown, to keep the start quick.
"""

from __future__ import annotations

import asyncio
import gc
import os
import select
import signal
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from rich.style import Style
from textual.app import SystemCommand
from textual.binding import Binding
from textual.filter import LineFilter
from textual.notifications import SeverityLevel
from textual.screen import Screen

from ftsweep import threads
from ftsweep.service import remembered
from ftsweep.tui import keys, safe_text, theme
from ftsweep.tui.background import call
from ftsweep.tui.ordered_keys import OrderedKeys
from ftsweep.tui.refresh import Refresher
from ftsweep.tui.shell import Shell, Start
from ftsweep.wording.sweeps import unattended

if TYPE_CHECKING:
    from ftsweep.expansion.resolve import Choices
    from ftsweep.language.preset import Preset
    from ftsweep.service.session import Session
    from ftsweep.workspace import Workspace


__all__ = ["Start", "SweepApp", "run"]

_REQUEST_PATIENCE = 2.0  # seconds
_NOT_COMMANDS = ("list.", "form.", "app.palette", "app.force_quit")  # ids that the palette omits


class SweepApp(OrderedKeys):
    """The Textual app. Screens see it as a `Shell`, which documents the `show_` methods."""

    TITLE = "ftsweep"
    CSS = """
    ToastRack { margin-bottom: 2; }
    /* Whole cells: at a fraction, Textual counts one line too few. */
    Toast { padding: 0 1; width: 56; max-width: 100%; background: $panel; }
    Toast:ansi { border: round $foreground; }
    """
    BINDINGS = [
        Binding(
            "ctrl+p",
            "command_palette",
            "Command palette",
            show=False,
            priority=True,
            id="app.palette",
        ),
        Binding(
            "ctrl+q",
            "quit",
            "Quit from a field",
            show=False,
            priority=True,
            id="app.force_quit",
        ),
        Binding("ctrl+c", "quit", show=False),
    ]

    def __init__(self, ws: Workspace, start: Start | None = None) -> None:
        self._printable = safe_text.Printable(safe_text.ascii_only())
        self._tones: dict[str, dict[str, Style]] = {}
        super().__init__(ansi_color=True if safe_text.no_colour() else None)
        self.ws = ws
        self.start = start or Start()
        self.refresher = Refresher(self)
        self.requests, self.opening = 0, False
        self.sweep_names: Sequence[str] = ()
        self.animation_level = "none"
        self._quit_question: Screen[Any] | None = None
        for ours in theme.THEMES:
            self.register_theme(ours)
        few_colours = self.console.color_system in (None, "standard")
        if safe_text.no_colour():
            self.theme = "terminal"
        elif (chosen := remembered.theme(ws)) in self.available_themes:
            self.theme = chosen
        else:
            self.theme = "terminal" if few_colours else "dark"

    @property
    def ascii(self) -> bool:
        return self._printable.ascii

    @property
    def tones(self) -> dict[str, Style]:
        if self.theme not in self._tones:
            self._tones[self.theme] = theme.tones(self.current_theme, self.get_css_variables())
        return self._tones[self.theme]

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), self._printable]

    def get_default_screen(self) -> Screen[None]:
        from ftsweep.tui.home.screen import SweepsScreen

        return SweepsScreen()

    def on_mount(self) -> None:
        config = self.ws.config
        if config.keys:
            self.set_keymap(config.keys)
            call(self, partial(keys.unknown_ids, config.keys), self._warn_of_config)
        if config.theme and config.theme not in self.available_themes:
            self._warn_of_config(
                [f"No theme is named {config.theme}. Try dark, light or terminal."]
            )
        self.watch(self, "theme", self._keep_theme, init=False)
        if not self.is_headless:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)
        if self.start.preset is not None:
            self.show_compose(self.start.preset, self.start.choices, self.start.notes)
            self.screen.call_later(self.hold_keys())  # until the form is mounted, and holds them
        elif self.start.file:
            from ftsweep.tui.compose.new import NewScreen

            self.push_screen(NewScreen(file=self.start.file))
        elif self.start.sweep is not None:
            self.open_sweep(self.start.sweep)

    def _keep_theme(self, name: str) -> None:
        call(self, partial(remembered.keep_theme, self.ws, name))

    def _warn_of_config(self, sentences: list[str]) -> None:
        if sentences:
            text = "\n".join([*sentences, f"In {self.ws.config.path}"])
            self.notify(text, severity="warning", timeout=20)

    def show_new(self, presets: bool = False) -> None:
        from ftsweep.tui.compose.new import NewScreen

        self.push_screen(NewScreen(presets))

    def show_compose(
        self,
        preset: Preset | None = None,
        choices: Choices | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        from ftsweep.expansion.resolve import Choices
        from ftsweep.tui.compose.screen import ComposeScreen

        self.push_screen(ComposeScreen(preset, choices or Choices(), notes=notes))

    def open_sweep(self, name: str, show: Callable[[Session], object] | None = None) -> None:
        def load() -> Session:
            from ftsweep.service.sweeps import open_sweep

            return self.refresher.session(name) or open_sweep(self.ws, name)

        def loaded(session: Session) -> None:
            if show:
                self.refresher.in_view = name
                show(self.refresher.follow(session))
            else:
                self.show_jobs(session)

        def ended() -> None:
            self.opening = False
            release_keys()

        self.opening, release_keys = True, self.hold_keys()
        call(self, load, loaded, group="open", finally_=ended)

    def show_sweeps(self) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def show_jobs(self, session: Session) -> None:
        from ftsweep.tui.jobs.screen import JobsScreen

        if session.name not in self.sweep_names:  # it was submitted since the list was read
            self.sweep_names = [*self.sweep_names, session.name]
        with self.batch_update():
            self.show_sweeps()
            if self.refresher.session(session.name) is not session:
                self.refresher.drop(session.name)
            self.refresher.in_view = session.name
            self.push_screen(JobsScreen(self.refresher.follow(session)))

    def back_to_jobs(self, session: Session) -> None:
        from ftsweep.tui.jobs.screen import JobsScreen

        if not any(isinstance(screen, JobsScreen) for screen in self.screen_stack):
            self.show_jobs(session)
        while not isinstance(self.screen, JobsScreen):
            self.pop_screen()

    def show_results(
        self, session: Session, marked: Collection[str], others: Sequence[Session] = ()
    ) -> None:
        from ftsweep.tui.results.screen import ResultsScreen

        self.push_screen(ResultsScreen(session, marked, others))

    def show_failures(self, session: Session) -> None:
        from ftsweep.tui.failures.screen import FailuresScreen

        self.push_screen(FailuresScreen(session))

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Show a notice as plain text, never as markup: it may quote a user's text or a log."""
        message = safe_text.literal(message[:2000], lines=True)
        super().notify(message, title=title, severity=severity, timeout=timeout, markup=False)

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        own_first = sorted(
            keys.shortcuts(screen), key=lambda s: f"{s.binding.id}".startswith("app.")
        )
        for names, binding, node in own_first:
            if not (binding.id or "").startswith(_NOT_COMMANDS):
                run = partial(self.run_action, binding.action, node)
                yield SystemCommand(binding.tooltip or binding.description, " ".join(names), run)
        for name in self.sweep_names:
            title = safe_text.literal(f"Open the sweep {name}")
            yield SystemCommand(title, "", partial(self.open_sweep, name), discover=False)
        yield SystemCommand("Change the theme", "", self.action_change_theme)

    def action_command_palette(self) -> None:
        from ftsweep.tui.widgets.palette import Palette

        if not isinstance(self.screen, Palette):
            palette = Palette(self.get_system_commands(self.screen))
            self.push_screen(palette, lambda command: command and command.callback())

    def action_change_theme(self) -> None:
        from ftsweep.tui.widgets.dialogs import Choose

        names = list(dict.fromkeys([*(ours.name for ours in theme.THEMES), *self.available_themes]))

        def chosen(index: int | None) -> None:
            if index is not None:
                self.theme = names[index]

        question = Choose("Theme", names, "Your choice is remembered.", names.index(self.theme))
        self.push_screen(question, chosen)

    async def _wait_for_requests(self) -> None:
        """Wait a moment, since a cancel that was just confirmed may not be on disk yet."""
        deadline = time.monotonic() + _REQUEST_PATIENCE
        while self.requests and time.monotonic() < deadline:
            await asyncio.sleep(0.05)

    async def action_quit(self) -> None:
        """Quit, but ask first if work would wait. Quitting again from the question is a yes."""
        from ftsweep.tui.widgets.dialogs import Confirm

        waiting = [
            f"{status.name}: {sentence}"
            for status in self.refresher.statuses()
            if (sentence := unattended(status))
        ]
        if self.requests and self.screen is not self._quit_question:
            await self._wait_for_requests()
            if self.requests:
                waiting.insert(0, "Your last request has not finished, and may not be carried out.")
        if not waiting or self.screen is self._quit_question:
            self.exit()
            return
        self._quit_question = Confirm(
            "Quit, although work will wait?", "\n\n".join(waiting), "Quit"
        )
        self.push_screen(self._quit_question, lambda yes: self.exit() if yes else None)


if TYPE_CHECKING:  # Textual's metaclass rules out inheriting from a protocol, so mypy checks here
    _: type[Shell] = SweepApp


def _exit_on_hangup() -> None:
    """Exit when the terminal closes. Where no SIGHUP arrives, Textual would spin on it."""
    terminal = select.poll()
    terminal.register(0, select.POLLHUP)
    terminal.poll()
    os._exit(128 + signal.SIGHUP)


def run(ws: Workspace, start: Start | None = None) -> int:
    """Run the app until the user quits, and return its exit status."""
    # Opening a large sweep makes many objects and no cycles. By default, the collector takes half
    # of that time, and a thread that is reading logs holds up each key press for several turns.
    gc.freeze()
    gc.set_threshold(50_000, 20, 50)
    sys.setswitchinterval(0.001)
    if os.isatty(0):
        threads.start(_exit_on_hangup)
    app = SweepApp(ws, start)
    app.run()
    return app.return_code or 0
