"""The table behind every list. Its cost follows the rows in view, not the rows that it holds."""

from __future__ import annotations

import asyncio
import textwrap
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rich.cells import cell_len
from textual import events
from textual.binding import Binding
from textual.message import Message
from textual.strip import Strip

from ftsweep.tui.safe_text import literal
from ftsweep.tui.widgets.canvas import Canvas, Span, fit, span_width
from ftsweep.tui.widgets.columns import GAP, Column, Sort, allot

__all__ = ["Column", "VirtualTable"]

T = TypeVar("T")
_GUTTER = 2
_REST = 0.06  # seconds; longer than a held key takes to repeat
_Cells = tuple[tuple[Span, ...], ...]


@dataclass
class _TableMessage(Message):
    table: VirtualTable[Any]
    row: Any  # the cursor's; None in an empty table

    @property
    def control(self) -> VirtualTable[Any]:
        return self.table


class VirtualTable(Canvas, Generic[T], can_focus=True):
    """A table with a cursor and marks, which reads only the rows in view.

    `rows` may be any Sequence, a lazy one too. The cursor and marks follow `key(row)`.
    """

    DEFAULT_CSS = "VirtualTable { height: 1fr; }"
    BINDINGS = [
        Binding("down,j", "move(1)", "Down", show=False, id="list.down"),
        Binding("up,k", "move(-1)", "Up", show=False, id="list.up"),
        Binding("pagedown", "page(1)", "Page down", show=False, id="list.page_down"),
        Binding("pageup", "page(-1)", "Page up", show=False, id="list.page_up"),
        Binding("g,home", "first", "First row", show=False, id="list.first"),
        Binding("G,end", "last", "Last row", show=False, id="list.last"),
    ]

    class Highlighted(_TableMessage):
        """The cursor is on another row."""

    class Rested(_TableMessage):
        """The cursor has stopped. A pane that follows this is not redrawn while a key is held."""

    class Selected(_TableMessage):
        """A row was double-clicked. Screens bind `enter` themselves, to say what it does."""

    @dataclass
    class HeaderClicked(Message):
        column: str  # its id

    def __init__(
        self,
        columns: Sequence[Column[T]] = (),
        *,
        key: Callable[[T], Hashable],
        empty: str = "",
        mark: str = "●",
        id: str | None = None,
    ) -> None:
        super().__init__(id=id)
        self.columns = columns
        self.rows: Sequence[T] = ()
        self.cursor = 0
        self.marks: set[Any] = set()
        self.empty = empty  # what an empty table says
        self.sorted_by: Sort = None  # for the titles only: the owner sorts the rows
        self.steered = False  # a field that has the focus moves the cursor
        self.shown: set[str] = set()  # the ids of the columns that fit
        self._key = key
        self._mark = mark
        self._top = 0
        self._widths: tuple[int, ...] = ()  # of each column as last drawn; 0 if it did not fit
        self._rest: asyncio.TimerHandle | None = None
        self._wanted: dict[str, int] = {}  # the widest cell seen so far, by column id
        self._cells: dict[int, _Cells] = {}  # of the rows in view, by index
        self._strips: dict[Hashable, Strip] = {}  # the lines last drawn, by what they show

    @property
    def current(self) -> T | None:
        """The cursor's row."""
        return self.rows[self.cursor] if self.rows else None

    @property
    def marked(self) -> list[T]:
        """The marked rows among those that the table holds, in its order."""
        return [row for row in self.rows if self._key(row) in self.marks] if self.marks else []

    @property
    def in_view(self) -> Sequence[T]:
        """The rows that were last drawn."""
        return [self.rows[index] for index in self._cells if index < len(self.rows)]

    def selected(self) -> list[T]:
        """What an action applies to: the marked rows, or else the cursor's."""
        return self.marked or ([self.rows[self.cursor]] if self.rows else [])

    def set_columns(self, columns: Sequence[Column[T]]) -> None:
        self.columns = columns
        self._wanted.clear()
        self.update()

    def set_rows(self, rows: Sequence[T], follow: bool = True) -> None:
        """Show other rows. Without `follow` the cursor goes to the top, with no search."""
        before = self._key(self.rows[self.cursor]) if self.rows else None
        self.rows = rows
        found = self._find(before) if follow else 0
        place = max(0, min(self.cursor, len(rows) - 1)) if found is None else found
        self._top += place - self.cursor
        self.cursor = place
        self.update()
        if (self._key(rows[place]) if rows else None) != before:
            self._moved()

    def update(self) -> None:
        """Read the cells in view again, and repaint those that changed."""
        self._cells.clear()
        self.repaint()

    def move_to(self, index: int) -> None:
        index = max(0, min(index, len(self.rows) - 1))
        if index != self.cursor:
            self.cursor = index
            self.repaint()
            self._moved()

    def go_to(self, key: Hashable) -> None:
        if (index := self._find(key)) is not None:
            self.move_to(index)

    def toggle_mark(self) -> None:
        """Mark or unmark the cursor's row, and step down."""
        if self.rows:
            self.marks ^= {self._key(self.rows[self.cursor])}
            self.move_to(self.cursor + 1)
            self.repaint()

    def toggle_all(self) -> None:
        """Mark every row, or clear the marks if every row has one."""
        keys = set(map(self._key, self.rows))
        self.set_marks(() if keys <= self.marks else keys | self.marks)

    def set_marks(self, keys: Iterable[Hashable]) -> None:
        self.marks = set(keys)
        self.repaint()

    @property
    def moving(self) -> bool:
        """Whether the cursor moved a moment ago, so that `Rested` is still to come."""
        return self._rest is not None

    def _moved(self) -> None:
        self.post_message(self.Highlighted(self, self.current))
        if self._rest:
            self._rest.cancel()
        self._rest = asyncio.get_running_loop().call_later(_REST, self._rested)

    def _rested(self) -> None:
        self._rest = None
        self.post_message(self.Rested(self, self.current))

    def _find(self, key: Hashable | None) -> int | None:
        if key is None:
            return None
        if self.cursor < len(self.rows) and self._key(self.rows[self.cursor]) == key:
            return self.cursor
        return next((i for i, found in enumerate(map(self._key, self.rows)) if found == key), None)

    def action_move(self, step: int) -> None:
        self.move_to(self.cursor + step)

    def action_page(self, step: int) -> None:
        distance = step * max(1, self.size.height - 1)
        self._top += distance
        self.move_to(self.cursor + distance)

    def action_first(self) -> None:
        self.move_to(0)

    def action_last(self) -> None:
        self.move_to(len(self.rows) - 1)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset and not offset.y and self.rows:
            edge = _GUTTER
            for column, width in zip(self.columns, self._widths, strict=False):
                if width and offset.x < (edge := edge + width + GAP):
                    self.post_message(self.HeaderClicked(column.id))
                    break
        elif offset and offset.y and self._top + offset.y <= len(self.rows):
            self.move_to(self._top + offset.y - 1)
            if event.chain == 2:
                self.post_message(self.Selected(self, self.current))

    def on_mouse_scroll_down(self) -> None:
        self.action_move(3)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-3)

    def forget(self) -> None:
        self._strips.clear()

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.repaint()

    def draw(self, width: int, height: int) -> list[Strip]:
        if not self.rows:
            return self._draw_empty(width, height)
        room = max(1, height - 1)
        if not self._top <= self.cursor < self._top + room:
            # Scrolling resends every line, so go half a page at a time rather than one line.
            self._top = self.cursor - room // 2
        self._top = max(0, min(self._top, len(self.rows) - room))
        view = range(self._top, min(self._top + room, len(self.rows)))
        self._cells = {i: self._cells.get(i) or self._read(self.rows[i]) for i in view}
        titles = tuple(((self._title(column), "muted"),) for column in self.columns)
        for column, title in zip(self.columns, titles, strict=True):
            self._widen_for(column, title)
        allotted = allot(self.columns, self._wanted, width - _GUTTER - 2)
        self.shown = set(allotted)
        widths = self._widths = tuple(allotted.get(column.id, 0) for column in self.columns)

        lines: list[tuple[_Cells, bool, str, str]] = [(titles, False, "bold", " ")]
        cursor_tone = "cursor" if self.has_focus or self.steered else "rest"
        for y, index in enumerate(view):
            marked = bool(self.marks) and self._key(self.rows[index]) in self.marks
            over = cursor_tone if index == self.cursor else ""
            lines.append((self._cells[index], marked, over, self._scrollbar(y, room)))
        kept, self._strips = self._strips, {}
        strips = []
        for line in lines:
            content = (line, widths, width)
            self._strips[content] = kept.get(content) or self._draw_row(*line, widths, width)
            strips.append(self._strips[content])
        return strips

    def _title(self, column: Column[T]) -> str:
        if self.sorted_by and self.sorted_by[0] == column.id:
            return ("▼" if self.sorted_by[1] else "▲") + literal(column.title.lstrip())
        return literal(column.title)

    def _read(self, row: T) -> _Cells:
        cells = []
        for column in self.columns:
            cell = column.cell(row)
            if isinstance(cell, str):
                cell = [(cell, column.tone if isinstance(column.tone, str) else column.tone(row))]
            cells.append(tuple((literal(text[:1000]), tone) for text, tone in cell))
            self._widen_for(column, cells[-1])
        return tuple(cells)

    def _widen_for(self, column: Column[T], cell: Sequence[Span]) -> None:
        # Columns only grow, so they do not jitter as rows scroll by or values change.
        self._wanted[column.id] = max(self._wanted.get(column.id, 0), span_width(cell))

    def _scrollbar(self, y: int, room: int) -> str:
        if len(self.rows) <= room:
            return " "
        size = max(1, room * room // len(self.rows))
        start = round(self._top * (room - size) / (len(self.rows) - room))
        return "┃" if start <= y < start + size else " "

    def _draw_row(
        self, cells: _Cells, marked: bool, over: str, bar: str, widths: Sequence[int], width: int
    ) -> Strip:
        spans: list[Span] = [(fit(self._mark, _GUTTER), "mark") if marked else (" " * _GUTTER, "")]
        for column, cell, room in zip(self.columns, cells, widths, strict=True):
            if not room:
                continue
            for text, tone in cell[:-1]:
                spans.append((fit(text, min(cell_len(text), room)), tone))
                room -= cell_len(spans[-1][0])
            text, tone = cell[-1] if cell else ("", "")
            spans.append((fit(text, room, column.right, column.middle) + " " * GAP, tone))
        edge = self.strip([(bar, "muted" if bar.strip() else "")], 1)
        return Strip.join([self.strip(spans, width - 1, over), edge]).simplify()

    def _draw_empty(self, width: int, height: int) -> list[Strip]:
        lines = [
            line
            for paragraph in self.empty.split("\n")
            for line in textwrap.wrap(paragraph, max(10, width - 4)) or [""]
        ]
        blank = [""] * max(0, (height - len(lines)) // 3)
        return [self.strip([(line.center(width), "muted")], width) for line in blank + lines]
