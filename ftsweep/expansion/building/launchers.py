"""The words that go before a script to start it under a launcher."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ftsweep import debug
from ftsweep.errors import Place
from ftsweep.language.expressions.canonical import symbol
from ftsweep.language.expressions.symbolic import known
from ftsweep.sweep.trial import HOST, NODE_RANK, PORT, Resources

_PYTHON = re.compile(r"(.*/)?(python|pypy)[\d.]*|\$\{\{ ftsweep\.python \}\}")
LAUNCHER = re.compile(r"(.*/)?(torchrun|deepspeed|accelerate)|torch\.distributed\.(run|launch)")
SHELL = re.compile(r"(.*/)?(ba|da|z)?sh -[a-z]*c")  # with the option that makes it run a text
MODULES = {
    "torchrun": "torch.distributed.run",
    "torch-launch": "torch.distributed.launch",
    "deepspeed": "deepspeed.launcher.runner",
    "accelerate": "accelerate.commands.launch",
}
_PROGRAMS = {"deepspeed": ["deepspeed"], "accelerate": ["accelerate", "launch"]}
_RENDEZVOUS = ("standalone", "rdzv_backend", "rdzv_endpoint", "master_port", "master_addr")


# Launchers take abbreviations, and refuse an unclear one even after the script: `--r 8`.
_ABBREVIATED = """
    nnodes nproc_per_node rdzv_backend rdzv_endpoint rdzv_id rdzv_conf standalone max_restarts
    monitor_interval start_method event_log_handler role module no_python run_path log_dir
    redirects tee local_ranks_filter duplicate_stdout_filters duplicate_stderr_filters node_rank
    master_addr master_port local_addr logs_specs numa_binding signals_to_handle shutdown_timeout
    virtual_local_rank use_env hostfile include exclude num_nodes num_gpus num_accelerators
    min_elastic_nodes max_elastic_nodes launcher_args no_local_rank no_ssh_check force_multi
    save_pid enable_each_rank_log elastic_training bind_cores_to_rank bind_core_list ssh_port
""".split()  # noqa: SIM905
_PREFIXES = {name[:end] for name in _ABBREVIATED for end in range(1, len(name))} - {*_ABBREVIATED}


def needs_separator(words: Sequence[Any]) -> bool:
    """Whether `--` must come before a script with these arguments."""
    return not _PREFIXES.isdisjoint(option_names(words))


def option_names(words: Sequence[Any]) -> set[str]:
    """The long options among some words, with underscores."""
    texts = (known(word) for word in words)
    return {t[2:].partition("=")[0].replace("-", "_") for t in texts if t.startswith("--")}


def srun(extra: Sequence[Any], wanted: Resources) -> list[Any]:
    """The words that start a task for each GPU. Each task sees all of its node's GPUs."""
    tasks = f"--ntasks-per-node={wanted.gpus or 1}"
    return ["srun", tasks, "--kill-on-bad-exit=1", "--export=ALL", *extra]


def has_accelerate_config(env: Mapping[str, str]) -> bool | None:
    """Whether accelerate's default config shards the model, as FSDP does. None if there is none."""
    cache = os.path.join(env.get("XDG_CACHE_HOME", "~/.cache"), "huggingface")
    path = os.path.expanduser(f"{env.get('HF_HOME', cache)}/accelerate/default_config.yaml")
    with debug.ignoring(OSError), open(path, errors="replace") as file:
        return bool(re.search(r"distributed_type\W+(FSDP|DEEPSPEED|MEGATRON)", file.read()))
    return None


def launch(
    launcher: str,
    python: Any,
    extra: Sequence[Any],
    command: Sequence[Any],
    wanted: Resources,
    configured: bool = False,
) -> tuple[list[Any], int]:
    """The words to put first, and how many of the command's own they replace.

    A command that starts with an interpreter gives it to the launcher, unless `python` is set.
    `configured`: accelerate has, or may have, a default config, which --multi_gpu would overrule.
    """
    texts = [symbol(word) for word in command]
    if launcher in ("none", "srun"):  # the words of srun come before any wrapper
        script = texts[0] == "-m" or (texts[0].endswith(".py") and not texts[0].startswith("./"))
        return [python or "python3"] if script else [], 0
    skipped = 0
    if _PYTHON.fullmatch(texts[0]):
        skipped = 1
        while texts[skipped : skipped + 1] in (["-u"], ["-O"], ["-B"], ["-s"]):
            skipped += 1
    interpreter = [python or command[0], *command[1:skipped]] if skipped else [python or "python3"]
    module = texts[skipped : skipped + 1] == ["-m"]
    first = skipped + 1 if module else skipped
    target = texts[first : first + 1]
    if not target or target[0].startswith("-") or LAUNCHER.fullmatch(target[0]):
        raise Place("run.command").error(
            f"{launcher} needs a script or a module, but the command goes on with "
            f"{target[0] if target else 'nothing'}",
            "Start the command with the script, or set run.launcher to none.",
        )
    start = [*interpreter, "-m", MODULES[launcher]]
    if launcher in _PROGRAMS and not (python or skipped):
        start = list(_PROGRAMS[launcher])
    kind = ["--module"] if module else []
    if not (module or skipped or target[0].endswith(".py")):
        kind = ["--no_python"]
    given = option_names(extra)
    ours = []
    for name, value in _OPTIONS[launcher](wanted, given).items():
        if name not in given and not (configured and name == "multi_gpu"):
            ours += [f"--{name}"] if value is None else [f"--{name}", str(value)]
    return [*start, *ours, *extra, *kind], first


def _torch_launch(wanted: Resources, given: set[str]) -> dict[str, Any]:
    options: dict[str, Any] = {"nproc_per_node": wanted.gpus or 1}
    if wanted.nodes > 1:
        options |= {"nnodes": wanted.nodes, "node_rank": NODE_RANK}
    if given & {"standalone", "rdzv_endpoint"}:
        return options
    if "rdzv_backend" in given:
        return options | {"rdzv_endpoint": f"{HOST if wanted.nodes > 1 else 'localhost'}:{PORT}"}
    return options | ({"master_addr": HOST} if wanted.nodes > 1 else {}) | {"master_port": PORT}


def _torchrun(wanted: Resources, given: set[str]) -> dict[str, Any]:
    if wanted.nodes > 1 or (given & set(_RENDEZVOUS) and "rdzv_endpoint" not in given):
        return _torch_launch(wanted, given)
    options: dict[str, Any] = {"nproc_per_node": wanted.gpus or 1}
    if "standalone" in given:
        return options
    # Port 0 has torchrun choose a free one itself. Without c10d that hangs.
    return options | {"rdzv_backend": "c10d", "rdzv_endpoint": "localhost:0"}


def _deepspeed(wanted: Resources, given: set[str]) -> dict[str, Any]:
    # No --num_gpus: with it, DeepSpeed ignores CUDA_VISIBLE_DEVICES and takes the first GPUs.
    if wanted.nodes == 1:
        return {"master_port": PORT}
    if "hostfile" not in given:
        raise Place("run.launcher").error(
            "on several nodes the deepspeed launcher needs a --hostfile",
            "Give one in run.launcher_args, or use torchrun, which DeepSpeed also works with.",
        )
    return {"no_ssh": None, "node_rank": NODE_RANK, "master_addr": HOST, "master_port": PORT}


def _accelerate(wanted: Resources, given: set[str]) -> dict[str, Any]:
    processes = (wanted.gpus or 1) * wanted.nodes
    options: dict[str, Any] = {"num_processes": processes, "num_machines": wanted.nodes}
    chosen = {"config_file", "use_deepspeed", "use_fsdp", "use_megatron_lm", "cpu", "num_processes"}
    if wanted.gpus and processes > 1 and not given & chosen:
        options["multi_gpu"] = None
    if wanted.nodes > 1:
        options |= {"machine_rank": NODE_RANK, "main_process_ip": HOST}
    return options | {"main_process_port": PORT}


# Each launcher's options, given the resources and the options that the user wrote. None: a switch.
_OPTIONS = {
    "torchrun": _torchrun,
    "torch-launch": _torch_launch,
    "deepspeed": _deepspeed,
    "accelerate": _accelerate,
}
