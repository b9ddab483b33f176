"""Devices, cores and queue places as locks on the host's own disk, shared by a user's sweeps.

A lock's file names its holder until the runner ends cleanly. So whoever takes a lock that still
has a name in it knows that a runner was killed, and first ends what its job left behind.
"""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import time
from collections.abc import Iterable
from pathlib import Path

from ftsweep import debug
from ftsweep.errors import BackendError, Problem
from ftsweep.runner.records import MARKER, open_private


def folder() -> Path:
    # Not TMPDIR, which differs between shells, nor XDG_RUNTIME_DIR, which goes at logout.
    path = Path(os.environ.get("FTSWEEP_LOCKS") or f"/tmp/ftsweep-{os.getuid()}")
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.lstat().st_uid != os.getuid():
        remedy = "Set FTSWEEP_LOCKS to a folder of your own on this host's disk."
        raise BackendError(Problem("belongs to another user", remedy, file=str(path)))
    return path


def name_for(*parts: object) -> str:
    """A short file name that stands for these values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def take(name: str, wait: bool = False) -> int | None:
    """An open file that holds the lock, or None if it is taken."""
    lock = open_private(str(folder() / name.replace("/", "_")), os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(lock)
        return None
    return lock


def is_taken(name: str) -> bool:
    lock = take(name)
    if lock is not None:
        os.close(lock)
    return lock is None


def take_some(names: Iterable[str], count: int) -> dict[str, int] | None:
    """`count` of these locks, or none at all."""
    held: dict[str, int] = {}
    for name in names:
        if len(held) == count:
            break
        if (lock := take(name)) is None:
            continue
        last_holder = os.fsdecode(os.pread(lock, 8192, 0))
        if last_holder and not end_leftovers(last_holder):
            os.close(lock)
        else:
            held[name] = lock
    if len(held) == count:
        return held
    release(held.values())
    return None


def sign(lock: int, holder: str) -> None:
    """Write into a lock's file which attempt holds it."""
    os.ftruncate(lock, 0)
    os.pwrite(lock, os.fsencode(holder), 0)


def release(locks: Iterable[int]) -> None:
    for lock in locks:
        os.close(lock)


def end_leftovers(records: str) -> bool:
    """Kill the processes of an attempt whose runner is dead. False if some will not die."""
    import psutil

    deadline = time.monotonic() + 5
    while time.monotonic() < deadline:
        found = False
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):  # another user's, or just ended
                process = psutil.Process(pid)
                if pid != os.getpid() and process.environ().get(MARKER) == records:
                    found = True
                    debug.log("killing process %s, left behind by %s", pid, records)
                    process.kill()
        if not found:
            return True
        time.sleep(0.05)
    return False
