"""Results as a table for the terminal, and as CSV, Markdown, JSON or HTML text."""

from __future__ import annotations

import json
from typing import Any

from msgspec.structs import replace

from ftsweep.logs.terminal_text import printable
from ftsweep.results.comparison import setting
from ftsweep.results.conclusions.measures import COSTS
from ftsweep.results.gpu_mismatch import gpu_mismatch
from ftsweep.results.ranking import metric_names
from ftsweep.results.status import TrialStatus
from ftsweep.service.reports.export import Results
from ftsweep.wording.json_output import finite, trial_json
from ftsweep.wording.report.page import page
from ftsweep.wording.report.rows import ALL, SHORT, evaluation_scores, measures_of, records
from ftsweep.wording.steps import step_text
from ftsweep.wording.tables import Table, cell_text, csv_table, markdown_table, readable


def render(results: Results, format: str) -> str:
    """The results as `csv`, `json`, `md` or `html`, ending in a newline."""
    if format == "html":
        return page(results)
    if format == "json":
        return json.dumps(_json(results), indent=2) + "\n"
    if format == "md" and results.columns != (ALL,):
        return markdown_table(*_for_people(results))
    header, found = records(results)
    cells = [finite(record).values() for record in found]
    return csv_table([header, *cells]) if format == "csv" else markdown_table(header, cells)


def _for_people(results: Results) -> Table:
    header, found = records(replace(results, columns=results.columns or (SHORT,)))
    return header, [list(map(readable, record.values(), header)) for record in found]


def _is_reshaped(results: Results) -> bool:
    """Whether the user asked for other rows than trials, or for chosen columns."""
    return bool(results.columns) or results.standings.chosen.mean or results.curves is not None


def _json(results: Results) -> dict[str, Any]:
    standings, by = results.standings, results.standings.by
    sweeps = [
        {
            "name": sweep.name,
            "description": sweep.description,
            "note": sweep.note,
            "commits": [{"commit": commit, "dirty": dirty} for commit, dirty in sweep.commits],
        }
        for sweep in results.sweeps
    ]
    head = {
        "sweep": standings.status.name,
        "sweeps": sweeps,
        "metric": by.name,
        "goal": by.goal,
        "goal_is_assumed": by.assumed,
        "per": by.per,
    }
    if _is_reshaped(results):
        return head | {"rows": finite(records(results)[1])}
    return head | {"trials": [_trial_json(results, row) for row in standings.rows]}


def _trial_json(results: Results, row: TrialStatus) -> dict[str, Any]:
    """Its `timeline` is that of its newest attempt."""
    attempts = [
        {
            "attempt": spent.attempt.number,
            "state": spent.attempt.state,
            "node": spent.attempt.node or None,
            "gpu_model": spent.attempt.gpu_model or None,
            "timeline": spent.to_json(),
        }
        for spent in results.timelines[row.key]
    ]
    measured = measures_of(results, row)
    return {
        **trial_json(row, results.checkpoints[row.key], results.best_checkpoints[row.key]),
        "sweep": row.sweep or results.standings.status.name,
        "rank": results.standings.places[row.key],
        **finite({name: measured[name] for name in ("gpu_hours", *COSTS)}),
        "timeline": attempts[-1]["timeline"],
        "attempts": attempts,
    }


def table(results: Results) -> Table:
    """The columns that were asked for or that matter most, as text that is safe for a terminal."""
    header, body = _for_people(results) if _is_reshaped(results) else _usual_table(results)
    return list(map(printable, header)), [list(map(printable, line)) for line in body]


def _usual_table(results: Results) -> Table:
    standings, by = results.standings, results.standings.by
    others = [n for n in ("loss",) if n != by.name and n in metric_names(standings.status)]
    others = [*evaluation_scores(results), *others]
    costs = [name for name in COSTS if results.prices and name != by.name]
    title = f"best {by.name}" if by.best else by.name
    body = []
    for row in standings.rows:
        ran_on = (model := gpu_mismatch(row)) and f"ran on {model}"
        diverged = "diverged" if row.summary.diverged else None
        remarks = filter(None, (row.cause, diverged, ran_on, row.replaced_by and "replaced"))
        values = (by.value(row), *(row.summary.metrics.get(name) for name in others))
        body.append(
            [
                cell_text(standings.places[row.key]),
                row.trial.name,
                row.state + "".join(f" ({remark})" for remark in remarks),
                *("" if value is None else f"{value:.6g}" for value in values),
                *(setting(row.trial, key) for key in standings.differing_keys),
                step_text(row.summary),
                *(readable(measures_of(results, row)[name]) for name in costs),
            ]
        )
    titles = ["rank", "trial", "state", title, *others, *standings.differing_keys, "step", *costs]
    return titles, body
