"""Tune Studio's job objects, read as reports and as trials."""

from __future__ import annotations

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ftsweep.backends.contract import Existing
from ftsweep.backends.hosted.json_fields import brief, seconds, table, tables, whole
from ftsweep.backends.tune.payload import ADOPTED
from ftsweep.nested import flatten
from ftsweep.sweep.report import Report
from ftsweep.sweep.trial import Resources, Trial

# Only COMPLETED, KILLED and ACTIVE are confirmed. The rest can mean nothing else if they occur.
_STATES: dict[str, Literal["queued", "running", "succeeded", "failed", "cancelled"]] = {
    "COMPLETED": "succeeded",
    "KILLED": "cancelled",
    "ACTIVE": "running",
    "RUNNING": "running",
    "SCHEDULED": "queued",
    "PENDING": "queued",
    "QUEUED": "queued",
    "ERROR": "failed",
    "FAILED": "failed",
}

# These differ in every job, so they say nothing about what was swept.
_PER_JOB = ("wandb_run_id", "hub_model_id")


def report(job: Mapping[str, Any]) -> Report:
    """The report for a job object. A status that we do not know is shown, not guessed at."""
    status = brief(str(job.get("status") or ""), 60)
    finished = seconds(job.get("finishedAt"))
    known = _STATES.get(status.upper())
    ended = known in ("succeeded", "failed", "cancelled")
    said = f"the status {status}" if status else "no status"
    note = "" if known and known != "failed" else f"Tune Studio reports {said}"
    if finished and not known:
        note = f"ended with {said}, which does not say how"
    return Report(
        state=known or ("lost" if finished else None),
        left=ended or bool(finished and not known),
        note=note,
        created=seconds(job.get("createdAt")),
        started=seconds(job.get("startedAt")),
        finished=finished or (seconds(job.get("updatedAt")) if ended else None),
    )


def read_back(
    listed: Sequence[Mapping[str, Any]], prefix: str, settings: Mapping[str, Any]
) -> list[Existing]:
    """One trial per job under `prefix`, oldest first. Equal parameters do not merge two jobs."""
    jobs = [job for job in listed if job.get("id") and str(job.get("name", "")).startswith(prefix)]
    # Prefer names in which the prefix is a whole part, so that `bench` leaves out `bench2/...`.
    whole_part = f"{prefix.rstrip('/')}/"
    jobs = [job for job in jobs if f"{job.get('name')}/".startswith(whole_part)] or jobs
    jobs.sort(key=lambda job: (seconds(job.get("createdAt")) or 0, str(job["id"])))
    values = [_values(job) for job in jobs]
    varying = [
        key
        for key in dict.fromkeys(key for one in values for key in one)
        if key not in _PER_JOB and len({_spell(one.get(key)) for one in values}) > 1
    ]
    uses: Counter[str] = Counter()
    found = []
    for job, one in zip(jobs, values, strict=True):
        trial_id = hashlib.sha256(f"tune {job['id']}".encode()).hexdigest()[:12]
        name = brief(str(job.get("name", "")).removeprefix(whole_part)) or trial_id
        uses[name] += 1
        datasets = tables(_config(job).get("datasets") or job.get("datasets"))
        trial = Trial(
            id=trial_id,
            name=name if uses[name] == 1 else f"{name}-{trial_id[:6]}",
            dir="",
            workdir="",
            kind="tune",
            settings={**settings, "payload": None, "datasets": datasets, ADOPTED: job.get("name")},
            params={key: value for key, value in one.items() if not key.startswith("resources.")},
            varying={key: _spell(one[key]) for key in varying if key in one},
            resources=Resources(gpu=one.get("resources.gpu"), gpus=one.get("resources.gpus", 0)),
        )
        found.append(Existing(str(job["id"]), trial, report(job)))
    return found


def _config(job: Mapping[str, Any]) -> dict[str, Any]:
    return table(job, "meta", "metadata", "training_config") or table(job, "trainingConfig")


def _values(job: Mapping[str, Any]) -> dict[str, Any]:
    """Everything that was asked for, under the keys that a preset would use."""
    config = dict(_config(job))
    datasets = tables(config.pop("datasets", None) or job.get("datasets"))
    resource = table(job, "resource")
    values = {
        "model": table(job, "meta", "metadata").get("base_model_id") or job.get("baseModel"),
        "dataset": datasets[0].get("path") if datasets else None,
        "resources.gpu": str(resource.get("gpu") or "") or None,
        "resources.gpus": whole(resource.get("gpuCount")),
        **_training_values(config),
    }
    return {key: value for key, value in values.items() if value is not None}


def _training_values(config: Mapping[str, Any]) -> dict[str, Any]:
    """A training config by dotted key, in alphabetical order."""
    values = {}
    for key, value in sorted(flatten(config), key=lambda leaf: leaf[0].split(".")):
        if isinstance(value, float) and value.is_integer():
            values[key] = int(value)  # protobuf keeps every number of an open map as a double
        elif value != {}:
            values[key] = value
    return values


def _spell(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
