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


def read_beaker(builder: PresetBuilder, spec: dict[str, Any]) -> None:
    """Import the spec's first task.

    Each field is taken out of `spec` as it is read, so what is left has no preset key.
    """
    first, *others = builder.items(spec.pop("tasks"), "tasks")
    for at, _ in enumerate(others, 1):
        builder.drop(f"tasks[{at}]", "a trial is one task, so import the others one at a time")
    task = builder.mapping(first, "tasks[0]")
    parts = {
        key: builder.mapping(task.pop(key, None), key)
        for key in ("image", "result", "resources", "context", "constraints")
    }
    if spec.pop("version", "v2") != "v2":
        builder.note("Each trial is sent as a v2 spec.")
    if description := spec.pop("description", None):
        builder.put("description", literal(str(description)))
    if name := task.pop("name", None):
        builder.set_name(str(name))
    builder.put("backend", "kind", "beaker")
    _settings(builder, spec, task, parts)
    _resources(builder, task, parts["resources"])
    for variable in _entries(builder, task, "envVars", "name"):
        if "secret" in variable:
            builder.put("backend", "secrets", variable["name"], literal(str(variable["secret"])))
        else:
            builder.put_variable(variable["name"], _text(variable.get("value")))
    _command(builder, task)
    if parts["result"].get("path") == "/output":
        del parts["result"]["path"]

    left = [key for key, value in (spec | task).items() if value is not None]
    left += [f"{part}.{key}" for part, found in parts.items() for key in found]
    if left and builder.options.path and not others:
        builder.put("backend", "spec", literal(builder.options.path))
        builder.note(f"Keep the spec: backend.spec reads {', '.join(left)} from it.")
    else:
        for field in left:
            builder.drop(field, "to keep it, name a spec file that has it in backend.spec")


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _entries(
    builder: PresetBuilder, task: dict[str, Any], field: str, key: str
) -> list[dict[str, Any]]:
    """Take a list of mappings out of the task. Each must have `key`."""
    found = task.pop(field, None)
    entries = (
        [builder.mapping(item, field) for item in builder.items(found, field)] if found else []
    )
    if not all(isinstance(entry.get(key), str) for entry in entries):
        builder.fail(f"each item needs a `{key}`", "", field)
    return entries


def _settings(
    builder: PresetBuilder,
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
        "datasets": _entries(builder, task, "datasets", "mountPath"),
    }
    if context.get("priority") != "preemptible":  # an old name, which only a base spec can carry
        settings["priority"] = context.pop("priority", None)
    for key, value in settings.items():
        if value:
            builder.put("backend", key, literal(value))


def _resources(builder: PresetBuilder, task: dict[str, Any], asked: dict[str, Any]) -> None:
    for theirs, ours in (("gpuCount", "gpus"), ("cpuCount", "cpus")):
        if isinstance(asked.get(theirs), int) and (count := asked.pop(theirs)):
            builder.put("resources", ours, count)
    if re.fullmatch(r"\d+ ?[MGT]iB", str(asked.get("memory"))):
        builder.put("resources", "mem", asked.pop("memory").replace(" ", ""))
    if re.fullmatch(r"(\d+[hms])+", str(task.get("timeout"))):
        spans = re.findall(r"(\d+)(\w)", task.pop("timeout"))
        if seconds := sum(int(count) * _DURATION[unit] for count, unit in spans):
            builder.put("resources", "time", format_time(seconds))
    if isinstance(task.get("replicas"), int) and (nodes := task.pop("replicas")) > 1:
        builder.put("resources", "nodes", nodes)
        builder.note("Replicas became resources.nodes, which turns on leader selection.")


def _words(builder: PresetBuilder, task: dict[str, Any], field: str) -> list[str]:
    found = task.pop(field, None)
    return [_text(item) for item in builder.items(found, field)] if found else []


def _command(builder: PresetBuilder, task: dict[str, Any]) -> None:
    command = _words(builder, task, "command")
    arguments = _words(builder, task, "arguments")
    if builder.options.command:
        if command:
            builder.drop("command", "--command replaces it")
        command = read_script(builder, builder.options.command)
    if not command:
        message = "the task leaves its command to the image's entry point"
        builder.fail(message, "Give that command with --command.", "command", code="needs_command")
    words = command + arguments
    shell = posixpath.basename(words[0]) in ("sh", "bash")
    if not (shell and len(words) == 3 and words[1] == "-c"):
        read_command(builder, words)
    elif _reads_cleanly(builder, words[2]):
        read_command(builder, read_script(builder, words[2]))
    else:
        read_command(builder, words, arguments=False)
        builder.note("The shell script in the command was not read or run, and is kept whole.")


def _reads_cleanly(builder: PresetBuilder, script: str) -> bool:
    """Whether a script can be read without knowing the container's variables or files."""
    scratch = PresetBuilder(structs.replace(builder.options, environ={}))
    try:
        read_script(scratch, script)
    except InputError:
        return False
    return not scratch.notes
