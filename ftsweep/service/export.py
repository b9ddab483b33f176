"""A sweep's results as rows: for the terminal, for files and for Python."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Iterable, Sequence
from math import isfinite
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ftsweep.conventions import parameters
from ftsweep.errors import InputError, Problem
from ftsweep.language.write_file import write_whole
from ftsweep.logs.terminal_text import printable
from ftsweep.results.comparison import setting, swept_keys
from ftsweep.results.ranking import Ranking, checkpoints, metric_names, ranking
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.results.timeline import MOMENTS, PHASES, account, utc
from ftsweep.wording.tables import cell_text, csv_table, markdown_table

if TYPE_CHECKING:
    from ftsweep.engine.open_sweep import OpenSweep

FORMATS = {".csv": "csv", ".json": "json", ".md": "md", ".markdown": "md"}
_FIRST = ("rank", "name", "id", "state", "cause", "diverged")
_KNOBS = {
    "model": parameters.MODEL,
    "dataset": parameters.DATASET,
    "micro_batch_size": parameters.MICRO_BATCH,
    "gradient_accumulation_steps": parameters.ACCUMULATION,
}
_FIXED = (
    *("attempt", "job_id", "job_name", "exit_code", "gpu", "gpus", "nodes"),
    *(*_KNOBS, "wandb_run_id"),
    *("epoch", "global_step", "samples_per_second", "steps_per_second", "gpu_hours", *MOMENTS),
    *(f"{phase}_seconds" for phase in PHASES),
    *("replaces", "replaced_by", "dir"),
)


def trial_json(row: TrialStatus) -> dict[str, Any]:
    """One trial of `status --json`."""
    trial, attempt, reading = row.trial, row.attempt, row.reading
    return {
        "id": trial.id,
        "name": trial.name,
        "params": finite(trial.params),
        "labels": trial.labels,
        "state": row.state,
        "cause": row.cause,
        "diverged": reading.diverged,
        "attempt": attempt.number,
        "job_id": attempt.job_id,
        "exit_code": attempt.exit_code,
        "metrics": finite(reading.metrics),
        "dir": trial.dir,
        "checkpoints": checkpoints(row),
        "step": reading.step,
        "total_steps": reading.total_steps,
        "note": attempt.note,
        "evidence": list(reading.evidence),
        "replaces": row.replaces,
        "replaced_by": row.replaced_by,
    }


def result_json(sweep: OpenSweep, row: TrialStatus) -> dict[str, Any]:
    """One trial of `results --format json`: `timeline` is that of its newest attempt."""
    attempts = [
        {"attempt": a.number, "state": a.state, "timeline": account(sweep, row, a).to_json()}
        for a in row.attempts
    ]
    return trial_json(row) | {"timeline": attempts[-1]["timeline"], "attempts": attempts}


def records(
    sweep: OpenSweep, status: SweepStatus, rows: Sequence[TrialStatus], by: Ranking | None = None
) -> tuple[list[str], list[dict[str, Any]]]:
    """The CSV's header and rows, as values. A name that is taken gets `params.` or the like."""
    by = by or ranking(status)
    columns: dict[str, tuple[str, str]] = {}
    params = dict.fromkeys(key for row in status.rows for key in row.trial.params)
    labels = dict.fromkeys(key for row in status.rows for key in row.trial.labels)
    swept = [key for key in swept_keys(status.rows) if key not in params and key not in labels]
    for section, names in (
        ("labels", labels),
        ("params", [key for key in params if key not in _KNOBS and key != "wandb_run_id"]),
        ("swept", swept),
        ("metrics", [name for name in metric_names(status) if name != "epoch"]),
    ):
        for name in names:
            column = name
            while column in columns or column in _FIRST or column in _FIXED:
                column = f"{section}.{column}"
            columns[column] = section, name
    main = [column for column, source in columns.items() if source == ("metrics", by.name)]
    best = [f"best {by.name}"] if by.best else []
    header = list(dict.fromkeys((*_FIRST, *best, *main, *_FIXED, *columns)))
    found, now = [], time.time()
    for row, place in zip(rows, places(rows, by), strict=True):
        trial = row.trial
        sections: dict[str, dict[str, Any]] = {
            "labels": trial.labels,
            "params": trial.params,
            "swept": trial.varying,
            "metrics": row.reading.metrics,
        }
        cells = {column: sections[part].get(name) for column, (part, name) in columns.items()}
        cells |= (
            _fixed_cells(sweep, row, now) | {"rank": place} | dict.fromkeys(best, by.value(row))
        )
        found.append({column: cells[column] for column in header})
    return header, found


def places(rows: Iterable[TrialStatus], by: Ranking) -> list[int | None]:
    """The place of each ranked row, from 1. Only sound trials have one."""
    count = 0
    return [None if by.score(row) is None else (count := count + 1) for row in rows]


def _fixed_cells(sweep: OpenSweep, row: TrialStatus, now: float) -> dict[str, Any]:
    trial, attempt = row.trial, row.attempt
    spent = account(sweep, row, attempt)
    named = trial.params.get("wandb_run_id") or trial.env.get("WANDB_RUN_ID")
    return {
        "name": trial.name,
        "id": trial.id,
        "state": row.state,
        "cause": row.cause,
        "diverged": row.reading.diverged,
        "attempt": attempt.number,
        "job_id": attempt.job_id,
        "job_name": attempt.names.get("job_name"),
        "exit_code": attempt.exit_code,
        "gpu": trial.resources.gpu,
        "gpus": trial.resources.gpus,
        "nodes": trial.resources.nodes,
        **{column: parameters.value(trial, names) for column, names in _KNOBS.items()},
        "wandb_run_id": attempt.names.get("wandb_run_id") or named,
        "epoch": row.reading.metrics.get("epoch"),
        "global_step": row.reading.step,
        "samples_per_second": spent.samples_per_second,
        "steps_per_second": spent.steps_per_second,
        "gpu_hours": round(sum(a.gpu_hours(now) for a in row.attempts), 6),
        **{name: utc(getattr(spent.timeline, name)) for name in MOMENTS},
        **{f"{phase}_seconds": seconds for phase, seconds in spent.phases.items()},
        "replaces": row.replaces,
        "replaced_by": row.replaced_by,
        "dir": trial.dir,
    }


def render(
    sweep: OpenSweep,
    status: SweepStatus,
    rows: Sequence[TrialStatus],
    format: str,
    by: Ranking | None = None,
) -> str:
    """`csv`, `json` or `md`, ending in a newline."""
    if format == "json":
        trials = [result_json(sweep, row) for row in rows]
        metric = (by or ranking(status)).name
        return (
            json.dumps({"sweep": status.name, "metric": metric, "trials": trials}, indent=2) + "\n"
        )
    header, found = records(sweep, status, rows, by)
    cells = [finite(record).values() for record in found]
    return csv_table([header, *cells]) if format == "csv" else markdown_table(header, cells)


def table(
    sweep: OpenSweep, status: SweepStatus, rows: Sequence[TrialStatus], by: Ranking | None = None
) -> tuple[list[str], list[list[str]]]:
    """The columns that matter most, as text that is safe for a terminal."""
    by = by or ranking(status)
    keys = swept_keys(status.rows)
    others = [name for name in ("loss",) if name != by.name and name in metric_names(status)]
    title = f"best {by.name}" if by.best else by.name
    lines = [["rank", "trial", "state", title, *others, *keys, "step"]]
    for row, place in zip(rows, places(rows, by), strict=True):
        notes = filter(None, (row.cause, "diverged" if row.reading.diverged else None))
        values = (by.value(row), *(row.reading.metrics.get(name) for name in others))
        lines.append(
            [
                cell_text(place),
                row.trial.name,
                row.state + "".join(f" ({note})" for note in notes),
                *("" if value is None else f"{value:.6g}" for value in values),
                *(setting(row.trial, key) for key in keys),
                cell_text(row.reading.step),
            ]
        )
    header, *body = ([printable(cell) for cell in line] for line in lines)
    return header, body


def destination(path: str | Path) -> tuple[Path, bool]:
    """Where an export would go, and whether a file is there. Its ending must name a format."""
    target = Path(os.path.abspath(os.path.expanduser(path)))
    if target.suffix.lower() not in FORMATS:
        remedy = "End the name in .csv, .json or .md."
        raise InputError(Problem("the name does not say which format", remedy, file=str(path)))
    return target, os.path.lexists(target)


def export(
    sweep: OpenSweep,
    status: SweepStatus,
    path: str | Path,
    rows: Sequence[TrialStatus] | None = None,
    by: Ranking | None = None,
) -> Path:
    """Write the ranking in the format that `path` ends in. A failure leaves an old file whole."""
    target, by = destination(path)[0], by or ranking(status)
    rows = by.sort(status.rows) if rows is None else rows
    text = render(sweep, status, rows, FORMATS[target.suffix.lower()], by)
    write_whole(target, text)
    return target


def finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become text."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    return str(value) if isinstance(value, float) and not isfinite(value) else value
