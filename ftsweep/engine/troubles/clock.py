"""Says so when this host's clock is wrong, since ages and running times are then wrong too."""

from __future__ import annotations

import os
import time

from ftsweep import debug
from ftsweep.runner import records
from ftsweep.store.folder import Folder

_TOLERANCE = 120  # seconds


def clock_notice(folder: Folder) -> str:
    """A new file's time is the file server's. Ours is read on both sides of it, for a stall."""
    with debug.ignoring(OSError):
        before = time.time()
        path = records.write_temporary(f"{folder.path}/", b"", durable=False)
        try:
            theirs = os.path.getmtime(path)
        finally:
            records.discard(path)
        ahead, behind = before - theirs, theirs - time.time()
        if (gap := max(ahead, behind)) > _TOLERANCE:
            way = "ahead of" if ahead > behind else "behind"
            return (
                f"This host's clock is {gap / 60:,.0f} min {way} the file server's, so running"
                " jobs' times, silences and GPU hours may be that far off."
            )
    return ""
