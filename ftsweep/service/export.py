"""A sweep's results as values, and the file that they are exported to."""

from __future__ import annotations

import itertools
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec import Struct

from ftsweep.errors import InputError, Problem
from ftsweep.results.ranking import Ranking
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.results.timeline import Account

FORMATS = {".csv": "csv", ".json": "json", ".md": "md", ".markdown": "md"}


class Results(Struct, frozen=True, kw_only=True):
    """Ranked trials, with all that a report says about them."""

    status: SweepStatus
    rows: tuple[TrialStatus, ...]  # best first
    by: Ranking
    timelines: dict[str, tuple[Account, ...]]  # by trial id: one for each attempt
    checkpoints: dict[str, list[str]]  # by trial id; empty unless they were asked for
    best_checkpoints: dict[str, str | None] = {}  # by trial id


def places(rows: Iterable[TrialStatus], by: Ranking) -> list[int | None]:
    """The place of each ranked row, from 1 in each of its groups. Only sound trials have one."""
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    return [None if by.score(row) is None else next(numbers[by.group(row)]) for row in rows]


def destination(path: str | Path) -> tuple[Path, bool]:
    """Where an export would go, and whether a file is there. Its ending must name a format."""
    target = Path(os.path.abspath(os.path.expanduser(path)))
    if target.suffix.lower() not in FORMATS:
        remedy = "End the name in .csv, .json or .md."
        raise InputError(Problem("the name does not say which format", remedy, file=str(path)))
    return target, os.path.lexists(target)
