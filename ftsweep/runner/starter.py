"""Starts local runners by forking, which costs far less than an interpreter for each.

The dispatcher sends each job over the socket on standard input: a length with the job's open
locks attached, then JSON. A runner holds the locks until it ends.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import traceback

from ftsweep.runner.job import run_job
from ftsweep.runner.tree import adopt_orphans

LENGTH_BYTES = 8
MOST_FILES = 250  # in one message; Linux allows 253


def serve() -> int:
    adopt_orphans()  # loads what it needs once, before any fork
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    channel = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    files: list[int] = []
    while True:
        head, more, _, _ = socket.recv_fds(channel, LENGTH_BYTES, MOST_FILES)
        files += more
        if len(head) < LENGTH_BYTES:
            return 0
        length = int.from_bytes(head, "big")
        if length == 0:  # more locks follow
            continue
        body = channel.recv(length, socket.MSG_WAITALL)
        if len(body) < length:
            return 0
        if os.fork() == 0:
            channel.close()
            _become_runner(body, files[0], files[1:])
        while files:
            os.close(files.pop())


def _become_runner(body: bytes, ended: int, locks: list[int]) -> None:
    """`ended` is a pipe that wakes the dispatcher when it closes."""
    try:
        os.setsid()
        os.set_inheritable(ended, False)
        message = json.loads(body)
        os.environ.clear()
        os.environ.update(message["env"])
        os.umask(message["umask"])
        run_job(message["spec"], message["job"], release=lambda: _release(locks))
        _release(locks)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _release(locks: list[int]) -> None:
    while locks:
        with contextlib.suppress(OSError):
            os.ftruncate(locks[-1], 0)  # tells the next holder that nothing was left behind
        os.close(locks.pop())
