"""Earlier attempts that were given up without proof, and may still be using the trial's folder."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import time
from typing import Any

from ftsweep.runner import proc, records

_LONGEST_LOOK = 2  # seconds; a longer one was a stall, in which no heartbeat could be written


def is_runner(start: dict[str, Any]) -> bool:
    """Whether the runner that wrote this start record, on this machine, lives. No clock is read."""
    if start.get("birth"):
        return bool(records.birth(start["pid"]) == start["birth"])
    is_ours = re.search(rb"/runner-\w+\.pyz\0", proc.read(start["pid"], "cmdline"))
    return is_ours is not None and start["pid"] != os.getpid()


def _kill_leftovers(prefix: str) -> bool:
    """Kill what an attempt's dead runner left on this machine. Return whether there was any."""
    marker = os.fsencode(prefix)
    left = [pid for pid in proc.pids() if proc.variable(pid, records.MARKER) == marker]
    for pid in left:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGKILL)
    return bool(left)


class Predecessor:
    """Asks one such attempt to stop, and watches for its end."""

    def __init__(self, prefix: str, patience: float) -> None:
        self._prefix = prefix
        self._patience = patience
        self._beat: int | None = None
        self._quiet, self._looked = 0.0, time.monotonic()
        with contextlib.suppress(OSError):  # whoever gave it up has usually asked already
            records.publish(prefix + records.STOP, records.encode(time=time.time()))

    def may_be_running(self) -> bool:
        """False once it has ended, or its heartbeat has stood still for the whole patience."""
        start = records.newest_start(self._prefix)
        if os.path.exists(f"{self._prefix}{records.EXIT}{start.get('run', 0)}"):
            return False
        if records.started_here(start):
            return is_runner(start) or _kill_leftovers(self._prefix)
        beat = None
        # Opening a file makes NFS ask its server, where a look at its name would not.
        with contextlib.suppress(OSError), open(self._prefix + records.BEAT, "rb") as file:
            beat = os.fstat(file.fileno()).st_mtime_ns
        now = time.monotonic()
        quiet = self._quiet + min(now - self._looked, _LONGEST_LOOK) if beat == self._beat else 0
        self._beat, self._quiet, self._looked = beat, quiet, now
        return quiet < self._patience
