"""Final scores from JSON: an evaluator's results, or the Trainer's `all_results.json`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from ftsweep import debug
from ftsweep.conventions.goals import Goal
from ftsweep.metrics.files.search import list_files
from ftsweep.metrics.record import LONGEST_NAME, flatten, numbers_in

LARGEST_JSON = 64 << 20
MOST_SCORES = 1000  # lm-eval gives two or three for each task, and a group can have hundreds


class Scores(Struct):
    """Numbers that have no step."""

    values: dict[str, float] = {}
    goals: dict[str, Goal] = {}  # where the file itself says which way is better


def read_scores(folder: str, since: float = 0) -> Scores:
    """The scores in the JSON files under a folder that were written at or after `since`.

    The newest file wins. One that is half written, unreadable or not an object gives nothing.
    """
    found = []
    for path in list_files(folder).paths:
        with debug.ignoring(OSError, ValueError, RecursionError):
            if path.suffix == ".json":
                stat = path.stat()
                if stat.st_mtime >= since and stat.st_size <= LARGEST_JSON:
                    found.append((stat.st_mtime, scores_in(json.loads(path.read_bytes()))))
    merged = Scores()
    for _, scores in sorted(found, key=lambda pair: pair[0]):
        merged.values |= scores.values
        merged.goals |= scores.goals
    return merged


def scores_in(document: object) -> Scores:
    """The numbers of one JSON object. Nested names are joined by `/`, as in `arc_easy/acc`."""
    if not isinstance(document, dict):
        return Scores()
    scores = Scores()
    if isinstance(tasks := document.get("results"), dict):  # the rest describes the run
        for name, value, goal in _task_scores(tasks, document.get("higher_is_better")):
            scores.values[name] = value
            if goal:
                scores.goals[name] = goal
    else:
        scores.values = numbers_in(dict(flatten(document)))
    names = [n for n in scores.values if 0 < len(n) <= LONGEST_NAME and n.isprintable()]
    scores.values = {name: scores.values[name] for name in names[:MOST_SCORES]}
    return scores


def _task_scores(
    tasks: dict[str, Any], directions: object
) -> Iterator[tuple[str, float, Goal | None]]:
    """lm-eval's layout: `results.<task>.<metric>,<filter>`. A filter but `none` stays in a name."""
    for key, value in numbers_in(dict(flatten(tasks))).items():
        task, _, metric = key.partition("/")
        own = directions.get(task) if isinstance(directions, dict) else None
        higher = own.get(metric.partition(",")[0]) if isinstance(own, dict) else None
        goal: Goal | None = None if not isinstance(higher, bool) else "max" if higher else "min"
        yield key.removesuffix(",none"), value, goal
