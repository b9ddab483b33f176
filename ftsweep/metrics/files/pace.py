"""How often a running trial's files are looked at, so that a large sweep stays light."""

from __future__ import annotations

import time

from msgspec import Struct

# File calls a second, for all of a sweep's running trials together.
_SEARCH_RATE, _READ_RATE = 4, 6
_SHORTEST_SEARCH_PAUSE = 2  # seconds


class Look(Struct):
    """What may be done now for one trial, and then what it cost."""

    search: bool = True  # list its folders for new files and checkpoints
    read: bool = True  # read the files that are known
    search_calls: int = 0
    read_calls: int = 0


class Pace:
    """After each look, a trial waits until its share of the calls has paid for it."""

    def __init__(self) -> None:
        self._searched: dict[str, tuple[float, int]] = {}  # by trial: when, and at what cost
        self._read: dict[str, tuple[float, int]] = {}

    def allow(self, trial_id: str) -> Look:
        now, running = time.monotonic(), len(self._searched)
        if trial_id not in self._searched:
            return Look()
        searched, calls = self._searched[trial_id]
        search = now - searched >= max(_SHORTEST_SEARCH_PAUSE, calls * running / _SEARCH_RATE)
        read, calls = self._read[trial_id]
        return Look(search=search, read=now - read >= calls * (running - 1) / _READ_RATE)

    def charge(self, trial_id: str, look: Look, is_running: bool) -> None:
        now = time.monotonic()
        if not is_running:
            self._searched.pop(trial_id, None)
            self._read.pop(trial_id, None)
            return
        if look.search:
            self._searched[trial_id] = now, look.search_calls
        if look.read:
            self._read[trial_id] = now, look.read_calls
