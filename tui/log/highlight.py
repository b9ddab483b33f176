"""Tones for a log line that has no colours of its own: errors stand out, and clutter recedes."""

from __future__ import annotations

import re

from ftsweep.conventions.metrics import METRIC_NAME, TIMING_ENDINGS
from ftsweep.logs.failure_causes import find_error

_LONGEST = 2000  # characters that are looked at
_NUMBER = r"[-+]?(?:\d+\.?\d*(?:e[-+]?\d+)?|\.\d+|nan|inf)"
_PAIR = re.compile(
    rf"""(?<![\w/.-])([a-z][\w/.-]{{0,80}})['"]? ?[:=] ?['"]?({_NUMBER})(?![\w:.])""", re.I
)
_PROGRESS_BAR = re.compile(r"\d%\|.*\|")
_TRACEBACK = "Traceback (most recent call last)"


def highlights(line: str) -> list[tuple[int, int, str]]:
    """Parts of the line as (start, end, tone). A later part goes over an earlier one."""
    head = line[:_LONGEST]
    scores = [
        pair
        for pair in _PAIR.finditer(head)
        if METRIC_NAME.search(pair[1].lower()) and not pair[1].endswith(TIMING_ENDINGS)
    ]
    is_record = scores and head.lstrip().startswith("{")  # a metric may be named `word_error`
    if not is_record and (_TRACEBACK in head or find_error(f"{head}\n".encode()) is not None):
        return [(0, len(line), "error")]
    if not scores and not _PROGRESS_BAR.search(head):
        return []
    parts = [(0, len(line), "muted")]
    for pair in scores:
        finite = not pair[2].lower().endswith(("nan", "inf"))
        parts += [(*pair.span(1), ""), (*pair.span(2), "bold" if finite else "error")]
    return parts
