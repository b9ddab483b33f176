"""Everything on the Jobs screen that takes a pass over all rows, so that a thread can do it."""

from __future__ import annotations

import time
from dataclasses import dataclass

from ftsweep.errors import InputError
from ftsweep.results import gpu_hours
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.service.selection import Query, matching
from ftsweep.tui import formatting
from ftsweep.tui.jobs import columns
from ftsweep.tui.widgets.canvas import Span

Sort = tuple[str, bool] | None  # a column's id, and whether descending


@dataclass(frozen=True)
class Listing:
    """The table's rows, and what the lines above the table say of them."""

    rows: list[TrialStatus] | None  # filtered and sorted; None if the filter is wrong
    refusal: str  # what is wrong with the filter
    done: bool
    shape: columns.Shape
    counts: list[Span]
    figures: list[Span]  # the best score and the GPU hours
    stuck: list[TrialStatus]  # other than those that the canary holds
    last_failure: TrialStatus | None


def arrange(status: SweepStatus, text: str, sort: Sort) -> Listing:
    """Filter a sweep's rows by `text`, sort them, and sum them up."""
    shape = columns.shape(status)
    rows: list[TrialStatus] | None = None
    refusal = ""
    try:
        rows = list(matching(status, Query(text=text)))
    except InputError as error:
        refusal = error.problems[0].message + f" {error.problems[0].remedy}".rstrip()
    for sortable in columns.sortable_columns(shape):
        if rows and sort and sortable.column.id == sort[0]:
            rows = columns.ordered(rows, sortable, sort[1])
    failures = [row for row in status.rows if row.state in ("failed", "lost")]
    return Listing(
        rows=rows,
        refusal=refusal,
        done=status.done,
        shape=shape,
        counts=formatting.state_counts(status.counts),
        figures=_figures(status, shape),
        stuck=[row for row in status.rows if row.attempt.stuck and not row.attempt.held_by_canary],
        last_failure=max(failures, key=lambda row: row.attempt.finished or 0, default=None),
    )


def _figures(status: SweepStatus, shape: columns.Shape) -> list[Span]:
    spans: list[Span] = []
    by = shape.ranking
    scores = [score for score in map(by.score, status.rows) if score is not None]
    if scores:
        best = min(scores, key=by.signed)
        spans.append((f" best {by.name} {formatting.number(best)} ", ""))
    hours = gpu_hours.used(status.rows, time.time())
    cap = status.policy.max_gpu_hours
    if hours or cap:
        of_cap = f" of {cap:g}" if cap else ""
        spans.append((f" {hours:,.1f}{of_cap} GPU hours ", "muted"))
    return spans
