"""Whether a folder has room. Only a write can tell: a user's quota does not show as free space."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable

from ftsweep.runner import records

FULL = (errno.EDQUOT, errno.ENOSPC)
NO_ROOM_STATUS = 75  # EX_TEMPFAIL: the runner's exit status when it had no room to start in
_PROBE_BYTES = 16384


def nearest_folder(path: str) -> str:
    """The path itself, or the closest folder above it that exists."""
    path = os.path.abspath(path)
    while not os.path.isdir(path) and path != "/":
        path = os.path.dirname(path)
    return path


def lack_of_room(paths: Iterable[str], size: int = _PROBE_BYTES) -> str:
    """Which of these folders cannot take a new file of that size, and why. Empty if all can."""
    for folder in dict.fromkeys(map(nearest_folder, paths)):
        try:
            records.discard(records.write_temporary(f"{folder}/", bytes(size), durable=False))
        except OSError as error:
            if error.errno in FULL:
                return f"{folder}: {error.strerror}"
    return ""
