"""How much of the disk a sweep takes: its records, its logs and its trials' folders."""

from __future__ import annotations

import os
import stat
import time
from collections.abc import Iterable, Iterator

from msgspec import Struct

from ftsweep import debug
from ftsweep.engine.state import SweepState
from ftsweep.metrics.source import is_here
from ftsweep.service.finished_sweeps import count_decisions
from ftsweep.store.folder import Folder
from ftsweep.store.scratch_logs import scratch_logs
from ftsweep.workspace import Workspace

_CACHE = "size.json"
_SECONDS_WHILE_OPEN, _SECONDS_WHEN_DONE = 60, 3600  # for which a measurement stands
_BLOCK = 512  # the unit of `st_blocks`


class _Measured(Struct):
    size: int
    time: float
    decisions: int
    was_open: bool = True


def disk_usage(sweep: SweepState, fresh: bool = False) -> int:
    """In bytes. A walk costs a file server much, so a recent answer stands unless `fresh`."""
    with sweep.lock:
        sweep.refresh()
        decisions, folders = sweep.ledger.length, _output_folders(sweep)
        is_open = bool(sweep.open)
    seconds = _SECONDS_WHILE_OPEN if is_open else _SECONDS_WHEN_DONE
    known = None if fresh else sweep.folder.read_cache(_CACHE, _Measured)
    if known and known.decisions == decisions and 0 <= time.time() - known.time < seconds:
        return known.size
    own = map(str, (sweep.folder.path, *scratch_logs(sweep.folder)))
    files = (info for top in (*folders, *own) for _, info in walk(top))
    size = sum({(info.st_dev, info.st_ino): _BLOCK * info.st_blocks for info in files}.values())
    sweep.folder.write_cache(_CACHE, _Measured(size, time.time(), decisions, is_open))
    return size


def cached_size(ws: Workspace, name: str) -> int | None:
    """The last measurement, with no walk. None if there is none, or the sweep has moved on."""
    known = Folder(ws.home, name).read_cache(_CACHE, _Measured)
    if not known or (known.was_open and time.time() - known.time > _SECONDS_WHILE_OPEN):
        return None
    return known.size if known.decisions == count_decisions(ws, name) else None


def _output_folders(sweep: SweepState) -> set[str]:
    """The sweep's own folder under `output`, which also holds frozen code and older attempts."""
    folders = set()
    for trial_id, attempts in sweep.attempts.items():
        trial = sweep.ledger.trial(trial_id)
        if is_here(trial, attempts[-1]) and not trial.parent:
            above = os.path.dirname(trial.dir)
            folders.add(above if os.path.basename(above) == sweep.name else trial.dir)
    return set(map(os.path.realpath, folders))


def walk(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """`top` and all that can be seen below it. A link is given as a link, and never followed."""
    paths = [top]
    while paths:
        path = paths.pop()
        with debug.ignoring(OSError):
            info = os.lstat(path)
            yield path, info
            if stat.S_ISDIR(info.st_mode):
                paths += (os.path.join(path, name) for name in os.listdir(path))


def freed_by(files: Iterable[os.stat_result]) -> int:
    """The bytes that deleting these would free. A file that has another name elsewhere stays."""
    names: dict[tuple[int, int], list[os.stat_result]] = {}
    for info in files:
        names.setdefault((info.st_dev, info.st_ino), []).append(info)
    return sum(
        _BLOCK * first.st_blocks
        for first, *others in names.values()
        if stat.S_ISDIR(first.st_mode) or first.st_nlink <= 1 + len(others)
    )
