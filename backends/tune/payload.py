"""A trial as the body of `CreateFinetuneJob`."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping
from typing import Any

from ftsweep.backends.contract import Job, Request
from ftsweep.backends.hosted.json_fields import table, tables
from ftsweep.backends.tune.client import Account
from ftsweep.errors import InputError, Problem
from ftsweep.sweep.traits import Base
from ftsweep.sweep.trial import CHECKPOINT, HOST, NODE_RANK, NUMBER, PORT

ADOPTED = "adopted_name"  # in the settings of a trial that was read back from a job


def job_name(job: Job) -> str:
    """The job's name: `<sweep>/<trial>[/attempt-N]/<the sweep's Unix time>`.

    It must be unique, since nothing else can find a job whose id was lost.
    """
    stamp = f"/{int(job.created)}"
    middle = job.trial.name.removeprefix(f"{job.sweep}/").removesuffix(stamp)
    again = f"/attempt-{job.attempt}" if job.attempt > 1 else ""
    return f"{job.sweep}/{middle}{again}{stamp}"


def names(job: Job) -> dict[str, str]:
    """What the job is called on Tune Studio and in W&B."""
    if job.attempt == 1 and ADOPTED in job.trial.settings:
        name, config = job.trial.settings[ADOPTED], job.trial.params
    else:
        name, config = job_name(job), _body(job)["trainingConfig"]
    return {"job_name": name, "wandb_run_id": str(config.get("wandb_run_id") or "")}


def base(settings: Mapping[str, Any], files: Mapping[str, str]) -> Base:
    """Check the payload early. It supplies neither a command nor a folder."""
    gpus = str(_base_job(settings, files).get("resource", {}).get("gpuCount") or 1)
    return Base(
        resources={"gpus": int(gpus)} if gpus.isdecimal() else {},
    )


def _base_job(settings: Mapping[str, Any], files: Mapping[str, str]) -> dict[str, Any]:
    """The payload's `job`. The file is a whole request, whose `auth` is ignored, or a bare job."""
    path = settings.get("payload")
    if not path:
        return {}
    try:
        payload = json.loads(files[path])
    except (ValueError, RecursionError) as error:
        message = f"This is not JSON: {getattr(error, 'msg', 'it is too large or too deep')}."
        line = getattr(error, "lineno", 0)
        raise InputError(Problem(message, field="backend.payload", file=path, line=line)) from None
    job = payload.get("job", payload) if isinstance(payload, dict) else None
    if not isinstance(job, dict):
        remedy = 'Write {"job": {"baseModel": ...}}.'
        raise InputError(Problem("This holds no job.", remedy, field="backend.payload", file=path))
    for key, shape in (("datasets", list), ("resource", dict), ("trainingConfig", dict)):
        if not isinstance(job.get(key, shape()), shape):
            message = f"job.{key} must be {'a list' if shape is list else 'an object'}."
            raise InputError(Problem(message, field="backend.payload", file=path))
    return {key: value for key, value in job.items() if key not in ("auth", "name")}


def plan(job: Job) -> Request:
    account = Account.of(job.trial.settings)
    account.check()
    _refuse_the_impossible(job)
    body = _body(job)
    if not body.get("baseModel"):
        remedy = "Set the parameter model, or baseModel in backend.payload."
        raise InputError(Problem("Tune Studio needs a base model.", remedy, field="params.model"))
    document = {"auth": {"organization": account.organization}, "job": body}
    try:
        text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    except ValueError:
        message = "JSON cannot carry an infinite or NaN value."
        raise InputError(Problem(message, "Use a finite number.", field="params")) from None
    heading = f"POST {account.url}/CreateFinetuneJob"
    return Request(f"{heading}\n{text}", document, tuple(_warnings(job, body)))


def _refuse_the_impossible(job: Job) -> None:
    if job.trial.resources.nodes > 1:
        message = "A Tune Studio job runs on one node."
        raise InputError(Problem(message, "Raise resources.gpus instead.", field="resources.nodes"))
    if job.trial.config is not None:
        remedy = "Move its keys to params, or to trainingConfig in backend.payload."
        raise InputError(Problem("Tune Studio takes no config file.", remedy, field="run.config"))
    for key, value in job.trial.params.items():
        for late in (PORT, CHECKPOINT, HOST, NODE_RANK):
            if late in str(value):
                message = f"{late} has no value on Tune Studio."
                raise InputError(Problem(message, "Remove it.", field=f"params.{key}"))


def _body(job: Job) -> dict[str, Any]:
    trial = job.trial
    body = {"name": job_name(job), **_base_job(trial.settings, job.recipe.files)}
    params = {key: _bind(value, job.attempt) for key, value in trial.params.items()}
    if (model := params.pop("model", None)) is not None:
        body["baseModel"] = str(model)

    datasets = copy.deepcopy(tables(trial.settings.get("datasets") or body.get("datasets")))
    if (dataset := params.pop("dataset", None)) is not None:
        first = datasets[0] if datasets else {}
        datasets[:1] = [{**first, "path": str(dataset)}]
    for entry in datasets:
        uploaded = str(entry.get("path")).startswith("datasets/chat/")
        entry.setdefault("type", "relic" if uploaded else "huggingface")
    if datasets:
        body["datasets"] = datasets

    resource = body.setdefault("resource", {})
    if trial.resources.gpu:
        resource["gpu"] = trial.resources.gpu.lower()
    resource["gpuCount"] = str(trial.resources.gpus or resource.get("gpuCount") or 1)

    config = body.setdefault("trainingConfig", {})
    for key, value in params.items():
        _patch(config, key, value)
    # A run id from the payload, or read back from an adopted job, belongs to another job.
    chosen = "wandb_run_id" in params and ADOPTED not in trial.settings
    if not chosen and (config.get("wandb_project") or "wandb_run_id" in config):
        config["wandb_run_id"] = body["name"].replace("/", "_")
    return body


def _bind(value: Any, attempt: int) -> Any:
    """The value with `attempt.number` filled in, at any depth."""
    if isinstance(value, list | tuple):
        return [_bind(item, attempt) for item in value]
    if isinstance(value, dict):
        return {key: _bind(item, attempt) for key, item in value.items()}
    if isinstance(value, str):
        return attempt if value == NUMBER else value.replace(NUMBER, str(attempt))
    return value


def _patch(config: dict[str, Any], key: str, value: Any) -> None:
    """Set a dotted key, or remove it for None."""
    *parents, last = [key] if key in config else key.split(".")
    if value is None:
        table(config, *parents).pop(last, None)
        return
    for parent in parents:
        config = config.setdefault(parent, {})
        if not isinstance(config, dict):
            message = f"{parent} already has a value, so it cannot hold {last}."
            raise InputError(Problem(message, "Remove one of the two.", field=f"params.{key}"))
    config[last] = value


def _warnings(job: Job, body: Mapping[str, Any]) -> list[Problem]:
    trial = job.trial
    unsent = {
        "env": trial.env,
        "run.setup": trial.setup,
        "run.snapshot": job.recipe.snapshot,
        "resources.cpus": trial.resources.cpus,
        "resources.mem": trial.resources.mem_mib,
        "resources.time": trial.resources.seconds,
    }
    message = "Tune Studio has no such setting, so it is not sent."
    found = [
        Problem(message, "Remove it.", field=key, code="not-sent") for key in unsent if unsent[key]
    ]
    needed = {"params.dataset": body.get("datasets"), "resources.gpu": body["resource"].get("gpu")}
    message = "This is not set, and Tune Studio is likely to refuse the job."
    remedy = "Set it here or in backend.payload."
    found += [
        Problem(message, remedy, field=key, code="not-set") for key in needed if not needed[key]
    ]
    for key, value in trial.params.items():
        if trial.dir and trial.dir in str(value):
            message = "trial.dir is a folder on this machine, which a Tune Studio job cannot see."
            found.append(Problem(message, "Remove it.", field=f"params.{key}", code="local-path"))
    return found
