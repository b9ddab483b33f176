"""Cancelling, resubmitting and releasing: ask, call the service, and say what happened."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Static

from ftsweep.errors import FtsweepError
from ftsweep.results.status import TrialStatus
from ftsweep.service import actions
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.states import ENDED
from ftsweep.tui.background import call
from ftsweep.tui.keys import key_for
from ftsweep.tui.shell import shell_of
from ftsweep.tui.widgets.dialogs import Confirm

if TYPE_CHECKING:
    from ftsweep.engine.open_sweep import OpenSweep

_NAMED = 4


class Way(NamedTuple):
    """How to resubmit."""

    fresh: bool = False
    current_code: bool = False


class ConfirmResubmit(Confirm):
    """After a yes, `way` holds the options."""

    FRAME = 9
    BINDINGS = [
        Binding("f", "flip('fresh')", "Folder", id="resubmit.fresh"),
        Binding("c", "flip('current_code')", "Code", id="resubmit.code"),
    ]

    def __init__(self, question: str, detail: str, sweep: str, snapshot: bool) -> None:
        super().__init__(question, detail, f"Resubmit in {sweep}")
        self.way = Way()
        self._snapshot = snapshot
        self._options = Static()

    def body(self) -> ComposeResult:
        yield from super().body()
        yield self._options

    def on_mount(self) -> None:
        self._show()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._snapshot or parameters != ("current_code",)

    def action_flip(self, option: str) -> None:
        self.way = self.way._replace(**{option: not getattr(self.way, option)})
        self._show()

    def _show(self) -> None:
        options = [
            (
                "resubmit.fresh",
                self.way.fresh,
                "Start in a fresh folder; the old one is kept, renamed",
            )
        ]
        if self._snapshot:
            options.append(
                (
                    "resubmit.code",
                    self.way.current_code,
                    "Run the current code, not the copy from submission",
                )
            )
        lines = (
            Content.assemble(
                "\n", (key_for(self, name), "bold $primary"), f" [{'x' if on else ' '}] {text}"
            )
            for name, on, text in options
        )
        self._options.update(Content("").join(lines))


def describe(rows: Sequence[TrialStatus]) -> str:
    """Rows by name, or a few names and the count of each state."""
    names = [f"  {row.trial.name} ({row.state})" for row in rows[:_NAMED]]
    if len(rows) > _NAMED:
        rest = Counter(row.state for row in rows[_NAMED:])
        names.append("  and " + ", ".join(f"{n:,} more {state}" for state, n in rest.items()))
    return "\n".join(names)


def perform(
    screen: Screen[Any],
    sweep: OpenSweep,
    work: Callable[[], str],
    done: Callable[[], object] | None = None,
    failed: Callable[[FtsweepError], object] | None = None,
) -> None:
    """The app owns the call, so its outcome is shown even if the user has left the screen."""
    app, shell = screen.app, shell_of(screen)
    slow = app.set_timer(1, lambda: app.notify("Waiting for the backend…", timeout=3))

    def finished(outcome: str | FtsweepError) -> None:
        slow.stop()
        shell.requests -= 1
        shell.refresher.follow(sweep)
        if isinstance(outcome, str):
            app.notify(outcome)
            if done and screen.is_attached:
                done()
        elif failed and screen.is_attached and screen.is_active:
            failed(outcome)
        else:
            app.notify(str(outcome), severity="error", timeout=15)

    shell.requests += 1
    call(app, work, finished, finished)


def cancel(
    screen: Screen[Any],
    sweep: OpenSweep,
    rows: Sequence[TrialStatus],
    note: str = "",
    done: Callable[[], object] | None = None,
) -> None:
    live = [row for row in rows if row.state not in ENDED]
    if not live:
        ended = f"{rows[0].trial.name} has" if len(rows) == 1 else "these trials have"
        screen.notify(f"Nothing to cancel: {ended} already ended.", severity="warning")
        return
    skipped = len(rows) - len(live)
    notes = [
        describe(live),
        f"Left alone, having ended: {skipped:,} more." if skipped else "",
        note,
    ]

    def answered(yes: bool | None) -> None:
        if yes:
            perform(screen, sweep, lambda: actions.cancel(sweep, live), done)

    question = f"Cancel {counted(len(live), 'job')}?"
    screen.app.push_screen(
        Confirm(question, "\n\n".join(filter(None, notes)), f"Cancel in {sweep.name}"), answered
    )


def resubmit(
    screen: Screen[Any],
    sweep: OpenSweep,
    rows: Sequence[TrialStatus],
    changes: Sequence[str] = (),
    note: str = "",
    done: Callable[[], object] | None = None,
    failed: Callable[[FtsweepError], object] | None = None,
) -> None:
    status = shell_of(screen).refresher.status(sweep.name)
    live = sum(row.state not in ENDED for row in rows)
    notes = [
        describe(rows),
        "\n".join(["With:", *(f"  {change}" for change in changes)]) if changes else "",
        f"{counted(live, 'unfinished job')} will be cancelled first." if live else "",
        note,
    ]
    question = f"Resubmit {counted(len(rows), 'job')} to {actions.backends(rows)}?"
    detail = "\n\n".join(filter(None, notes))
    dialog = ConfirmResubmit(question, detail, sweep.name, bool(status and status.snapshot))

    def work() -> str:
        fresh, current = dialog.way
        return actions.resubmit(sweep, rows, changes=changes, fresh=fresh, current_code=current)

    screen.app.push_screen(
        dialog, lambda yes: perform(screen, sweep, work, done, failed) if yes else None
    )


def release(screen: Screen[Any], sweep: OpenSweep, held: int) -> None:
    def answered(yes: bool | None) -> None:
        if yes:
            perform(screen, sweep, lambda: actions.release(sweep))

    question = f"Release {counted(held, 'held trial')}?"
    detail = "They will run although the canary failed."
    screen.app.push_screen(Confirm(question, detail, "Release"), answered)
