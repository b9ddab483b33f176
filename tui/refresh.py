"""Keeps sweeps ticked while the app is open, whichever screen is on top."""

from __future__ import annotations

import asyncio
import contextlib
import time
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace
from textual.app import App
from textual.signal import Signal

from ftsweep.errors import BackendError, FtsweepError
from ftsweep.sweep.states import CAUSES, State
from ftsweep.tui import formatting
from ftsweep.tui.background import in_thread
from ftsweep.wording.sweeps import tally

if TYPE_CHECKING:
    from ftsweep.engine.open_sweep import OpenSweep
    from ftsweep.results.status import SweepStatus, TrialStatus

_IN_VIEW, _OUT_OF_VIEW = 1.0, 5.0  # seconds between ticks
_BETWEEN_NOTICES = 5.0  # so that a sweep that is failing does not bury the screen


class _Look(NamedTuple):
    """A status, with what takes a pass over its rows."""

    status: SweepStatus
    counts: dict[State, int]
    failed: dict[tuple[str, int], TrialStatus]  # by attempt
    done: bool
    over: bool  # done, and every job has left its backend


@dataclass
class _Followed:
    sweep: OpenSweep
    look: _Look | None = None
    wake: asyncio.Event = field(default_factory=asyncio.Event)
    untold: list[TrialStatus] = field(
        default_factory=list
    )  # failures that wait for the next notice
    told: float = 0


def _look(sweep: OpenSweep, old: _Look | None, act: bool) -> _Look:
    if act:
        from ftsweep.engine.tick import tick

        status = tick(sweep)
    else:  # the first look leaves the logs for later, since they may be gigabytes
        status = sweep.status(logs=old is not None)
    rows = status.rows
    if old and rows is old.status.rows:
        return old._replace(status=status)
    failed = {(r.trial.id, r.attempt.number): r for r in rows if r.state in ("failed", "lost")}
    done = status.done
    return _Look(status, status.counts, failed, done, done and all(r.attempt.settled for r in rows))


def _gone(sweep: OpenSweep) -> bool:
    """Whether it was removed elsewhere. Its name may belong to a new sweep by now."""
    from ftsweep.engine.open_sweep import find_sweep

    try:
        found = find_sweep(sweep.ws, sweep.name)
    except (FtsweepError, OSError):
        return False
    return found is None or found.opened != sweep.opened


def _failures(rows: list[TrialStatus]) -> str:
    causes = ", ".join({CAUSES.get(row.cause or "", row.cause or "lost"): None for row in rows})
    if len(rows) > 1:
        return f"{len(rows):,} trials failed: {causes}"
    detail = formatting.error_line(rows[0])[:200] if causes == "error" else ""
    return f"{rows[0].trial.name} failed: {detail or causes}"


class Refresher:
    """One loop for each sweep, so a backend that hangs delays no other.

    Screens subscribe to `changed`, which carries each new Status, and start from `status(name)`.
    """

    def __init__(self, app: App[Any]) -> None:
        self.changed: Signal[SweepStatus] = Signal(app, "status")
        self.removed: Signal[str] = Signal(app, "removed")
        self.in_view = ""
        self._app = app
        self._followed: dict[str, _Followed] = {}

    def sweep(self, name: str) -> OpenSweep | None:
        return self._followed[name].sweep if name in self._followed else None

    def status(self, name: str) -> SweepStatus | None:
        entry = self._followed.get(name)
        return entry.look.status if entry and entry.look else None

    def counts(self, name: str) -> dict[State, int] | None:
        entry = self._followed.get(name)
        return entry.look.counts if entry and entry.look else None

    def statuses(self) -> list[SweepStatus]:
        return [entry.look.status for entry in self._followed.values() if entry.look]

    def follow(self, sweep: OpenSweep) -> OpenSweep:
        """Start ticking a sweep, or look at it again now. Returns the handle that is ticked."""
        if sweep.name not in self._followed:
            entry = self._followed[sweep.name] = _Followed(sweep)
            self._app.run_worker(self._keep(entry), group="refresher")
        self._followed[sweep.name].wake.set()
        return self._followed[sweep.name].sweep

    def drop(self, name: str) -> None:
        if entry := self._followed.pop(name, None):
            entry.wake.set()

    async def _keep(self, entry: _Followed) -> None:
        sweep = entry.sweep
        ticking: asyncio.Task[_Look] | None = None
        while self._followed.get(sweep.name) is entry:
            entry.wake.clear()
            try:
                # The files are shown first, and again while a slow backend holds up the tick.
                if entry.look is None or ticking:
                    self._publish(entry, await in_thread(partial(_look, sweep, entry.look, False)))
                work = partial(_look, sweep, entry.look, True)
                ticking = ticking or asyncio.create_task(in_thread(work))
                await asyncio.wait([ticking], timeout=_IN_VIEW)
                if ticking.done():
                    finished, ticking = ticking, None
                    self._publish(entry, finished.result())
            except FtsweepError as error:
                if not isinstance(error, BackendError) and await in_thread(partial(_gone, sweep)):
                    self._lose(entry)
                    return
                if entry.look is None:
                    self._app.notify(str(error), title=sweep.name, severity="error", timeout=30)
                    self.drop(sweep.name)
                    return
                status = replace(entry.look.status, notices=(str(error),))
                if isinstance(error, BackendError):
                    status = replace(entry.look.status, unreachable=str(error))
                self._publish(entry, entry.look._replace(status=status))
            over, in_view = bool(entry.look and entry.look.over), sweep.name == self.in_view
            if over and not in_view and not ticking and self._followed.get(sweep.name) is entry:
                self.drop(sweep.name)
            with contextlib.suppress(TimeoutError):
                pause = _IN_VIEW if in_view and not over else _OUT_OF_VIEW
                await asyncio.wait_for(entry.wake.wait(), pause)

    def _lose(self, entry: _Followed) -> None:
        name = entry.sweep.name
        if self._followed.get(name) is entry:
            self.drop(name)
            self._app.notify(f"The sweep {name} was removed.", severity="warning")
            self.removed.publish(name)

    def _publish(self, entry: _Followed, look: _Look) -> None:
        old, entry.look = entry.look, look
        name = look.status.name
        notify = partial(self._app.notify, title="" if name == self.in_view else name)
        if old and look.failed is not old.failed:
            entry.untold += [row for key, row in look.failed.items() if key not in old.failed]
        if entry.untold and (look.done or time.monotonic() - entry.told > _BETWEEN_NOTICES):
            notify(_failures(entry.untold), severity="error")
            entry.untold, entry.told = [], time.monotonic()
        if old and look.done and not old.done:
            notify(f"The sweep has ended: {tally(look.counts)}")
        self.changed.publish(look.status)
