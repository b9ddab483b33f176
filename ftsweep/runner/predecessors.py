"""Earlier attempts that were given up without proof, and may still be using the trial's folder."""

from __future__ import annotations

import contextlib
import os
import re
import time

from ftsweep.runner import records


def is_runner(pid: int) -> bool:
    """Whether this process of this machine is a runner. Ids are reused, and clocks can be set."""
    try:
        with open(f"/proc/{pid}/cmdline", "rb") as file:
            return re.search(rb"/runner-\w+\.pyz\0", file.read()) is not None
    except OSError:
        return False


class Predecessor:
    """Asks one such attempt to stop, and watches for its end."""

    def __init__(self, prefix: str, patience: float) -> None:
        self._prefix = prefix
        self._patience = patience
        self._beat: int | None = None
        self._quiet_since = time.monotonic()
        with contextlib.suppress(OSError):  # whoever gave it up has usually asked already
            records.publish(prefix + records.STOP, records.encode(time=time.time()))

    def may_be_running(self) -> bool:
        """False once it has ended, or its heartbeat has stood still for the whole patience."""
        start = records.newest_start(self._prefix)
        if os.path.exists(f"{self._prefix}{records.EXIT}{start.get('run', 0)}"):
            return False
        if records.started_here(start):
            return is_runner(start["pid"])
        beat = None
        # Opening a file makes NFS ask its server, where a look at its name would not.
        with contextlib.suppress(OSError), open(self._prefix + records.BEAT, "rb") as file:
            beat = os.fstat(file.fileno()).st_mtime_ns
        if beat != self._beat:
            self._beat, self._quiet_since = beat, time.monotonic()
        return time.monotonic() - self._quiet_since < self._patience
