"""A table's columns: which of them fit a width, and sorting by one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Generic, TypeVar

from ftsweep.tui.widgets.canvas import Span

T = TypeVar("T")
Sort = tuple[str, bool] | None  # a column's id, and whether descending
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
    order: Callable[[T], float | str | None] | None = None  # to sort by, if not by the cell

    @property
    def id(self) -> str:
        return self.key or self.title


def number_or_text(text: str) -> float | str | None:
    """What a cell sorts by. An empty one has nothing."""
    try:
        return value if math.isfinite(value := float(text)) else text
    except ValueError:
        return text or None


def ordered(
    rows: Iterable[T], order: Callable[[T], float | str | None], descending: bool
) -> list[T]:
    """The rows sorted, numbers apart from text. Those with no value come last."""
    keyed = [(order(row), row) for row in rows]
    present = [(isinstance(key, str), key, row) for key, row in keyed if key is not None]
    present.sort(key=lambda item: item[:2], reverse=descending)
    return [item[2] for item in present] + [row for key, row in keyed if key is None]


def sorted_rows(rows: Sequence[T], columns: Iterable[Column[T]], sort: Sort) -> Sequence[T]:
    """The rows in the order of the column that `sort` names, or as they are if there is none."""
    column = next((each for each in columns if sort and each.id == sort[0]), None)
    if not column or not sort:
        return rows

    def by_cell(row: T) -> float | str | None:
        cell = column.cell(row)
        return number_or_text(cell if isinstance(cell, str) else "".join(t for t, _ in cell))

    return ordered(rows, column.order or by_cell, sort[1])


def next_sort(sort: Sort, clicked: str) -> Sort:
    """Clicks on one title sort up, then down, and then put the list's own order back."""
    if not sort or sort[0] != clicked:
        return clicked, False
    return None if sort[1] else (clicked, True)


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
