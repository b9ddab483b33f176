"""The JSON that the commands print. Its keys are public, so they are only ever added to."""

from __future__ import annotations

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from math import isfinite
from typing import TYPE_CHECKING, Any

from msgspec import to_builtins

from ftsweep.results.briefing import Briefing
from ftsweep.results.gpu_mismatch import gpu_mismatch
from ftsweep.service.visits import Visits
from ftsweep.wording.evaluations import costs_json, evaluation_json

if TYPE_CHECKING:  # so that `status --json` does not load what only a preview needs
    from ftsweep.backends.contract import Finding
    from ftsweep.errors import Problem
    from ftsweep.results.status import SweepStatus, SweepSummary, TrialStatus
    from ftsweep.service.planning.preview import Preview
    from ftsweep.service.starting.presets import Listed
    from ftsweep.sweep.trial import Resources, Trial


def sweeps_json(summaries: Iterable[SweepSummary], visits: Visits | None = None) -> dict[str, Any]:
    """`ls --json`."""
    sweeps = [
        {
            "name": summary.name,
            "created": _utc(summary.created),
            "backend": summary.backend,
            "workdir": summary.workdir,
            "counts": summary.counts,
            "damage": summary.damage or None,
            "description": summary.description,
            "note": summary.note,
            "size_bytes": summary.size_bytes,
            "needs_you": (visits or Visits()).needs_user(summary),
            **_briefing_json(summary.briefing or Briefing()),
        }
        for summary in summaries
    ]
    return {"sweeps": sweeps}


def _briefing_json(briefing: Briefing) -> dict[str, Any]:
    left = briefing.seconds_left
    return {
        "needs": to_builtins(briefing.needs),
        "replaced": briefing.replaced,
        "best": to_builtins(briefing.leader),
        "seconds_left": None if left is None else round(left),
    }


def history_json(status: SweepStatus) -> dict[str, Any]:
    """`history --json`."""
    events = [{"time": _utc(event.time), "text": event.text} for event in status.history]
    return {"sweep": status.name, "history": events}


def presets_json(presets: Iterable[Listed]) -> dict[str, Any]:
    """`presets --json`."""
    listed = [
        {
            "name": preset.name,
            "origin": preset.origin,
            "description": preset.description,
            "groups": preset.groups,
            "path": str(preset.path),
        }
        for preset in presets
    ]
    return {"presets": listed}


def findings_json(findings: Iterable[tuple[str, Finding]]) -> dict[str, Any]:
    """`doctor --json`."""
    listed = [
        {"subject": subject, "level": found.level, "message": found.message, "remedy": found.remedy}
        for subject, found in findings
    ]
    return {"findings": listed}


def trial_json(
    row: TrialStatus, checkpoints: list[str], best_checkpoint: str | None
) -> dict[str, Any]:
    """One trial of `status --json`."""
    trial, attempt, summary = row.trial, row.attempt, row.summary
    silent = row.silent_seconds(time.time())
    return {
        "id": trial.id,
        "name": trial.name,
        "params": finite(trial.params),
        "labels": trial.labels,
        "state": row.state,
        "cause": row.cause,
        "diverged": summary.diverged,
        "attempt": attempt.number,
        "job_id": attempt.job_id,
        "exit_code": attempt.exit_code,
        "node": attempt.node or None,
        "gpu_model": attempt.gpu_model or None,
        "gpu_mismatch": bool(gpu_mismatch(row)),
        "metrics": finite(summary.metrics),
        "dir": trial.dir,
        "checkpoints": checkpoints,
        "best_checkpoint": best_checkpoint,
        "step": summary.step,
        "step_is_counted": summary.step_is_counted,
        "total_steps": summary.total_steps,
        "note": attempt.note,
        "user_note": row.user_note,
        "evidence": list(summary.evidence),
        "replaces": row.replaces,
        "replaced_by": row.replaced_by,
        "evaluations": [finite(evaluation_json(each)) for each in row.evaluations],
        "silent_seconds": None if silent is None else round(silent, 1),
        "usage": row.usage.figures(),
    }


def resources_json(resources: Resources) -> dict[str, Any]:
    from ftsweep.language.units import format_memory, format_time  # `status` starts without it

    return {
        "gpu": resources.gpu,
        "gpus": resources.gpus,
        "nodes": resources.nodes,
        "cpus": resources.cpus,
        "mem": format_memory(resources.mem_mib) if resources.mem_mib else None,
        "time": format_time(resources.seconds) if resources.seconds else None,
    }


def planned_json(preview: Preview, trial: Trial) -> dict[str, Any]:
    """One trial of `preview --format json`."""
    return {
        "id": trial.id,
        "name": trial.name,
        "params": finite(trial.params),
        "labels": trial.labels,
        "resources": resources_json(trial.resources),
        "argv": list(trial.argv),
        "env": trial.env,
        "config": trial.config,
        "request": finite(preview.plan(trial).document)
        if preview.adapter.traits.sends_requests
        else None,
        "dir": trial.dir,
        "setup": trial.setup or None,
        "state": preview.known.get(trial.id),
    }


def preview_json(preview: Preview) -> dict[str, Any]:
    """`preview --format json`."""
    trials = preview.trials()
    return {
        "sweep": preview.name,
        "count": len(trials) + preview.later,
        "later": preview.later,
        "new": sum(map(preview.is_new, trials)) + preview.later,
        "gpu_hours": preview.gpu_hours(),
        "evaluations": costs_json(preview.evaluations),
        "warnings": warnings_json(preview.warnings()),
        "trials": [planned_json(preview, trial) for trial in trials],
    }


def warnings_json(warnings: Iterable[Problem]) -> list[dict[str, str]]:
    return [{"code": warning.code, "message": str(warning)} for warning in warnings]


def finite(value: Any) -> Any:
    """The value with each NaN and infinity as text, since JSON has neither."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite(item) for item in value]
    return str(value) if isinstance(value, float) and not isfinite(value) else value


def _utc(moment: float) -> str | None:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}" if moment else None
