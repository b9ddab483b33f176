"""Counts and short lists in words, for the messages of every layer."""

from __future__ import annotations

from collections.abc import Sequence


def counted(number: int, noun: str = "trial") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more


def duration(seconds: float) -> str:
    """A length of time to the second, the minute or the tenth of an hour."""
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{round(seconds / 3600, 1):g} h"


def size(count: float) -> str:
    """A number of bytes, in the units of `du -h`."""
    unit = "B"
    for larger in ("KiB", "MiB", "GiB", "TiB"):
        if count >= 999.5:
            count, unit = count / 1024, larger
    return f"{count:.1f} {unit}" if count < 9.95 and unit != "B" else f"{count:.0f} {unit}"
