"""List the files under a folder that could hold metrics, in a bounded number of calls."""

from __future__ import annotations

import os
import re
from collections import deque
from pathlib import Path

from msgspec import Struct

from ftsweep import debug

MOST_FOLDERS = 200
_DEEPEST = 5
_CHECKPOINT = re.compile(r"checkpoints|(?:checkpoint|global_step|step|epoch|iter)[-_=]?\d+.*")
# Other ranks repeat the first one's metrics, and an evaluation is a job of its own.
_SKIPPED = re.compile(r"\..*|__pycache__|evaluations|rank[-_]?0*[1-9]\d*")


class Listing(Struct):
    paths: list[Path] = []
    folders: int = 0  # that were listed
    checkpoints: int = 0  # folders of them, which were not entered


def list_files(folder: str) -> Listing:
    """The files under a folder, the nearest first. It enters no checkpoint and no link."""
    listing = Listing()
    waiting = deque([(folder, 0)])
    while waiting and listing.folders < MOST_FOLDERS:
        parent, depth = waiting.popleft()
        listing.folders += 1
        with debug.ignoring(OSError), os.scandir(parent) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
            # Below a W&B run are only copies of files, and links to them.
            is_last = depth == _DEEPEST or any(entry.name.endswith(".wandb") for entry in entries)
            for entry in entries:
                # The runner links event files here from the working directory.
                if entry.is_file(follow_symlinks=False) or entry.name.startswith("events.out."):
                    listing.paths.append(Path(entry.path))
                elif entry.is_dir(follow_symlinks=False):
                    if _CHECKPOINT.fullmatch(entry.name):
                        listing.checkpoints += 1
                    elif not (is_last or _SKIPPED.fullmatch(entry.name)):
                        waiting.append((entry.path, depth + 1))
    return listing
