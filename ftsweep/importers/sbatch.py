"""sbatch options as a preset's resources and Slurm settings."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Mapping
from typing import Any, get_args

from ftsweep.importers.builder import PresetBuilder, literal
from ftsweep.importers.srun_tasks import merged_note
from ftsweep.language.detect_format import SBATCH_DIRECTIVE
from ftsweep.language.schema import Signal
from ftsweep.language.units import format_clock, format_time, parse_time

_SHORT = {
    "A": "account",
    "a": "array",
    "C": "constraint",
    "c": "cpus-per-task",
    "D": "chdir",
    "d": "dependency",
    "e": "error",
    "G": "gpus",
    "H": "hold",
    "J": "job-name",
    "L": "licenses",
    "M": "clusters",
    "N": "nodes",
    "n": "ntasks",
    "o": "output",
    "p": "partition",
    "q": "qos",
    "Q": "quiet",
    "t": "time",
    "W": "wait",
    "w": "nodelist",
    "x": "exclude",
}
_LINUX_SIGNALS = {"1": "HUP", "2": "INT", "10": "USR1", "12": "USR2", "15": "TERM"}
_SETTINGS = ("partition", "account", "qos", "constraint")
_NOT_HONOURED = {
    "clusters": "a sweep goes to one cluster: name it in backend.cluster",
    **dict.fromkeys(("output", "error", "open-mode"), "`ftsweep logs` shows a trial's output"),
    **dict.fromkeys(
        ("parsable", "quiet", "test-only", "wait", "wrap", "export"), "ftsweep runs sbatch itself"
    ),
}


def read_directives(builder: PresetBuilder, script: str) -> None:
    """Import a script's #SBATCH lines."""
    if options := directive_options(builder, script):
        apply_options(builder, options)


def directive_options(builder: PresetBuilder, script: str) -> dict[str, Any]:
    """A script's #SBATCH options. Like sbatch, heed only those before the first command."""
    script = script.replace("\xa0", " ")  # as copied from a web page
    first = re.search(r"^[ \t]*[^#\s]", script, re.M)
    options: dict[str, Any] = {}
    for found in SBATCH_DIRECTIVE.finditer(script):
        line = script.count("\n", 0, found.start()) + 1
        if first and found.start() > first.start():
            builder.drop(found[0].strip(), "sbatch ignores it too, after a command", line)
            continue
        try:
            words = shlex.split(re.sub(r"\s#[^'\"]*$", "", found[1]), comments=False)
        except ValueError:
            words = shlex.split(re.sub(r"\s#.*|['\"]", "", found[1]).rstrip("\\"))
        options |= read_options(builder, words, line)
    return options


def read_options(builder: PresetBuilder, words: list[str], line: int) -> dict[str, Any]:
    """sbatch's options by their long names. One with no value is True. Empties `words`."""
    options: dict[str, Any] = {}
    while words:
        word = words.pop(0)
        if word.startswith("--"):
            name, _, value = word[2:].partition("=")
        elif word.startswith("-") and word[1:2] in _SHORT:
            name, value = _SHORT[word[1]], word[2:].removeprefix("=")
        else:
            builder.drop(word, "add it to backend.extra by its long name", line)
            continue
        if word == f"--{name}=":
            builder.drop(word, "it has no value", line)
            continue
        if not value and words and not words[0].startswith("-"):
            value = words.pop(0)
        options[name] = value or True
    return options


def apply_options(builder: PresetBuilder, given: Mapping[str, Any]) -> None:
    """Put options, by their long names, into the preset. The unknown go to `backend.extra`."""
    options = {name: value if value is True else str(value) for name, value in given.items()}
    if builder.get("backend", "devices"):
        builder.drop("CUDA_VISIBLE_DEVICES", "the scheduler chooses the GPUs")
    builder.put("backend", {"kind": "slurm"})
    for name in _SETTINGS:
        if name in options:
            builder.put("backend", name, literal(options.pop(name)))
    if "exclude" in options:
        nodes = re.findall(r"(?:\[[^]]*]|[^,])+", str(options.pop("exclude")))
        builder.put("backend", "exclude", literal(nodes))
    if re.fullmatch(r"(?!all$)[\w.-]+", str(options.get("clusters", ""))):
        builder.put("backend", "cluster", literal(options.pop("clusters")))
    if "job-name" in options:
        name = str(options.pop("job-name"))
        builder.set_name(name)
        if project := re.match(r"[\w.-]+:", name):  # some sites require it
            builder.put("backend", "job_name", project[0])
    if "chdir" in options:
        builder.put("run", "workdir", literal(options.pop("chdir")))
    if options.pop("array", None):
        builder.note("Not honoured: --array (its tasks' values were not read).", incomplete=True)
    for name, reason in _NOT_HONOURED.items():
        if name in options:
            builder.drop(f"--{name}", reason)
    _resources(builder, options)
    _warning(builder, options)
    for name, value in options.items():
        if name not in _NOT_HONOURED:
            builder.put("backend", "extra", name, literal(value))


def _warning(builder: PresetBuilder, options: dict[str, Any]) -> None:
    """Take `--signal` out of `options`, unless `run.warning` cannot say it."""
    found = re.fullmatch(r"(B:)?(?:SIG)?(\w+)(?:@(\d+))?", str(options.get("signal")).upper())
    limit = builder.get("resources", "time")
    if not found or not limit:
        return
    name = _LINUX_SIGNALS.get(found[2], found[2])
    seconds = int(found[3] or 60)  # Slurm's default
    if name not in get_args(Signal) or not 0 < seconds < parse_time(limit):
        return
    del options["signal"]
    builder.put("run", "warning", {"signal": name, "before": format_time(seconds)})
    if found[1]:
        builder.note(
            f"--signal became run.warning, which sends {name} to the trainer and not to this"
            " script. In place of a trap that requeues, retry on timeout."
        )


def _count(builder: PresetBuilder, options: dict[str, Any], name: str) -> int:
    """Take a whole number out of `options`, or 0 if it is not there."""
    text = str(options.pop(name, 0))
    found = re.fullmatch(r"(\d+)(?:-(\d+))?", text)
    if not found:
        builder.fail(f"--{name} is {text!r}", "Write a whole number.")
    if found[2] not in (None, found[1]):
        builder.note(f"--{name} {text} became {found[1]}: a trial asks for one exact number.")
    return int(found[1])


def _resources(builder: PresetBuilder, options: dict[str, Any]) -> None:
    nodes = _count(builder, options, "nodes") or 1
    total = _count(builder, options, "ntasks")
    tasks = _count(builder, options, "ntasks-per-node") or _count(
        builder, options, "tasks-per-node"
    )
    tasks = tasks or math.ceil(total / nodes) or 1
    if tasks > 1:
        builder.note(merged_note(tasks))
    builder.tasks, builder.binds_gpus = tasks, "gpus-per-task" in options
    gpus = _gpus(builder, options, nodes, tasks)
    cpus = _count(builder, options, "cpus-per-task") * tasks
    if gpus and "cpus-per-gpu" in options:
        cpus = _count(builder, options, "cpus-per-gpu") * gpus
    if nodes > 1:
        builder.put("resources", "nodes", nodes)
    if cpus or tasks > 1:
        builder.put("resources", "cpus", cpus or tasks)
    if size := re.fullmatch(r"([1-9]\d*)([MGT]?)B?", str(options.get("mem")), re.I):
        del options["mem"]
        builder.put("resources", "mem", size[1] + (size[2].upper() or "M"))
    if "time" in options:
        _time(builder, str(options.pop("time")))


def _gpus(builder: PresetBuilder, options: dict[str, Any], nodes: int, tasks: int) -> int:
    """Take the GPU request out of `options`, and return the count for each node."""
    resources = str(options.pop("gres", "")).split(",")
    wanted = next((item for item in resources if re.match("gpu(:|$)", item)), "")
    if others := [item for item in resources if item not in (wanted, "")]:
        options["gres"] = ",".join(others)
    shares = {"gpus-per-node": 1, "gpus-per-task": tasks, "gpus": 1 / nodes}
    name = next((name for name in shares if name in options), "")
    if not wanted and not name:
        return 0
    parts = wanted.split(":")[1:] if wanted else str(options.pop(name)).split(":")
    asked = int(parts.pop()) if parts and parts[-1].isdigit() else 1
    count = asked if wanted else math.ceil(round(asked * shares[name], 6))
    if parts:
        builder.put("resources", "gpu", literal(parts[0]))
    builder.put("resources", "gpus", count)
    if not wanted:
        builder.put("backend", "gpu_syntax", "gpus-per-node-typed" if parts else "gpus-per-node")
        if name != "gpus-per-node":
            builder.note(f"--{name} {asked} became {count} GPU(s) on each node.")
    return count


def _time(builder: PresetBuilder, text: str) -> None:
    """Import `--time`. `a:b` is minutes and seconds, but after days it is hours and minutes."""
    found = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)
    if not found or not text.strip("0:-"):
        builder.drop(f"--time {text}", "give resources.time a limit, or take the partition's")
        return
    parts = found[2].split(":")
    if not found[1] and len(parts) == 1:
        builder.put("resources", "time", int(text))
        return
    if not found[1] and len(parts) == 2:
        parts.insert(0, "0")
    hours, minutes, seconds = map(int, [*parts, "0", "0"][:3])
    total = ((int(found[1] or 0) * 24 + hours) * 60 + minutes) * 60 + seconds
    builder.put("resources", "time", format_clock(total))
