"""A trial as a Beaker v2 spec, on top of the base spec."""

from __future__ import annotations

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ftsweep.backends.beaker.base_spec import base_command, base_resources, base_spec
from ftsweep.backends.beaker.container import launch
from ftsweep.backends.beaker.evaluation import results_mount
from ftsweep.backends.beaker.naming import title
from ftsweep.backends.contract import Job
from ftsweep.errors import InputError, Place, Problem, closest
from ftsweep.language.units import parse_memory, parse_time
from ftsweep.sweep.trial import Resources, Trial

_SOURCES = ("beaker", "hostPath", "weka", "result", "secret", "volume")
_SIZES = {"GiB": 1024, "MiB": 1}
_DURATIONS = {"h": 3600, "m": 60, "s": 1}


def build(job: Job, results: str = "RESULT_DATASET") -> tuple[dict[str, Any], list[Problem]]:
    """The spec and its warnings. Raises InputError for a trial that cannot work on Beaker.

    `results` is the dataset that an evaluation's trial left.
    """
    trial, settings = job.trial, job.trial.settings
    spec = base_spec(settings, job.recipe.files)
    (task,) = spec.pop("tasks")
    spec["description"] = title(job)
    if settings.get("budget"):
        spec["budget"] = settings["budget"]
    task.setdefault("name", "evaluate" if trial.parent else "train")
    if settings.get("image"):
        task["image"] = _image(settings["image"])
    if not task.get("image"):
        remedy = "Set it, such as someone/trainer, or give a backend.spec that has one."
        raise InputError(Problem("Beaker needs an image.", remedy, field="backend.image"))
    _set_command(task, job)
    mounts = _mounts(task.pop("datasets", ()), settings.get("datasets") or ())
    if trial.parent:
        mounts.append(results_mount(mounts, results))
    if mounts:
        task["datasets"] = mounts
    task.setdefault("result", {})["path"] = trial.dir
    _set_resources(task, trial.resources)
    context = task.setdefault("context", {})
    if settings.get("priority"):
        context["priority"] = settings["priority"]
    if settings.get("min_runtime"):
        with Place("backend.min_runtime"):
            context["minRuntime"] = _in_units(parse_time(settings["min_runtime"]), _DURATIONS)
        context.pop("preemptible", None)  # the API rejects the two together
    if settings.get("shared_memory"):
        with Place("backend.shared_memory"):
            size = _in_units(parse_memory(settings["shared_memory"]), _SIZES)
        task.setdefault("resources", {})["sharedMemory"] = size
    warnings = _set_clusters(task, trial) + _idle_gpus(task, trial.argv)
    return {**spec, "tasks": [task]}, warnings


def serialize(spec: Mapping[str, Any]) -> str:
    """JSON that survives the `beaker` command, which runs a Go template and then a YAML parser.

    The template must see no `{{`. YAML takes no surrogate pairs, nor raw control characters.
    """
    text = json.dumps(spec, indent=1, ensure_ascii=False)
    unsafe = r"(?<=\{)\{|[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]"
    return re.sub(unsafe, lambda match: f"\\u{ord(match[0]):04x}", text)


def _image(name: str) -> dict[str, str]:
    """The spec's `image`: Docker's if the name has a tag, digest or registry, else Beaker's."""
    if explicit := re.fullmatch(r"(beaker|docker)://(.+)", name):
        return {explicit[1]: explicit[2]}
    return {"docker" if re.search(r"[:@]|/.*/", name) else "beaker": name}


def _set_command(task: dict[str, Any], job: Job) -> None:
    trial = job.trial
    if trial.settings.get("strict_flags") and not trial.parent:
        _refuse_new_flags(trial.argv, base_command(task))
    start = launch(job)
    arguments = task.pop("arguments", None)
    if arguments and not task.get("command") and trial.argv[0] == arguments[0]:
        if start.wrapped:
            message = "This trial needs a shell around the command, which is hidden in the image."
            raise InputError(Problem(message, "Give the task a command.", field="backend.spec"))
        task["arguments"] = start.command  # for the image's entry point
    else:
        task["command"] = start.command

    variables = {variable["name"]: variable for variable in task.pop("envVars", ())}
    variables.setdefault("PYTHONUNBUFFERED", {"name": "PYTHONUNBUFFERED", "value": "1"})
    variables |= {name: {"name": name, "value": value} for name, value in start.env.items()}
    for name, secret in (trial.settings.get("secrets") or {}).items():
        if isinstance(secret, list | dict):
            message = "This must be the name of one Beaker secret."
            raise InputError(Problem(message, field=f"backend.secrets.{name}"))
        if secret is not None:
            variables[name] = {"name": name, "secret": str(secret)}
    task["envVars"] = [item for name, item in variables.items() if name not in trial.unset]


def _refuse_new_flags(argv: Sequence[str], base: Sequence[str]) -> None:
    def flags(words: Sequence[str]) -> list[str]:
        return [word[2:].split("=")[0] for word in words if word.startswith("--")]

    known = flags(base)
    for flag in flags(argv):
        if flag not in known:
            guess = f"Did you mean {match}? " if (match := closest(flag, known)) else ""
            remedy = f"{guess}To add it, put it in the spec or turn backend.strict_flags off."
            message = f"The base spec's command has no --{flag}."
            raise InputError(Problem(message, remedy, field=f"params.{flag}"))


def _mounts(base: Sequence[dict[str, Any]], added: Sequence[Mapping[str, Any]]) -> list[Any]:
    mounts = {posixpath.normpath(mount["mountPath"]): mount for mount in base}
    for given in added:
        mount = {key: value for key, value in given.items() if value not in (None, "")}
        path, source = mount.get("mountPath"), mount.get("source")
        if not isinstance(path, str) or not path.startswith("/"):
            remedy = "Write {mountPath: /data, source: {beaker: someone/corpus}}."
            message = "Each mount needs an absolute mountPath."
            raise InputError(Problem(message, remedy, field="backend.datasets"))
        if not isinstance(source, dict) or len(source) != 1 or not all(source.values()):
            remedy = f"Write source: {{KIND: NAME}}, where KIND is one of {', '.join(_SOURCES)}."
            message = f"The mount at {path} needs exactly one source."
            raise InputError(Problem(message, remedy, field="backend.datasets"))
        mount["source"] = {kind: str(name) for kind, name in source.items()}
        if "subPath" in mount:
            mount["subPath"] = str(mount["subPath"])
        mounts[posixpath.normpath(path)] = mount
    return list(mounts.values())


def _set_resources(task: dict[str, Any], asked: Resources) -> None:
    based = base_resources(task)  # `asked` has these too, and they stay as they were written
    memory = asked.mem_mib and _in_units(asked.mem_mib, _SIZES)
    for key, value in (("gpuCount", asked.gpus), ("cpuCount", asked.cpus), ("memory", memory)):
        if value:
            task.setdefault("resources", {})[key] = value
    if asked.seconds and asked.seconds != based.get("seconds"):
        task["timeout"] = _in_units(asked.seconds, _DURATIONS)
    meets_at_leader = "BEAKER_LEADER" in " ".join(task.get("command", ()))
    if asked.nodes > 1 and (asked.nodes != based.get("nodes") or meets_at_leader):
        task.update(replicas=asked.nodes, leaderSelection=True, hostNetworking=True)
        task.setdefault("propagateFailure", True)
        task.setdefault("propagatePreemption", True)
        task.setdefault("synchronizedStartTimeout", "30m")


def _idle_gpus(task: Mapping[str, Any], argv: Sequence[str]) -> list[Problem]:
    """Warn if the launcher starts another number of processes than the spec has GPUs."""
    gpus = task.get("resources", {}).get("gpuCount")
    started = re.search(r"\0--(?:nproc[_-]per[_-]node|num_gpus)[=\0](\d+)\0", "\0".join(argv))
    if not gpus or not started or started[1] == str(gpus):
        return []
    message = f"The spec asks for {gpus} GPU(s), and the launcher is told {started[1]}."
    remedy = "Set both this and run.launcher, which keeps the two equal."
    return [Problem(message, remedy, field="resources.gpus", code="gpu-mismatch")]


def _in_units(amount: int, units: Mapping[str, int]) -> str:
    """The amount in the first unit that divides it, such as `2h`."""
    return next(f"{amount // size}{unit}" for unit, size in units.items() if amount % size == 0)


def gpu_clusters(settings: Mapping[str, Any]) -> dict[str, list[str]]:
    """The `clusters` setting, by lower-case GPU type."""
    return {
        str(gpu).lower(): [str(c) for c in (where if isinstance(where, list | tuple) else [where])]
        for gpu, where in (settings.get("clusters") or {}).items()
        if where
    }


def _set_clusters(task: dict[str, Any], trial: Trial) -> list[Problem]:
    """Set the task's clusters, and return any warnings. They are how a spec chooses a GPU type."""
    chosen = list(trial.settings.get("cluster") or ())
    by_gpu, gpu = gpu_clusters(trial.settings), trial.resources.gpu
    warnings = []
    if gpu and gpu.lower() in by_gpu:
        suitable = by_gpu[gpu.lower()]
        chosen = [cluster for cluster in chosen if cluster in suitable] or suitable
    elif gpu:
        remedy = f"Add it to backend.clusters, such as {{{gpu}: [org/cluster]}}."
        if by_gpu or not (chosen or task.get("constraints")):
            listed = f" Known: {', '.join(by_gpu)}." if by_gpu else ""
            message = f"No Beaker cluster is known to have {gpu}.{listed}"
            raise InputError(Problem(message, remedy, field="resources.gpu"))
        message = f"The cluster decides the GPU type, so a job may not get {gpu}."
        warnings.append(Problem(message, remedy, field="resources.gpu", code="gpu-not-mapped"))
    if chosen:
        task.setdefault("constraints", {})["cluster"] = chosen
    return warnings
