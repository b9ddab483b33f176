"""A Beaker experiment spec, v2-alpha or v2."""

from __future__ import annotations

import posixpath
import re
from typing import Any

from msgspec import structs

from ftsweep.errors import InputError
from ftsweep.importers.builder import PresetBuilder, literal
from ftsweep.importers.shell.command import read_command
from ftsweep.importers.shell.script import read_script
from ftsweep.language.units import format_time

_DURATION = {"h": 3600, "m": 60, "s": 1}


def read_beaker(draft: PresetBuilder, spec: dict[str, Any]) -> None:
    """Each field is taken out of `spec` as it is read, so what is left has no preset key."""
    first, *others = draft.items(spec.pop("tasks"), "tasks")
    for at, _ in enumerate(others, 1):
        draft.drop(f"tasks[{at}]", "a trial is one task, so import the others one at a time")
    task = draft.mapping(first, "tasks[0]")
    parts = {
        key: draft.mapping(task.pop(key, None), key)
        for key in ("image", "result", "resources", "context", "constraints")
    }
    if spec.pop("version", "v2") != "v2":
        draft.note("Each trial is sent as a v2 spec.")
    if description := spec.pop("description", None):
        draft.put("description", literal(str(description)))
    if name := task.pop("name", None):
        draft.name(str(name))
    draft.put("backend", "kind", "beaker")
    _settings(draft, spec, task, parts)
    _resources(draft, task, parts["resources"])
    for variable in _entries(draft, task, "envVars", "name"):
        if "secret" in variable:
            draft.put("backend", "secrets", variable["name"], literal(str(variable["secret"])))
        else:
            draft.variable(variable["name"], _text(variable.get("value")))
    _command(draft, task)
    if parts["result"].get("path") == "/output":
        del parts["result"]["path"]

    left = [key for key, value in (spec | task).items() if value is not None]
    left += [f"{part}.{key}" for part, found in parts.items() for key in found]
    if left and draft.given.path and not others:
        draft.put("backend", "spec", literal(draft.given.path))
        draft.note(f"Keep the spec: backend.spec reads {', '.join(left)} from it.")
    else:
        for field in left:
            draft.drop(field, "to keep it, name a spec file that has it in backend.spec")


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def _entries(
    draft: PresetBuilder, task: dict[str, Any], field: str, key: str
) -> list[dict[str, Any]]:
    found = task.pop(field, None)
    entries = [draft.mapping(item, field) for item in draft.items(found, field)] if found else []
    if not all(isinstance(entry.get(key), str) for entry in entries):
        draft.fail(f"each item needs a `{key}`", "", field)
    return entries


def _settings(
    draft: PresetBuilder,
    spec: dict[str, Any],
    task: dict[str, Any],
    parts: dict[str, dict[str, Any]],
) -> None:
    image, context = parts["image"], parts["context"]
    docker, old_cluster = image.pop("docker", None), context.pop("cluster", None)
    cluster = parts["constraints"].pop("cluster", None) or old_cluster
    settings = {
        "budget": spec.pop("budget", None),
        "image": image.pop("beaker", None) or (docker and f"docker://{docker}"),
        "cluster": [cluster] if isinstance(cluster, str) else cluster,
        "datasets": _entries(draft, task, "datasets", "mountPath"),
    }
    if context.get("priority") != "preemptible":  # an old name, which only a base spec can carry
        settings["priority"] = context.pop("priority", None)
    for key, value in settings.items():
        if value:
            draft.put("backend", key, literal(value))


def _resources(draft: PresetBuilder, task: dict[str, Any], asked: dict[str, Any]) -> None:
    for theirs, ours in (("gpuCount", "gpus"), ("cpuCount", "cpus")):
        if isinstance(asked.get(theirs), int) and (count := asked.pop(theirs)):
            draft.put("resources", ours, count)
    if re.fullmatch(r"\d+ ?[MGT]iB", str(asked.get("memory"))):
        draft.put("resources", "mem", asked.pop("memory").replace(" ", ""))
    if re.fullmatch(r"(\d+[hms])+", str(task.get("timeout"))):
        spans = re.findall(r"(\d+)(\w)", task.pop("timeout"))
        if seconds := sum(int(count) * _DURATION[unit] for count, unit in spans):
            draft.put("resources", "time", format_time(seconds))
    if isinstance(task.get("replicas"), int) and (nodes := task.pop("replicas")) > 1:
        draft.put("resources", "nodes", nodes)
        draft.note("Replicas became resources.nodes, which turns on leader selection.")


def _command(draft: PresetBuilder, task: dict[str, Any]) -> None:
    command, arguments = (
        [_text(item) for item in draft.items(found, field)] if found else []
        for field, found in [(key, task.pop(key, None)) for key in ("command", "arguments")]
    )
    if draft.given.command:
        if command:
            draft.drop("command", "--command replaces it")
        command = read_script(draft, draft.given.command)
    if not command:
        message = "the task leaves its command to the image's entry point"
        draft.fail(message, "Give that command with --command.", "command", code="needs_command")
    words = command + arguments
    shell = posixpath.basename(words[0]) in ("sh", "bash")
    if not (shell and len(words) == 3 and words[1] == "-c"):
        read_command(draft, words)
    elif _reads_cleanly(draft, words[2]):
        read_command(draft, read_script(draft, words[2]))
    else:
        read_command(draft, words, arguments=False)
        draft.note("The shell script in the command was not read or run, and is kept whole.")


def _reads_cleanly(draft: PresetBuilder, script: str) -> bool:
    """Only if it needs nothing that the container's shell alone would know."""
    trial = PresetBuilder(structs.replace(draft.given, environ={}))
    try:
        read_script(trial, script)
    except InputError:
        return False
    return not trial.notes
