"""Counts and short lists in words, for the messages of every layer."""

from __future__ import annotations

from collections.abc import Sequence


def counted(number: int, noun: str = "trial") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more
