"""Write-once files that are safe on network file systems, and the names of an attempt's files.

An attempt's files share one prefix. Each has one writer, and all but the log, the times and the
heartbeat are written once. A requeue re-enters as the same attempt, with a run number above 0.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

FORMAT = 1  # of job records, unless `encode` is given another; see store/formats.py

CLAIM = ".claim"  # who may run the attempt: a job, or nobody ("void")
START = ".start"  # followed by the run number, for runs after the claim's
EXIT = ".exit"  # followed by the run number
STOP = ".stop"  # asks the runner to end the job
BEAT = ".beat"  # touched while the runner lives
LOG = ".log"
TIMES = ".times"  # lines of "<Unix time> <size of the log>"
WHOLE = ".whole"  # a hosted job's log has been copied to its end

MARKER = "FTSWEEP_ATTEMPT"  # in the environment of every process of a job


def open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


def write_temporary(beside: str, data: bytes, durable: bool = True) -> str:
    path = os.path.join(os.path.dirname(beside), f".tmp-{os.urandom(8).hex()}")
    try:
        with open(path, "xb", opener=open_private) as file:
            file.write(data)
            file.flush()
            if durable:
                os.fsync(file.fileno())
    except OSError:
        discard(path)
        raise
    return path


def link(source: str, path: str) -> bool:
    """Give `source` the name `path`. False if another file has it."""
    try:
        os.link(source, path)
    except OSError as error:
        # NFS can report failure for a link that worked.
        with contextlib.suppress(OSError):
            return os.path.samefile(source, path)
        if isinstance(error, FileExistsError):
            return False
        raise
    return True


def publish(path: str, data: bytes) -> bool:
    """Create `path` whole, or return False because someone else did."""
    temporary = write_temporary(path, data)
    try:
        return link(temporary, path)
    finally:
        discard(temporary)


def replace(path: str, data: bytes) -> None:
    """Put a new version of a cache in place."""
    temporary = write_temporary(path, data, durable=False)
    try:
        os.replace(temporary, path)
    except OSError:
        discard(temporary)
        raise


def discard(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def encode(**fields: Any) -> bytes:
    return json.dumps({"format": FORMAT, **fields}).encode()


def read(path: str) -> dict[str, Any]:
    """A record's fields, or none if it is absent or damaged."""
    try:
        with open(path, "rb") as file:
            fields = json.load(file)
    except (OSError, ValueError):
        return {}
    return fields if isinstance(fields, dict) else {}


def machine() -> str:
    """Names the space in which a process id means something."""
    try:
        return f"{os.uname().nodename} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return os.uname().nodename
