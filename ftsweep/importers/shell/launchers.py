"""A launcher and its arguments as `run.launcher` and resources."""

from __future__ import annotations

import posixpath
import re

from ftsweep.expansion.building.launchers import MODULES
from ftsweep.importers.builder import PresetBuilder, as_command, literal
from ftsweep.importers.sbatch import apply_options, read_options
from ftsweep.importers.srun_tasks import use_srun

PYTHON = re.compile(r"(.*/)?python[\d.]*")
_BY_MODULE = {module: launcher for launcher, module in MODULES.items()}
_NO_VALUE = re.compile(
    r"m|module|no_\w+|standalone|run_path|use_\w+|force_multi|save_pid|bind_cores_to_rank|"
    r"multi_gpu|cpu|tpu|same_network|debug|q|quiet|enable_cpu_affinity|dynamo_use_\w+|"
    r"l|u|v|label|unbuffered|verbose|pty|exclusive|overlap|exact|K|kill_on_bad_exit"  # srun's
)
_PROCESSES = ("nproc_per_node", "num_gpus", "num_accelerators", "num_processes")
_NODES = ("nnodes", "num_nodes", "num_machines")
_READ = (*_PROCESSES, *_NODES, "m", "module", "multi_gpu", "no_python")
_RENDEZVOUS = re.compile(
    r"standalone|rdzv_(backend|endpoint|id)|master_(addr|port)|(node|machine)_rank|"
    r"main_process_(ip|port)"
)
_WRAPPER = re.compile(
    r"(apptainer|singularity) exec|(uv|conda|mamba|micromamba|pixi|poetry|pdm|pipenv) run"
)
_TAKES_A_NAME = """
    -n --name -p --prefix -e --environment -w --with --extra --group --package --project
    --directory --cwd --pwd -B --bind
""".split()  # noqa: SIM905
Option = tuple[str, str, list[str]]  # its name with underscores, its value, and its words


def read_launcher(builder: PresetBuilder, words: list[str]) -> list[str]:
    """Take a launcher off the front, if there is one, and return the script and its arguments."""
    start = _after_wrapper(words)
    launcher, python, rest = _recognise(words[start:])
    if not launcher:
        return words
    if start:
        builder.put("run", "wrapper", as_command(literal(words[:start])))
    options, script = _options(rest)
    values = {name: value for name, value, _ in options}
    builder.put("run", "launcher", launcher)
    if python not in ("", "python3"):
        builder.put("run", "python", literal(python))
    kept = _size(builder, launcher, values)
    if rendezvous := [" ".join(typed) for name, _, typed in options if _RENDEZVOUS.fullmatch(name)]:
        builder.drop(", ".join(rendezvous), "each trial gets an address and a port of its own")
    for name, value, typed in options:
        if name == "include" and (local := re.fullmatch(r"localhost:([\d,]+)", value)):
            builder.put_variable("CUDA_VISIBLE_DEVICES", local[1])
        elif name not in _READ and not _RENDEZVOUS.fullmatch(name):
            kept += typed
    if kept:
        builder.put("run", "launcher_args", as_command(literal(kept)))
    if values.keys() & {"m", "module"}:
        return ["-m", *script]
    if script and not script[0].endswith(".py") and "no_python" not in values:
        return [python or "python3", *script]
    return script


def _after_wrapper(words: list[str]) -> int:
    """Where a launcher starts inside a container or an environment, or else 0."""
    if not _WRAPPER.fullmatch(" ".join([*map(posixpath.basename, words[:1]), *words[1:2]])):
        return 0
    for at in range(2, len(words)):
        if words[at].endswith(".py"):
            break
        # An environment or an image can have a launcher's name: `conda run -n deepspeed python`.
        launcher, _, rest = _recognise(words[at:])
        is_name = words[at - 1] in _TAKES_A_NAME or PYTHON.fullmatch("".join(rest[:1]))
        if launcher and not (is_name or _recognise(rest)[0]):
            return at
    return 0


def _recognise(words: list[str]) -> tuple[str, str, list[str]]:
    """The launcher, its interpreter where the command shows it, and the words after it."""
    if not words:
        return "", "", []
    folder, name = posixpath.split(words[0])
    beside = posixpath.join(folder, "python") if folder else ""
    if name in ("torchrun", "deepspeed"):
        return name, beside, words[1:]
    if name == "accelerate" and words[1:2] == ["launch"]:
        return name, beside, words[2:]
    rest = words[2:] if words[1:2] == ["-u"] else words[1:]
    if PYTHON.fullmatch(words[0]) and rest[:1] == ["-m"] and "".join(rest[1:2]) in _BY_MODULE:
        return _BY_MODULE[rest[1]], words[0], rest[2:]
    return "", "", []


def _options(words: list[str]) -> tuple[list[Option], list[str]]:
    """A launcher's own options, and the words that follow them."""
    options, at = [], 0
    while at < len(words) and words[at].startswith("-"):
        flag, equals, value = words[at].partition("=")
        name, after = flag.lstrip("-").replace("-", "_"), "".join(words[at + 1 : at + 2])
        alone = equals or _NO_VALUE.fullmatch(name) or re.match(r"-\w\d", flag)
        taken = 1 if alone or after.startswith("-") or after.endswith(".py") else 2
        if flag != "--":
            options.append((name, after if taken == 2 else value, words[at : at + taken]))
        at += taken
    return options, words[at:]


def _size(builder: PresetBuilder, launcher: str, values: dict[str, str]) -> list[str]:
    """Set the resources that the launcher implies. Return what it must still be told."""
    counts = {}
    for name in (*_NODES, *_PROCESSES):
        if name not in values:
            continue
        if values[name].isdigit() and int(values[name]):
            counts["nodes" if name in _NODES else "processes"] = int(values[name])
        else:
            builder.drop(f"--{name} {values[name]}", "the launcher follows `resources`")
    nodes = counts.get("nodes", builder.get("resources", "nodes") or 1)
    if nodes > 1:
        builder.put("resources", "nodes", nodes)
    elif builder.get("resources", "nodes"):
        builder.drop("a launch on one node", "the launcher uses all of resources.nodes")
    processes = counts.get("processes")
    if processes is None and launcher.startswith("torch") and "nproc_per_node" not in values:
        processes = 1
    if processes is None:
        if launcher == "accelerate":
            builder.note("accelerate starts a process for each GPU, whatever its config file says.")
        return []
    each = max(1, processes // nodes) if launcher == "accelerate" else processes
    if builder.get("resources", "gpus") in (None, each) or launcher == "deepspeed":
        builder.put("resources", "gpus", each)
        return []
    return ["--num_processes" if launcher == "accelerate" else "--nproc_per_node", str(processes)]


def read_srun(builder: PresetBuilder, words: list[str]) -> list[str]:
    """Take srun's options off the front, and return the command that it starts.

    Alone, srun says what to ask Slurm for. In a batch script it only starts the tasks.
    """
    options, rest = _options(words)
    typed = [word for _, _, option in options for word in option]
    has_launcher = any(_recognise(rest[at:])[0] for at in range(len(rest)))
    if builder.get("backend", "kind") == "slurm":
        if has_launcher or not use_srun(builder, [option for _, _, option in options]):
            reason = "ftsweep starts the command once on each node"
            if any(word.startswith("--container") for word in typed):
                reason = "trials run outside that container, so start it with run.wrapper"
            builder.drop(" ".join(["srun", *typed]), reason)
        return rest
    asked = read_options(builder, typed, 0)
    for name in ("pty", "label", "unbuffered", "mpi", "kill-on-bad-exit", "cpu-bind"):
        if asked.pop(name, None):
            builder.drop(f"srun --{name}", "a trial is a batch job")
    apply_options(builder, asked)
    if not has_launcher:
        use_srun(builder)
    return rest
