"""A table's columns, and which of them fit a width."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

from ftsweep.tui.widgets.canvas import Span

T = TypeVar("T")
GAP = 2
_MINOR = 30  # no column is squeezed to make room for one of less importance than this


@dataclass(frozen=True)
class Column(Generic[T]):
    """One column of a table.

    `cell` gives a row's text, or spans of (text, tone). It is called only for rows in view.
    """

    title: str
    cell: Callable[[T], str | Sequence[Span]]
    importance: int = 50  # when room is short, the lowest go first
    tone: str | Callable[[T], str] = ""
    right: bool = False  # aligned right, as numbers are
    squeeze: int = 24  # it may be cut to this width to make room for other columns
    middle: bool = False  # cut from the middle
    key: str = ""  # needed only where titles repeat

    @property
    def id(self) -> str:
        return self.key or self.title


def allot(columns: Sequence[Column[T]], wanted: Mapping[str, int], room: int) -> dict[str, int]:
    """The width of each column that fits in `room`, by its id.

    In order of importance, columns get their squeezed width, and are then widened towards `wanted`.
    """
    ranked = sorted(columns, key=lambda column: -column.importance)
    widths: dict[str, int] = {}
    room += GAP
    for _, group in groupby(ranked, key=lambda column: column.importance < _MINOR):
        tier = list(group)
        for column in tier:
            least = min(wanted[column.id], column.squeeze)
            if not widths:
                least = max(1, min(least, room - GAP))
            if least and least + GAP <= room:
                widths[column.id] = least
                room -= least + GAP
        for column in tier:
            if column.id in widths:
                more = max(0, min(room, wanted[column.id] - widths[column.id]))
                widths[column.id] += more
                room -= more
    return widths
