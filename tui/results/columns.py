"""The columns of the ranking."""

from __future__ import annotations

from collections.abc import Callable

from ftsweep.results.comparison import setting
from ftsweep.results.ranking import Ranking
from ftsweep.results.status import TrialStatus
from ftsweep.tui import formatting
from ftsweep.tui.results.board import Board
from ftsweep.tui.results.labels import FEW_KEYS, name_room, titles
from ftsweep.tui.theme import STATE_TONES
from ftsweep.tui.widgets.canvas import Span
from ftsweep.tui.widgets.table import Column

_MOST_METRICS = 6


def ranking_columns(
    board: Board, place: Callable[[TrialStatus], int | None]
) -> list[Column[TrialStatus]]:
    """The table's columns. `place` is a function, since places change while the columns stay."""
    by = board.by
    others = [name for name in board.names if name not in (by.name, "epoch", *board.keys)]
    few = 0 < len(board.keys) <= FEW_KEYS  # then the values tell trials apart better than a name
    room = name_room(board.keys)
    return [
        Column("#", lambda row: str(place(row) or "-"), importance=99, tone="muted", right=True),
        Column(
            "trial",
            lambda row: row.trial.name,
            importance=75 if few else 95,
            tone="bold",
            squeeze=room,
            middle=True,
        ),
        _ranked(by),
        Column("state", _state, importance=98),
        *(_key(key, title, 90 if few else 70) for key, title in titles(board.keys).items()),
        Column("step", _step, importance=45, right=True),
        *(_metric(name, 60 - 10 * n) for n, name in enumerate(others[:_MOST_METRICS])),
    ]


def _key(key: str, title: str, importance: int) -> Column[TrialStatus]:
    return Column(
        title,
        lambda row: setting(row.trial, key),
        importance=importance,
        squeeze=13,
        middle=True,
        key=f"={key}",
    )


def _ranked(by: Ranking) -> Column[TrialStatus]:
    return Column(
        by.name,
        lambda row: formatting.number(by.value(row)),
        importance=100,
        tone=lambda row: "muted" if by.score(row) is None else "bold",
        right=True,
        squeeze=16,
        middle=True,
        key="ranked",
    )


def _metric(name: str, importance: int) -> Column[TrialStatus]:
    def cell(row: TrialStatus) -> str:
        return formatting.number(row.summary.metrics.get(name))

    return Column(name, cell, importance=importance, right=True, key=f"metric:{name}")


def _state(row: TrialStatus) -> list[Span]:
    return [("diverged", "accent") if row.summary.diverged else (row.state, STATE_TONES[row.state])]


def _step(row: TrialStatus) -> str:
    return "" if row.summary.step is None else f"{row.summary.step:,}"
