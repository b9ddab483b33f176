"""From a trial's resources and settings to sbatch options."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from ftsweep.backends.contract import Job
from ftsweep.errors import InputError, Problem
from ftsweep.sweep.trial import Trial

Options = dict[str, str | Literal[True]]

_NEEDED = "ftsweep needs it to follow the job"
_RESERVED = {
    "array": "use policy.max_parallel to limit how many run at once",
    "clusters": "run ftsweep on that cluster's login node",
    "job-name": "ftsweep finds a job by its name; rename the sweep instead",
    "nodes": "use resources.nodes",
    "time": "use resources.time",
    **dict.fromkeys(("ntasks", "ntasks-per-node"), "the launcher starts each node's processes"),
    **dict.fromkeys(("output", "error"), "`ftsweep logs` shows a job's output"),
    **dict.fromkeys(("parsable", "quiet", "test-only", "wait", "wrap"), _NEEDED),
}
_LONG_NAME = re.compile(r"[a-z][a-z0-9-]+")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


def job_name(sweep: str, token: str) -> str:
    """A batch's name in Slurm. It has no commas, which separate names in a query."""
    return f"{re.sub(r'[^A-Za-z0-9_.-]', '_', sweep)[:80]}.{token}"


def shape(trial: Trial) -> object:
    """A key that is equal for trials that can share an array. Cheaper than their options."""
    return trial.resources, repr(trial.settings)


def by_shape(jobs: Sequence[Job]) -> list[list[Job]]:
    groups: dict[object, list[Job]] = {}
    for job in jobs:
        groups.setdefault(shape(job.trial), []).append(job)
    return list(groups.values())


def partition_of(trial: Trial) -> str:
    """The partition, or comma-separated partitions, that the settings name. May be empty."""
    settings, gpu = trial.settings, (trial.resources.gpu or "").lower()
    by_gpu = {name.lower(): value for name, value in (settings.get("partitions") or {}).items()}
    named = (
        extra_options(settings, "extra").get("partition")
        or (trial.resources.gpus and by_gpu.get(gpu))
        or settings.get("partition")
    )
    return _text(named or "", "backend.partition")


def names_gpu_type(trial: Trial) -> bool:
    """Whether the request carries the GPU type, rather than leaving it to the partition."""
    return (trial.settings.get("gpu_syntax") or "gres") in ("gres", "gpus-per-node-typed")


def trial_options(trial: Trial) -> Options:
    """A trial's sbatch options. Raises InputError for a setting that cannot go into a script."""
    asked, settings = trial.resources, trial.settings
    options: Options = {"nodes": str(asked.nodes), "ntasks-per-node": "1"}
    if asked.gpus:
        gpus = str(asked.gpus)
        if asked.gpu and names_gpu_type(trial):
            gpus = f"{_text(asked.gpu, 'resources.gpu')}:{gpus}"
        if (settings.get("gpu_syntax") or "gres").startswith("gres"):
            options["gres"] = f"gpu:{gpus}"
        else:
            options["gpus-per-node"] = gpus
    if asked.cpus:
        options["cpus-per-task"] = str(asked.cpus)
    if asked.mem_mib:
        gib, rest = divmod(asked.mem_mib, 1024)
        options["mem"] = f"{asked.mem_mib}M" if rest else f"{gib}G"
    if asked.seconds:
        options["time"] = format_duration(asked.seconds)
    if partition := partition_of(trial):
        options["partition"] = partition
    options |= named_options(settings, "account", "qos", "constraint", "exclude")
    extra = extra_options(settings, "extra")
    if "gres" in extra and "gres" in options and "gpu" not in str(extra["gres"]):
        extra["gres"] = f"{options['gres']},{extra['gres']}"  # scratch space, say, beside the GPUs
    return options | extra


def named_options(settings: Mapping[str, Any], *names: str) -> Options:
    """Those of the named settings that are set, each as the sbatch option of the same name."""
    return {name: _text(settings[name], f"backend.{name}") for name in names if settings.get(name)}


def extra_options(settings: Mapping[str, Any], setting: str, allow: str = "") -> Options:
    """A mapping of sbatch options, checked. True is a bare flag; false and null are left out."""
    options: Options = {}
    for key, value in (settings.get(setting) or {}).items():
        name, field = key.lstrip("-").replace("_", "-"), f"backend.{setting}.{key}"
        if not _LONG_NAME.fullmatch(name):
            remedy = "Use the long name and a value, as in `mail-type: END`."
            raise InputError(Problem("this is not an sbatch option's name", remedy, field=field))
        for reserved, reason in _RESERVED.items():
            if name != allow and reserved.startswith(name):  # sbatch takes abbreviations
                message = f"--{reserved} cannot be set here"
                raise InputError(Problem(message, f"Remove it: {reason}.", field=field))
        if value is not None and value is not False:
            options[name] = True if value is True else _text(value, field)
    return options


def format_duration(seconds: int) -> str:
    """A duration as Slurm writes it."""
    days, rest = divmod(seconds, 86400)
    text = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
    return f"{days}-{text}" if days else text


def _text(value: Any, field: str) -> str:
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if _CONTROL.search(text):  # a line break would end the option and start a shell command
        message = f"{text!r} has a line break or a control character"
        raise InputError(Problem(message, "Write it on one line.", field=field))
    return text
