"""Runs the probe's shell script, and leaves none of its processes behind.

    python -Pm ftsweep.script.supervisor SCRIPT SECONDS

It ends them when the script ends, at the deadline, and when its own standard input closes, as that
does however ftsweep itself ends. As their subreaper it also finds those that left the group.
"""

from __future__ import annotations

import select
import signal
import sys
import time

from ftsweep.runner.tree import Tree, adopt_orphans

TIMED_OUT = 124
_POLL = 0.02  # seconds
_LONGEST_END = 10  # seconds: a process that is stuck on a file system cannot be killed


def supervise(script: str, seconds: float) -> int:
    adopt_orphans()
    tree, deadline = Tree(["bash", script], sys.stdout.fileno()), time.monotonic() + seconds
    while tree.reap() and tree.status is None and time.monotonic() < deadline:
        if select.select([sys.stdin], [], [], _POLL)[0]:
            break
    status, deadline = TIMED_OUT if tree.status is None else 0, time.monotonic() + _LONGEST_END
    while tree.reap() and time.monotonic() < deadline:
        tree.signal(signal.SIGKILL)
        time.sleep(_POLL)
    return status


if __name__ == "__main__":
    sys.exit(supervise(sys.argv[1], float(sys.argv[2])))
