"""The user's base spec: read, checked, and brought up to version 2."""

from __future__ import annotations

import functools
import json
from collections.abc import Mapping
from typing import Any

from ftsweep import debug
from ftsweep.errors import InputError, Problem
from ftsweep.language.syntax.yaml_io import load_yaml
from ftsweep.language.units import parse_time
from ftsweep.sweep.traits import Base

RESULT_PATH = "/output"
_NANOSECONDS = 10**9

_SHAPES: dict[str, type] = {
    **dict.fromkeys(("command", "arguments", "envVars", "datasets"), list),
    **dict.fromkeys(("image", "result", "resources", "context", "constraints"), dict),
}


def base(settings: Mapping[str, Any], files: Mapping[str, str]) -> Base:
    """The command, result folder and resources that the base spec supplies to a preset."""
    (task,) = base_spec(settings, files)["tasks"]
    folder = task.get("result", {}).get("path") or RESULT_PATH
    return Base(base_command(task), folder, base_resources(task))


def base_resources(task: Mapping[str, Any]) -> dict[str, int]:
    """What a task's GPU hours follow from, by the fields of `Resources`."""
    counts = {"gpus": task.get("resources", {}).get("gpuCount"), "nodes": task.get("replicas")}
    found = {key: int(n) for key, n in counts.items() if str(n).isdecimal() and int(n)}
    timeout = task.get("timeout")
    if type(timeout) is int and timeout >= _NANOSECONDS:
        found["seconds"] = timeout // _NANOSECONDS
    elif isinstance(timeout, str):
        with debug.ignoring(InputError):  # Beaker judges it
            found["seconds"] = parse_time(timeout)
    return found


def base_command(task: Mapping[str, Any]) -> tuple[str, ...]:
    return (*task.get("command", ()), *task.get("arguments", ()))


def base_spec(settings: Mapping[str, Any], files: Mapping[str, str]) -> dict[str, Any]:
    """A v2 spec with one task, which the caller may change."""
    path = settings.get("spec")
    spec: dict[str, Any] = json.loads(_read(files[path], path) if path else '{"tasks": [{}]}')
    return {"version": "v2", **spec}


@functools.lru_cache(maxsize=16)
def _read(text: str, path: str) -> str:
    """Read and check a spec. The result is JSON text, so that each trial parses its own copy."""

    def refuse(message: str, remedy: str = "") -> InputError:
        return InputError(Problem(message, remedy, field="backend.spec", file=path))

    spec = load_yaml(text, path)
    tasks = spec.get("tasks") if isinstance(spec, dict) else None
    if not isinstance(tasks, list) or not tasks or not isinstance(tasks[0], dict):
        raise refuse("This is not a Beaker spec.", "It needs a list `tasks` with one task.")
    if len(tasks) > 1:
        raise refuse(f"This has {len(tasks)} tasks, and a trial is one.", "Keep only one.")
    if (version := spec.pop("version", "v2")) not in ("v2", "v2-alpha", "v2_alpha"):
        raise refuse(f"Spec version {version} is not supported.", "Write it as v2.")
    task = tasks[0] = {key: value for key, value in tasks[0].items() if value is not None}
    for key, shape in _SHAPES.items():
        if not isinstance(task.get(key, shape()), shape):
            raise refuse(f"The task's {key} must be a {'list' if shape is list else 'mapping'}.")
    for key, needed in (("envVars", "name"), ("datasets", "mountPath")):
        if not all(
            isinstance(i, dict) and isinstance(i.get(needed), str) for i in task.get(key, ())
        ):
            raise refuse(f"Each item of {key} needs a {needed}.")
    for key in ("command", "arguments"):
        for item in task.get(key, ()):
            if item is None or isinstance(item, list | dict):
                raise refuse(f"{key} holds {json.dumps(item)}, which is not text.", "Quote it.")
        if key in task:
            task[key] = [_text(item) for item in task[key]]
    for variable in task.get("envVars", ()):
        if "value" in variable:
            variable["value"] = _text(variable["value"])
    _update_context(task)
    try:
        return json.dumps(spec, allow_nan=False)
    except ValueError:
        raise refuse("This holds an infinite or NaN number.", "Quote it.") from None


def _text(value: Any) -> str:
    """A YAML value as the string that Beaker wants. A number keeps its spelling."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _update_context(task: dict[str, Any]) -> None:
    """Rewrite a task's outdated `context` fields as their successors."""
    context = task.get("context", {})
    if cluster := context.pop("cluster", None):
        task.setdefault("constraints", {}).setdefault("cluster", cluster)
    constraints = task.get("constraints", {})
    if isinstance(constraints.get("cluster"), str):
        constraints["cluster"] = [constraints["cluster"]]
    if context.get("priority") == "preemptible":
        context.update(priority="low", preemptible=True)
    # The API rejects `preemptible` beside its successors. Alone, `false` has no exact successor
    # (it would need a `minRuntime`), so it stays.
    if context.get("preemptible"):
        context.setdefault("autoResume", True)
    if "autoResume" in context or "minRuntime" in context:
        context.pop("preemptible", None)
