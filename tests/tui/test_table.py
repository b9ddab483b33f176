"""The virtual table, on a screen of its own."""

import random
from collections.abc import Sequence

from hypothesis import given
from hypothesis import strategies as st

from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.widgets.columns import GAP, allot
from ftsweep.tui.widgets.table import Column, VirtualTable
from tests.support.app import running

COLUMNS = [
    Column("name", lambda row: f"row-{row[0]}", 100),
    Column("filler", lambda row: "f" * 24, 10),
    Column("value", lambda row: row[1], 90),
]


class Listed(BaseScreen):
    def body(self):
        self.table = VirtualTable(COLUMNS, key=lambda row: row[0], empty="Nothing here")
        yield self.table


class Counted(Sequence):
    read = 0

    def __len__(self):
        return 1_000_000

    def __getitem__(self, index):
        self.read += 1
        return index, "v"


async def test_keys_move_through_a_million_rows_and_read_only_those_in_view(ws):
    async with running(ws, Listed) as user:
        await user.sees("Nothing here")
        table, rows = user.screen.table, Counted()
        table.set_rows(rows)
        places = []
        for key in ("j", "down", "k", "pagedown", "pageup", "G", "j", "up", "g", "k"):
            await user.press(key)
            places.append(table.cursor)
            assert f"row-{table.cursor} " in user.text()
        assert places == [1, 2, 1, 22, 1, 999_999, 999_999, 999_998, 0, 0]
        assert rows.read < 500


async def test_the_cursor_and_marks_stay_on_their_rows_while_2000_are_shuffled(ws):
    shuffler = random.Random(0)
    rows = [(index, "v") for index in range(2000)]
    async with running(ws, Listed) as user:
        table, marked = user.screen.table, set()
        table.set_rows(rows)
        for turn in range(12):
            marked ^= {table.current[0]}
            table.toggle_mark()
            await user.press("j")
            under_cursor = table.current[0]
            rows = [(key, f"v{turn}") for key, _ in shuffler.sample(rows, len(rows))]
            table.set_rows(rows)
            assert table.current == (under_cursor, f"v{turn}")
            assert f"v{turn}" in user.line(f"row-{under_cursor} ")
            assert {key for key, _ in table.marked} == marked


async def test_only_changed_cells_in_view_are_refreshed(ws, monkeypatch):
    rows = [(index, "100") for index in range(500)]
    async with running(ws, Listed) as user:
        table = user.screen.table
        table.set_rows(rows)
        await user.sees("row-3")
        refreshed = []
        monkeypatch.setattr(table, "refresh", lambda *regions: refreshed.append(regions))
        table.set_rows([*rows[:400], (400, "999"), *rows[401:]])
        assert refreshed == []
        table.set_rows([*rows[:3], (3, "101"), *rows[4:]])
        assert [(region.y, region.size) for (region,) in refreshed] == [(4, (1, 1))]


async def test_the_least_important_column_goes_first_and_text_is_literal(ws):
    async with running(ws, Listed, size=(44, 10)) as user:
        user.screen.table.set_rows([(1, "[/INST] [b \x1b[2J\nx")])
        await user.sees(r"[/INST] [b \x1b[2J\nx")
        assert "filler" not in user.text()
        await user.pilot.resize_terminal(80, 10)
        await user.sees("filler")


@given(st.lists(st.tuples(st.integers(1, 90), st.integers(0, 9)), min_size=1), st.integers(1, 200))
def test_columns_never_overflow(specs, room):
    columns = [Column(str(i), str, importance) for i, (_, importance) in enumerate(specs)]
    widths = allot(columns, {str(i): width for i, (width, _) in enumerate(specs)}, room)
    assert sum(widths.values()) + GAP * (len(widths) - 1) <= room
    assert max(columns, key=lambda column: column.importance).id in widths
