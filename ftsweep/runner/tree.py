"""A command and all of its descendants."""

from __future__ import annotations

import contextlib
import os
import signal
import sys

from ftsweep.runner import proc, relay

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Become the parent of descendants whose own parent dies, as torchrun's workers' can."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Tree:
    """Starts a command in its own process group, with its output going to the open `log`.

    A command that is `spread` starts the job on its nodes, and hands each of them its input.
    """

    def __init__(self, argv: list[str], log: int, spread: bool = False) -> None:
        self._to_nodes: int | None
        stdin, self._to_nodes = os.pipe() if spread else (os.open(os.devnull, os.O_RDONLY), None)
        self.status: int | None = None  # the command's; a signal's number is negative
        self.pid = os.posix_spawnp(
            argv[0],
            argv,
            os.environ,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, stdin, 0),
                (os.POSIX_SPAWN_DUP2, log, 1),
                (os.POSIX_SPAWN_DUP2, log, 2),
            ],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT),
        )
        os.close(stdin)

    def reap(self) -> bool:
        """Collect the processes that have ended. False once none is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if pid == self.pid:
                self.status = os.waitstatus_to_exitcode(status)

    def signal(self, number: int) -> None:
        for pid in proc.descendants(os.getpid()) or [-self.pid]:  # without /proc, the process group
            with contextlib.suppress(OSError):
                os.kill(pid, number)

    def signal_trainers(self, number: int) -> bool:
        """Signal only the processes that train; see relay.py. False if surely none got it."""
        if self._to_nodes is None:
            return relay.signal_trainers(self.pid, number)
        with contextlib.suppress(OSError):  # srun has just ended
            os.write(self._to_nodes, b"%d\n" % number)
        return True
