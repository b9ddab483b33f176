"""Copy a default Lightning run's `metrics.csv` from the working directory to the trial's folder.

Without tensorboard, Lightning writes to the next free `lightning_logs/version_N`, on Slurm too.
Nothing there names the job, but the job's bar names N. Jobs that start at once can take one N.
"""

from __future__ import annotations

import contextlib
import csv
import io
import os
import re
from collections.abc import Collection

from ftsweep.runner import records
from ftsweep.runner.spec import Spec

_DEFAULT_LOGGER = b"will use `CSVLogger` as the default logger"
_VERSION = re.compile(rb"v_num(?:=|: )(\d+)")
_WINDOW = 1 << 18  # bytes at each end of the log
_LARGEST = 64 << 20


def adopt(spec: Spec, earlier: Collection[str]) -> None:
    """For a job that has succeeded, and so has flushed. `earlier` folders were there before it."""
    with contextlib.suppress(OSError, ValueError, KeyError, csv.Error):
        folder = _folder_named_in(spec["records"] + records.LOG)
        theirs, ours = os.path.join(spec["workdir"], folder), os.path.join(spec["dir"], folder)
        if not folder or folder in earlier or os.path.exists(ours):
            return
        with open(os.path.join(theirs, "metrics.csv"), "rb") as file:
            data = file.read(_LARGEST)
        if len(data) < _LARGEST and _has_one_writer(data.decode()):
            os.makedirs(ours)
            with open(os.path.join(ours, "metrics.csv"), "wb") as copy:
                copy.write(data)
            os.symlink(os.path.join(theirs, "checkpoints"), os.path.join(ours, "checkpoints"))


def _folder_named_in(log: str) -> str:
    with open(log, "rb") as file:
        if _DEFAULT_LOGGER not in file.read(_WINDOW):
            return ""
        file.seek(max(0, os.fstat(file.fileno()).st_size - _WINDOW))
        versions = set(_VERSION.findall(file.read()))
    return f"lightning_logs/version_{int(versions.pop())}" if len(versions) == 1 else ""


def _has_one_writer(text: str) -> bool:
    """Whether each row fits the header, and each metric's steps only rise."""
    rows, reached = csv.reader(io.StringIO(text)), dict[str, float]()
    header = next(rows, [])
    for cells in rows:
        if len(cells) != len(header):
            return False
        row = dict(zip(header, cells))
        step = float(row.pop("step"))
        for name in (name for name, cell in row.items() if cell and name != "epoch"):
            if step <= reached.get(name, -1):
                return False
            reached[name] = step
    return bool(reached)
