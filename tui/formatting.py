"""Numbers, times and reasons, as short as a cell needs them."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from itertools import pairwise
from math import isfinite

from ftsweep.sweep.states import State
from ftsweep.tui.theme import STATE_TONES
from ftsweep.tui.widgets.canvas import Span

_LEVELS = "▁▂▃▄▅▆▇"  # the full block would touch the row above


def number(value: float | None) -> str:
    """Four significant digits, or a whole number from 1,000 to a billion."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:#.4g}"


def duration(seconds: float | None) -> str:
    """The two largest units, such as `3h05m`."""
    if seconds is None:
        return ""
    minutes, second = divmod(max(0, int(seconds)), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d{hour:02}h"
    if hours:
        return f"{hour}h{minute:02}m"
    return f"{minute}m{second:02}s" if minute else f"{second}s"


def ago(moment: float, now: float) -> str:
    """How long ago, coarsely: a label that changes every second is resent every second."""
    seconds = now - moment
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return f"{seconds // 10 * 10:.0f} s ago" if seconds >= 10 else "just now"


def clock(moment: float | None) -> str:
    return "" if moment is None else time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def state_counts(counts: Mapping[State, int]) -> list[Span]:
    return [
        (f"{'  ' if index else ''}{count:,} {state}", STATE_TONES[state])
        for index, (state, count) in enumerate(counts.items())
    ]


def sparkline(values: Sequence[float], width: int) -> str:
    """A curve in at most `width` cells, on its own scale. `!` is a value that is not finite."""
    cells = min(width, len(values))
    if cells < 2:
        return ""
    edges = [len(values) * n // cells for n in range(cells + 1)]
    means = [sum(v / (b - a) for v in values[a:b]) for a, b in pairwise(edges)]
    finite = list(filter(isfinite, means)) or [0.0]
    low, span = min(finite) / 2, max(finite) / 2 - min(finite) / 2  # halved, so as not to overflow

    def level(mean: float) -> str:
        height = (mean / 2 - low) / span if span > abs(low) * 1e-9 else 0.5
        return _LEVELS[round(height * (len(_LEVELS) - 1))]

    return "".join(level(mean) if isfinite(mean) else "!" for mean in means)


def bar(fraction: float, width: int, tone: str) -> list[Span]:
    full = int(max(0.0, min(1.0, fraction)) * width)
    return [("■" * full, tone), ("·" * (width - full), "rule")]
