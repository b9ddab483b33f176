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
class SortableColumn:
    """A column, with the key that sorts by it."""

    column: Column[TrialStatus]
    order: Callable[[TrialStatus], float | str | None]  # None goes last in both directions
    descending: bool = False  # the direction that it first sorts in


class Shape(NamedTuple):
    """What decides a sweep's columns. A column that would be empty is left out."""

    varying: tuple[str, ...]
    ranking: Ranking
    has_steps: bool
    has_progress: bool
    has_time_left: bool
    has_retries: bool
    has_notes: bool
    has_causes: bool  # some failure has a cause that says more than its state


def shape(status: SweepStatus) -> Shape:
    rows = status.rows
    return Shape(
        varying=tuple(swept_keys(rows)),
        ranking=ranking(status),
        has_steps=any(row.summary.step is not None for row in rows),
        has_progress=any(row.summary.progress is not None for row in rows),
        has_time_left=any(row.state == "running" and row.summary.total_steps for row in rows),
        has_notes=any(row.attempt.note for row in rows),
        has_retries=any(len(row.attempts) > 1 for row in rows),
        has_causes=any(row.cause not in (None, "error") for row in rows),
    )


def cause(row: TrialStatus) -> str:
    """Why a trial failed, in words. Empty if it did not fail."""
    return CAUSES.get(row.cause, row.cause) if row.cause else ""


def _state(row: TrialStatus) -> list[Span]:
    spans: list[Span] = [(row.state, STATE_TONES[row.state])]
    if row.attempt.stuck:
        spans.append((" held" if row.attempt.held_by_canary else " stuck", "warning"))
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
    if step is None:
        return ""
    return f"{step:,}/{total:,}" if total else f"{step:,}"


def _elapsed(row: TrialStatus) -> float | None:
    return row.attempt.elapsed(time.time())


def _time_left(row: TrialStatus) -> float | None:
    return row.summary.seconds_left if row.state == "running" else None


_STATE = SortableColumn(
    Column("state", _state, importance=100), lambda row: STATES.index(row.state)
)
_CAUSE = SortableColumn(
    Column("cause", cause, importance=65, tone="error", squeeze=10), lambda row: row.cause
)
_PROGRESS = SortableColumn(
    Column("progress", _progress, importance=75), lambda row: row.summary.progress, descending=True
)
_STEP = SortableColumn(
    Column("step", _step, importance=72, right=True), lambda row: row.summary.step, descending=True
)
_ELAPSED = SortableColumn(
    Column("elapsed", lambda row: formatting.duration(_elapsed(row)), importance=82, right=True),
    _elapsed,
    descending=True,
)
_TIME_LEFT = SortableColumn(
    Column(
        "left",
        lambda row: formatting.duration(_time_left(row)),
        importance=60,
        tone="muted",
        right=True,
    ),
    _time_left,
)
_ATTEMPT = SortableColumn(
    Column("attempt", lambda row: str(row.attempt.number), importance=48, right=True),
    lambda row: row.attempt.number,
    descending=True,
)


def _name(few_keys: bool) -> SortableColumn:
    column: Column[TrialStatus] = Column(
        "trial",
        lambda row: row.trial.name,
        importance=42 if few_keys else 95,
        tone="bold",
        squeeze=20 if few_keys else 40,
        middle=True,
    )
    return SortableColumn(column, lambda row: row.trial.name)


def _varying(key: str, importance: int) -> SortableColumn:
    def text(row: TrialStatus) -> str:
        return setting(row.trial, key, absent="")

    def order(row: TrialStatus) -> float | str | None:
        """Numbers sort as numbers, and the rest as text."""
        spelt = text(row)
        try:
            return value if math.isfinite(value := float(spelt)) else spelt
        except ValueError:
            return spelt or None

    title = key.removeprefix("resources.")
    return SortableColumn(
        Column(title, text, importance=importance, squeeze=13, middle=True, key=f"={key}"), order
    )


def _metric(by: Ranking, importance: int, shows_divergence: bool = False) -> SortableColumn:
    def cell(row: TrialStatus) -> list[Span]:
        if shows_divergence and row.summary.diverged:
            return [("diverged", "accent")]
        return [(formatting.number(by.value(row)), "muted" if by.score(row) is None else "")]

    name = by.name
    column: Column[TrialStatus] = Column(
        name,
        cell,
        importance=importance,
        right=True,
        squeeze=12,
        middle=True,
        key=f"metric:{name}",
    )
    return SortableColumn(column, by.score, descending=by.goal == "max")


def sortable_columns(shape: Shape) -> list[SortableColumn]:
    """A sweep's columns, from left to right."""
    # A name is made of the values that vary. When they are few it adds little; when they are many
    # it is the short way to tell rows apart.
    few = 0 < len(shape.varying) <= 2
    found = [_name(few), _STATE]
    if shape.has_causes:
        found.append(_CAUSE)
    found += [_varying(key, importance=90 if few else 70) for key in shape.varying]
    if shape.has_progress:
        found.append(_PROGRESS)
    if shape.has_steps:
        found.append(_STEP)
    found.append(_ELAPSED)
    if shape.has_time_left:
        found.append(_TIME_LEFT)
    if shape.ranking.name != "loss":
        found.append(_metric(Ranking("loss"), importance=80))
    found.append(_metric(shape.ranking, importance=92, shows_divergence=True))
    if shape.has_retries:
        found.append(_ATTEMPT)
    found.append(_text("job", lambda row: row.attempt.job_id or "", importance=20))
    found.append(_text("node", lambda row: row.attempt.node, importance=15))
    if shape.has_notes:
        found.append(_text("note", lambda row: row.attempt.note, importance=10))
    return found


def _text(title: str, text: Callable[[TrialStatus], str], importance: int) -> SortableColumn:
    return SortableColumn(
        Column(title, text, importance=importance, tone="muted"), lambda row: text(row) or None
    )


def ordered(rows: list[TrialStatus], by: SortableColumn, descending: bool) -> list[TrialStatus]:
    """The rows sorted by a column. Those with no value come last."""
    keyed = [(by.order(row), row) for row in rows]
    present = [(isinstance(key, str), key, row) for key, row in keyed if key is not None]
    present.sort(key=lambda item: item[:2], reverse=descending)
    return [item[2] for item in present] + [row for key, row in keyed if key is None]
