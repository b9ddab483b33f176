"""How far this host's clock is from a job's. Each is held against the file server's."""

from __future__ import annotations

import math
import os
import time

from ftsweep import debug
from ftsweep.runner import records
from ftsweep.store.decisions import Key
from ftsweep.store.folder import Folder
from ftsweep.store.job_records import Start

TOLERANCE = 120  # seconds; a smaller gap can be a slow write
_MEASURE_SECONDS = 3600


class Clocks:
    """The gaps between clocks, in seconds. One that cannot be measured counts as none."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._ours, self._measured = 0.0, -math.inf
        self._theirs: dict[str, float] = {}  # by start record: its host's lead on the server

    def lead_on_server(self) -> float:
        """How far this host is ahead of the file server. It makes no file, so it needs no room."""
        if time.monotonic() - self._measured >= _MEASURE_SECONDS:
            self._measured = time.monotonic()
            with debug.ignoring(OSError):
                before = time.time()
                os.utime(self._folder.path)
                server = os.path.getmtime(self._folder.path)
                # Ours is read on both sides, so that a stall is no gap.
                self._ours = min(max(before, server), time.time()) - server
        return self._ours

    def lead_on_job(self, key: Key, start: Start) -> float:
        """How far this host is ahead of the one that wrote the attempt's newest start record."""
        if start.is_here:
            return 0.0
        path = self._folder.prefix(key)
        path += f"{records.START}{start.run}" if start.run else records.CLAIM
        if path not in self._theirs:
            self._theirs[path] = 0.0
            with debug.ignoring(OSError):
                self._theirs[path] = start.time - os.path.getmtime(path)
        lead = self.lead_on_server() - self._theirs[path]
        return lead if abs(lead) > TOLERANCE else 0.0
