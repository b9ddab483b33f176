"""Results as values, and the file that they are exported to."""

from __future__ import annotations

import os
from pathlib import Path

from msgspec import Struct

from ftsweep.errors import InputError, Problem
from ftsweep.metrics.curves import Point
from ftsweep.results.conclusions.charts import Chart
from ftsweep.results.conclusions.standings import Standings
from ftsweep.results.timeline import Account

FORMATS = {".csv": "csv", ".json": "json", ".md": "md", ".markdown": "md", ".html": "html"}
FIGURES = (".svg", ".pdf", ".png")


class About(Struct, frozen=True, kw_only=True):
    """What a report says of a sweep as a whole."""

    name: str
    description: str
    note: str
    commits: tuple[tuple[str, bool], ...]  # each with whether it had uncommitted edits


class Results(Struct, frozen=True, kw_only=True):
    """Ranked trials, with all that a report says about them. Dictionaries are by a row's key."""

    standings: Standings
    timelines: dict[str, tuple[Account, ...]]  # one for each attempt
    checkpoints: dict[str, list[str]]  # empty unless the format has them
    best_checkpoints: dict[str, str | None]
    prices: dict[str, float]
    columns: tuple[str, ...] | None  # None: the format's own
    curves: dict[str, dict[str, list[Point]]] | None  # if the rows are to be their points
    sweeps: tuple[About, ...]
    charts: tuple[Chart, ...]


def destination(path: str | Path) -> tuple[Path, bool]:
    """Where an export would go, and whether a file is there. Its ending must name a format."""
    target = Path(os.path.abspath(os.path.expanduser(path)))
    if target.suffix.lower() not in (*FORMATS, *FIGURES):
        remedy = "End the name in .csv, .json or .md; in .html; or in .svg, .pdf or .png."
        raise InputError(Problem("the name does not say which format", remedy, file=str(path)))
    return target, os.path.lexists(target)
