"""The logs that a backend's `log_dir` keeps outside a sweep's folder."""

from __future__ import annotations

import os
from pathlib import Path

from ftsweep import debug
from ftsweep.runner import records
from ftsweep.store.folder import Folder


def scratch_logs(folder: Folder) -> list[Path]:
    """Where the links that runners left point. A link that a user made is not followed."""
    found = []
    with debug.ignoring(OSError), os.scandir(folder.attempts) as entries:
        for entry in entries:
            if entry.name.endswith(records.LOG) and entry.is_symlink():
                target = Path(os.readlink(entry))
                sweep, _, created = target.parent.name.rpartition("-")
                if (target.name, sweep) == (entry.name, folder.path.name) and created.isdecimal():
                    found.append(target)
    return found
