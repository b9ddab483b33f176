"""Keeps sweeps ticked while the app is open, whichever screen is on top."""

from __future__ import annotations

import asyncio
import contextlib
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace
from textual.app import App
from textual.signal import Signal

from ftsweep.errors import FtsweepError
from ftsweep.sweep.states import CAUSES
from ftsweep.tui.background import in_thread

if TYPE_CHECKING:
    from ftsweep.service.sweeps import OpenSweep
    from ftsweep.service.views import Status

_IN_VIEW, _OUT_OF_VIEW = 1.0, 5.0  # seconds between ticks


@dataclass
class _Followed:
    sweep: OpenSweep
    status: Status | None = None
    wake: asyncio.Event = field(default_factory=asyncio.Event)


def news(old: Status, new: Status) -> list[tuple[str, bool]]:
    """What is worth a notice between two looks at a sweep, and whether it is bad."""
    if old.rows == new.rows:
        return []
    before = {row.trial.id: row for row in old.rows if row.state in ("failed", "lost")}
    failed = [
        row
        for row in new.rows
        if row.state in ("failed", "lost")
        and (row.trial.id not in before or len(before[row.trial.id].attempts) < len(row.attempts))
    ]
    found = []
    if failed:
        causes = Counter(CAUSES.get(row.cause or "", row.cause or "lost") for row in failed)
        who = failed[0].trial.name if len(failed) == 1 else f"{len(failed):,} trials"
        found.append((f"{who} failed: {', '.join(causes)}", True))
    if new.done and not old.done:
        counts = ", ".join(f"{count:,} {state}" for state, count in new.counts.items())
        found.append((f"The sweep has ended: {counts}", False))
    return found


class Tracker:
    """One loop for each sweep, so a backend that hangs delays no other.

    Screens subscribe to `changed`, which carries each new Status, and start from `status(name)`.
    """

    def __init__(self, app: App[Any]) -> None:
        self.changed: Signal[Status] = Signal(app, "status")
        self.in_view = ""
        self._app = app
        self._followed: dict[str, _Followed] = {}

    def sweep(self, name: str) -> OpenSweep | None:
        return self._followed[name].sweep if name in self._followed else None

    def status(self, name: str) -> Status | None:
        return self._followed[name].status if name in self._followed else None

    def statuses(self) -> list[Status]:
        return [entry.status for entry in self._followed.values() if entry.status]

    def follow(self, sweep: OpenSweep) -> OpenSweep:
        """Start ticking a sweep, or look at it again now. Returns the handle that is ticked."""
        if sweep.name not in self._followed:
            entry = self._followed[sweep.name] = _Followed(sweep)
            self._app.run_worker(self._keep(entry), group="tracker")
        self._followed[sweep.name].wake.set()
        return self._followed[sweep.name].sweep

    def drop(self, name: str) -> None:
        if entry := self._followed.pop(name, None):
            entry.wake.set()

    async def _keep(self, entry: _Followed) -> None:
        from ftsweep.service.tick import tick

        name = entry.sweep.name
        ticking: asyncio.Task[Status] | None = None
        while self._followed.get(name) is entry:
            entry.wake.clear()
            try:
                # The files are shown first, and again while a slow backend holds up the tick.
                if entry.status is None or ticking:
                    self._publish(entry, await in_thread(entry.sweep.status))
                ticking = ticking or asyncio.create_task(in_thread(partial(tick, entry.sweep)))
                await asyncio.wait([ticking], timeout=_IN_VIEW)
                if ticking.done():
                    finished, ticking = ticking, None
                    self._publish(entry, finished.result())
            except FtsweepError as error:
                if entry.status is None:
                    self._app.notify(str(error), title=name, severity="error", timeout=30)
                    self.drop(name)
                    return
                self._publish(entry, replace(entry.status, unreachable=str(error)))
            done = entry.status is not None and entry.status.done
            if done and name != self.in_view and not ticking:
                self.drop(name)
            with contextlib.suppress(TimeoutError):
                pause = _IN_VIEW if name == self.in_view and not done else _OUT_OF_VIEW
                await asyncio.wait_for(entry.wake.wait(), pause)

    def _publish(self, entry: _Followed, status: Status) -> None:
        old, entry.status = entry.status, status
        for text, bad in news(old, status) if old else ():
            self._app.notify(text, title=status.name, severity="error" if bad else "information")
        self.changed.publish(status)
