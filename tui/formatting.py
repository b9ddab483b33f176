"""Numbers, times and reasons, as short as a cell needs them."""

from __future__ import annotations

import time
from collections.abc import Mapping

from ftsweep.sweep.states import State
from ftsweep.tui.theme import STATE_TONES
from ftsweep.tui.widgets.canvas import Span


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


def bar(fraction: float, width: int, tone: str) -> list[Span]:
    full = int(max(0.0, min(1.0, fraction)) * width)
    return [("■" * full, tone), ("·" * (width - full), "rule")]
