"""Find a line that looks like a metric, in a log that gave none to rank by."""

from __future__ import annotations

import os
import re
from collections.abc import Collection

from ftsweep import debug
from ftsweep.conventions.goals import known_goal
from ftsweep.conventions.metrics import (
    default_metric,
    is_training_loss,
    meaning,
    split_in,
    stand_ins,
)
from ftsweep.logs.terminal_text import words
from ftsweep.sweep.recipe import Metric

_TAIL = 32_768
_LONGEST_LINE, _SHOWN = 1000, 160
_FIGURE = re.compile(r"[A-Za-z%)\]\"'](?:[-@]\d+)?[:= \t]+-?\d*\.\d+(?![.:\w]\d)")


def unread_line(log: str, metric: Metric, read: Collection[str]) -> str:
    """The likeliest line near the log's end. Empty if there is none, or no call for one."""
    wanted = meaning(metric.name or "")
    if metric.name and not set(stand_ins(metric.name)).isdisjoint(map(meaning, read)):
        return ""
    default = None if metric.name else default_metric(read, metric.patterns)
    if default and (not is_training_loss(default) or any(_is_held_out(meaning(n)) for n in read)):
        return ""
    with debug.ignoring(OSError), open(log, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL))
        ends = file.read(_TAIL).splitlines()[::-1]
        # Beside a training loss, only what looks like an evaluation is news.
        if default:
            ends = [line for line in ends if re.search(rb"(?i)val|test|dev", line)]
        lines = [words(line).strip() for line in ends if len(line) < _LONGEST_LINE]
        lines = [line for line in lines if _FIGURE.search(line) and "%|" not in line]
        if default:
            lines = [line for line in lines if _is_held_out(line) and _names_a_score(line)]

        def likelihood(line: str) -> tuple[bool, ...]:
            has_name = bool(wanted) and wanted.rpartition("_")[2] in meaning(line)
            return has_name, _names_a_score(line), _is_held_out(line)

        best = max(lines, key=likelihood, default="")
        return best if len(best) <= _SHOWN else f"...{best[-_SHOWN:]}"
    return ""


def _names_a_score(line: str) -> bool:
    return any(map(known_goal, re.findall(r"[A-Za-z][\w@]*", line)))


def _is_held_out(line: str) -> bool:
    return bool(split_in(line.replace("_", " ")))
