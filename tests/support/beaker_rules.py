"""What Beaker's published contract rejects in a spec. Shares no code with the adapter."""

import re

TOP = {"version", "description", "budget", "groups", "retry", "tasks"}
TASK = {
    *("name", "image", "command", "arguments", "envVars", "datasets", "result", "resources"),
    *("context", "constraints", "timeout", "hostNetworking", "replicas", "leaderSelection"),
    *("propagateFailure", "propagatePreemption", "synchronizedStartTimeout"),
}
SOURCES = {"beaker", "hostPath", "weka", "result", "secret", "volume"}
PRIORITIES = {"low", "normal", "high", "urgent", "immediate"}
NAME = re.compile(r"[A-Za-z0-9._][A-Za-z0-9._-]{0,127}")
DURATION = re.compile(r"(\d+[hms])+")


class Refused(Exception):
    """Printed after `Error:`, with exit status 1."""


def require(condition, message):
    if not condition:
        raise Refused(message)


def only(mapping, allowed, where):
    require(isinstance(mapping, dict), f"invalid spec: {where} must be an object")
    require(set(mapping) <= set(allowed), f"invalid spec: unknown field in {where}: {[*mapping]}")


def strings(items, where):
    good = isinstance(items, list) and all(isinstance(item, str) for item in items)
    require(good, f"invalid spec: {where} must be a list of strings")


def check_spec(spec):
    only(spec, TOP, "the spec")
    require(spec.get("version") == "v2", "invalid spec: unsupported version")
    require(spec.get("budget"), "no budget specified")
    require(spec.get("tasks"), "invalid spec: no tasks")
    for task in spec["tasks"]:
        only(task, TASK, "a task")
        require(NAME.fullmatch(task.get("name", "")), "invalid task name")
        only(task.get("image"), {"beaker", "docker"}, "image")
        require(len(task["image"]) == 1, "invalid spec: an image has one source")
        strings(task.get("command", []), "command")
        strings(task.get("arguments", []), "arguments")
        require(task.get("result", {}).get("path", "").startswith("/"), "invalid result path")
        check_lists(task)
        check_placement(task)


def check_lists(task):
    variables, mounts = task.get("envVars", []), task.get("datasets", [])
    for variable in variables:
        require(set(variable) in ({"name", "value"}, {"name", "secret"}), "invalid variable")
        strings(list(variable.values()), "envVars")
    require(len({v["name"] for v in variables}) == len(variables), "duplicate variable")
    for mount in mounts:
        only(mount, {"mountPath", "subPath", "mode", "source"}, "a mount")
        only(mount.get("source"), SOURCES, "a mount's source")
        require(len(mount["source"]) == 1, "invalid spec: a mount has one source")
        strings([mount["mountPath"], mount.get("subPath", ""), *mount["source"].values()], "mount")
    require(len({m["mountPath"].rstrip("/") for m in mounts}) == len(mounts), "duplicate mount")


def check_placement(task):
    resources, context = task.get("resources", {}), task.get("context", {})
    only(resources, {"cpuCount", "gpuCount", "memory", "sharedMemory"}, "resources")
    require(type(resources.get("gpuCount", 0)) is int, "invalid spec: gpuCount is an integer")
    require(re.fullmatch(r"\d+ ?[MG]i?B", resources.get("memory", "1GiB")), "invalid memory")
    only(context, {"priority", "minRuntime", "autoResume", "preemptible"}, "context")
    require(context.get("priority", "normal") in PRIORITIES, "invalid priority")
    mixed = "preemptible" in context and context.keys() & {"minRuntime", "autoResume"}
    require(not mixed, "invalid spec: preemptible cannot be mixed with minRuntime or autoResume")
    only(task.get("constraints", {}), {"cluster", "hostname"}, "constraints")
    strings(task.get("constraints", {}).get("cluster", []), "constraints.cluster")
    for key in ("timeout", "synchronizedStartTimeout"):
        require(DURATION.fullmatch(task.get(key, "1h")), f"invalid duration in {key}")
    require(not task.get("leaderSelection") or task.get("replicas", 1) > 1, "invalid replicas")
