"""Work beside a job's command, in a process that can hang without holding up the job."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
from collections.abc import Callable, Collection

# A scheduler signals every process of a job. These processes end with their input instead.
_IGNORED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


def detach(work: Callable[[], None], keep: Collection[int]) -> None:
    """Do `work` in a process that is not our descendant, with only the open files in `keep`.

    Call it before `adopt_orphans`, which would make that process ours again.
    """
    child = os.fork()
    if child:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(child, 0)
        return
    try:
        if os.fork() == 0:
            signal.set_wakeup_fd(-1)
            for number in _IGNORED:
                signal.signal(number, lambda *_: None)
            _close_all_but(keep)
            work()
    finally:
        os._exit(0)


def _close_all_but(keep: Collection[int]) -> None:
    """Among the rest are the locks on a local job's devices, and the scheduler's output."""
    null = os.open(os.devnull, os.O_RDWR)
    for standard in {0, 1, 2}.difference(keep):
        os.dup2(null, standard)
    for name in os.listdir("/dev/fd"):
        if int(name) > 2 and int(name) not in keep:
            with contextlib.suppress(OSError):  # the listing's own
                os.close(int(name))


def start(work: Callable[[socket.socket], None], keep: Collection[int] = ()) -> socket.socket:
    """Detach `work` with one end of a connection, and return the other.

    If no process can be started, the connection is simply closed at the far end.
    """
    ours, theirs = socket.socketpair()
    with theirs, contextlib.suppress(OSError):
        detach(lambda: work(theirs), [theirs.fileno(), *keep])
    return ours


def is_closed(channel: socket.socket, seconds: float) -> bool:
    """Wait that long for the other end to close. It must be an end that sends nothing."""
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    return bool(poller.poll(seconds * 1000))
