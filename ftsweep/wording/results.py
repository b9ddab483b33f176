"""A sweep's results as a table for the terminal, and as CSV, Markdown or JSON text."""

from __future__ import annotations

import json
import time
from collections.abc import Sequence
from typing import Any

from ftsweep.conventions import parameters
from ftsweep.logs.terminal_text import printable
from ftsweep.results import gpu_hours
from ftsweep.results.comparison import setting, swept_keys
from ftsweep.results.gpu_mismatch import gpu_mismatch
from ftsweep.results.ranking import Ranking, metric_names
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.results.timeline import MOMENTS, PHASES, Account, utc
from ftsweep.service.export import Results, places
from ftsweep.sweep.usage import FIGURES
from ftsweep.wording.json_output import finite, results_json
from ftsweep.wording.steps import step_text
from ftsweep.wording.tables import Table, cell_text, csv_table, markdown_table

_FIRST = ("rank", "name", "id", "state", "cause", "diverged")
_COMMON_PARAMETERS = {
    "model": parameters.MODEL,
    "dataset": parameters.DATASET,
    "micro_batch_size": parameters.MICRO_BATCH,
    "gradient_accumulation_steps": parameters.ACCUMULATION,
}
_FIXED = (
    *("attempt", "job_id", "job_name", "exit_code", "gpu", "gpus", "nodes"),
    *(*_COMMON_PARAMETERS, "wandb_run_id"),
    *("epoch", "global_step", "samples_per_second", "steps_per_second", "gpu_hours", *MOMENTS),
    *(f"{phase}_seconds" for phase in PHASES),
    *("replaces", "replaced_by", "dir", "best_checkpoint"),
    *("node", "gpu_model", "gpu_mismatch"),
    *FIGURES,
)


def render(results: Results, format: str) -> str:
    """The results as `csv`, `json` or `md`, ending in a newline."""
    if format == "json":
        return json.dumps(results_json(results), indent=2) + "\n"
    header, found = records(results)
    cells = [finite(record).values() for record in found]
    return csv_table([header, *cells]) if format == "csv" else markdown_table(header, cells)


def records(results: Results) -> tuple[list[str], list[dict[str, Any]]]:
    """The CSV's header and rows, as values."""
    by, columns = results.by, _sweep_columns(results.status)
    main = [column for column, source in columns.items() if source == ("metrics", by.name)]
    best = [f"best {by.name}"] if by.best else []
    header = list(dict.fromkeys((*_FIRST, *best, *main, *_FIXED, *columns)))
    found, now = [], time.time()
    for row, place in zip(results.rows, places(results.rows, by), strict=True):
        sections: dict[str, dict[str, Any]] = {
            "labels": row.trial.labels,
            "params": row.trial.params,
            "swept": row.trial.varying,
            "metrics": row.summary.metrics,
        }
        cells = {column: sections[part].get(name) for column, (part, name) in columns.items()}
        cells |= _fixed_cells(row, results.timelines[row.trial.id][-1], now)
        cells["best_checkpoint"] = results.best_checkpoints.get(row.trial.id)
        cells |= {"rank": place} | dict.fromkeys(best, by.value(row))
        found.append({column: cells[column] for column in header})
    return header, found


def _sweep_columns(status: SweepStatus) -> dict[str, tuple[str, str]]:
    """The columns that differ between sweeps, each with its section and its name there.

    A name that is taken gets its section as a prefix, as in `params.name`.
    """
    columns: dict[str, tuple[str, str]] = {}
    params = dict.fromkeys(key for row in status.rows for key in row.trial.params)
    labels = dict.fromkeys(key for row in status.rows for key in row.trial.labels)
    swept = [key for key in swept_keys(status.rows) if key not in params and key not in labels]
    for section, names in (
        ("labels", labels),
        (
            "params",
            [key for key in params if key not in _COMMON_PARAMETERS and key != "wandb_run_id"],
        ),
        ("swept", swept),
        ("metrics", [name for name in metric_names(status) if name != "epoch"]),
    ):
        for name in names:
            column = name
            while column in columns or column in _FIRST or column in _FIXED:
                column = f"{section}.{column}"
            columns[column] = section, name
    return columns


def _fixed_cells(row: TrialStatus, spent: Account, now: float) -> dict[str, Any]:
    trial, attempt = row.trial, row.attempt
    named = trial.params.get("wandb_run_id") or trial.env.get("WANDB_RUN_ID")
    return {
        "name": trial.name,
        "id": trial.id,
        "state": row.state,
        "cause": row.cause,
        "diverged": row.summary.diverged,
        "attempt": attempt.number,
        "job_id": attempt.job_id,
        "job_name": attempt.names.get("job_name"),
        "exit_code": attempt.exit_code,
        "gpu": trial.resources.gpu,
        "node": attempt.node or None,
        "gpu_model": attempt.gpu_model or None,
        "gpu_mismatch": bool(gpu_mismatch(row)),
        "gpus": trial.resources.gpus,
        "nodes": trial.resources.nodes,
        **{column: parameters.value(trial, names) for column, names in _COMMON_PARAMETERS.items()},
        "wandb_run_id": attempt.names.get("wandb_run_id") or named,
        "epoch": row.summary.metrics.get("epoch"),
        "global_step": row.summary.step,
        "samples_per_second": spent.samples_per_second,
        "steps_per_second": spent.steps_per_second,
        "gpu_hours": round(gpu_hours.used([row], now), 6),
        **{name: utc(getattr(spent.timeline, name)) for name in MOMENTS},
        **{f"{phase}_seconds": seconds for phase, seconds in spent.phases.items()},
        "replaces": row.replaces,
        "replaced_by": row.replaced_by,
        "dir": trial.dir,
        **row.usage.figures(),
    }


def table(status: SweepStatus, rows: Sequence[TrialStatus], by: Ranking) -> Table:
    """The columns that matter most, as text that is safe for a terminal."""
    keys = swept_keys(status.rows)
    others = [name for name in ("loss",) if name != by.name and name in metric_names(status)]
    title = f"best {by.name}" if by.best else by.name
    lines = [["rank", "trial", "state", title, *others, *keys, "step"]]
    for row, place in zip(rows, places(rows, by), strict=True):
        ran_on = (model := gpu_mismatch(row)) and f"ran on {model}"
        notes = filter(None, (row.cause, "diverged" if row.summary.diverged else None, ran_on))
        values = (by.value(row), *(row.summary.metrics.get(name) for name in others))
        lines.append(
            [
                cell_text(place),
                row.trial.name,
                row.state + "".join(f" ({note})" for note in notes),
                *("" if value is None else f"{value:.6g}" for value in values),
                *(setting(row.trial, key) for key in keys),
                step_text(row.summary),
            ]
        )
    header, *body = ([printable(cell) for cell in line] for line in lines)
    return header, body
