"""The columns of the Jobs table: which a sweep has, how they read and how they sort."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ftsweep.results.comparison import setting, swept_keys
from ftsweep.results.ranking import Ranking, ranking
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.sweep.states import CAUSES, STATES
from ftsweep.tui import formatting
from ftsweep.tui.theme import STATE_TONES
from ftsweep.tui.widgets.canvas import Span
from ftsweep.tui.widgets.table import Column


@dataclass(frozen=True)
class Field:
    column: Column[TrialStatus]
    order: Callable[[TrialStatus], float | str | None]  # None goes last in both directions
    descending: bool = False  # at first


class Shape(NamedTuple):
    """What decides a sweep's columns. A column that would be empty is left out."""

    varying: tuple[str, ...]
    ranking: Ranking
    steps: bool
    progress: bool
    left: bool
    retried: bool
    noted: bool
    caused: bool  # some failure has a cause that says more than its state


def shape(status: SweepStatus) -> Shape:
    rows = status.rows
    return Shape(
        varying=tuple(swept_keys(rows)),
        ranking=ranking(status),
        steps=any(row.summary.step is not None for row in rows),
        progress=any(row.summary.progress is not None for row in rows),
        left=any(row.state == "running" and row.summary.total_steps for row in rows),
        noted=any(row.attempt.note for row in rows),
        retried=any(len(row.attempts) > 1 for row in rows),
        caused=any(row.cause not in (None, "error") for row in rows),
    )


def cause(row: TrialStatus) -> str:
    return CAUSES.get(row.cause, row.cause) if row.cause else ""


def _state(row: TrialStatus) -> list[Span]:
    spans: list[Span] = [(row.state, STATE_TONES[row.state])]
    if row.attempt.stuck:
        spans.append((" held" if row.attempt.note.startswith("held") else " stuck", "warning"))
    elif row.replaced_by:
        spans.append((" replaced", "muted"))
    return spans


def _progress(row: TrialStatus) -> list[Span]:
    done = row.summary.progress
    if done is None:
        return []
    tone = "primary" if row.state == "running" else "muted"
    return [*formatting.bar(done, 6, tone), (f" {int(done * 100):3}%", "")]


def _step(row: TrialStatus) -> str:
    step, total = row.summary.step, row.summary.total_steps
    return "" if step is None else f"{step:,}/{total:,}" if total else f"{step:,}"


def _elapsed(row: TrialStatus) -> float | None:
    return row.attempt.elapsed(time.time())


def _left(row: TrialStatus) -> float | None:
    return row.summary.seconds_left if row.state == "running" else None


def _varying(key: str, importance: int) -> Field:
    def text(row: TrialStatus) -> str:
        return setting(row.trial, key, absent="")

    def order(row: TrialStatus) -> float | str | None:
        spelt = text(row)
        try:
            return value if math.isfinite(value := float(spelt)) else spelt
        except ValueError:
            return spelt or None

    title = key.removeprefix("resources.")
    return Field(Column(title, text, importance, squeeze=13, middle=True, key=f"={key}"), order)


def _metric(by: Ranking, importance: int, marks: bool = False) -> Field:
    def cell(row: TrialStatus) -> list[Span]:
        if marks and row.summary.diverged:
            return [("diverged", "accent")]
        return [(formatting.number(by.value(row)), "muted" if by.score(row) is None else "")]

    name = by.name
    column: Column[TrialStatus] = Column(
        name,
        cell,
        importance,
        right=True,
        squeeze=12,
        middle=True,
        key=f"metric:{name}",
    )
    return Field(column, by.score, by.goal == "max")


def fields(shape: Shape) -> list[Field]:
    # A name is made of the values that vary. When they are few it adds little; when they are many
    # it is the short way to tell rows apart.
    few = 0 < len(shape.varying) <= 2
    name: Column[TrialStatus] = Column(
        "trial",
        lambda r: r.trial.name,
        42 if few else 95,
        "bold",
        squeeze=20 if few else 40,
        middle=True,
    )
    elapsed: Column[TrialStatus] = Column(
        "elapsed", lambda r: formatting.duration(_elapsed(r)), 82, right=True
    )
    left: Column[TrialStatus] = Column(
        "left", lambda r: formatting.duration(_left(r)), 60, "muted", right=True
    )
    attempt: Column[TrialStatus] = Column(
        "attempt", lambda r: str(r.attempt.number), 48, right=True
    )
    found = [
        Field(name, lambda row: row.trial.name),
        Field(Column("state", _state, 100), lambda row: STATES.index(row.state)),
        shape.caused and Field(Column("cause", cause, 65, "error", squeeze=10), lambda r: r.cause),
        *(_varying(key, 90 if few else 70) for key in shape.varying),
        shape.progress
        and Field(Column("progress", _progress, 75), lambda r: r.summary.progress, True),
        shape.steps
        and Field(Column("step", _step, 72, right=True), lambda r: r.summary.step, True),
        Field(elapsed, _elapsed, descending=True),
        shape.left and Field(left, _left),
        shape.ranking.name != "loss" and _metric(Ranking("loss"), 80),
        _metric(shape.ranking, 92, marks=True),
        shape.retried and Field(attempt, lambda row: row.attempt.number, descending=True),
        _text("job", lambda row: row.attempt.job_id or "", 20),
        _text("node", lambda row: row.attempt.node, 15),
        shape.noted and _text("note", lambda row: row.attempt.note, 10),
    ]
    return [field for field in found if isinstance(field, Field)]


def _text(title: str, text: Callable[[TrialStatus], str], importance: int) -> Field:
    return Field(Column(title, text, importance, "muted"), lambda row: text(row) or None)


def ordered(rows: list[TrialStatus], field: Field, descending: bool) -> list[TrialStatus]:
    keyed = [(field.order(row), row) for row in rows]
    present = [(isinstance(key, str), key, row) for key, row in keyed if key is not None]
    present.sort(key=lambda item: item[:2], reverse=descending)
    return [item[2] for item in present] + [row for key, row in keyed if key is None]
