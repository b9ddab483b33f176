"""The settings of Hydra's submitit launcher as resources and Slurm settings."""

from __future__ import annotations

from typing import Any

from ftsweep.importers.builder import PresetBuilder, literal, number
from ftsweep.importers.sbatch import apply_options
from ftsweep.importers.srun_tasks import use_srun

_SBATCH = (
    *("nodes", "cpus_per_task", "gpus_per_node", "partition", "qos", "account", "constraint"),
    *("exclude", "comment", "gres", "cpus_per_gpu", "gpus_per_task", "mem_per_gpu", "mem_per_cpu"),
)
_RENAMED = {"timeout_min": "time", "tasks_per_node": "ntasks-per-node", "name": "job-name"}


def read_launcher(builder: PresetBuilder, name: str, given: dict[str, Any]) -> None:
    """Import `hydra.launcher`. `name` is the plug-in's, if the file or the command chose one."""
    settings = {key: value for key, value in given.items() if value is not None}
    name = str(settings.pop("_target_", name)).lower()
    known = (*_SBATCH, *_RENAMED, "mem_gb")
    if "submitit" not in name and (name or not settings.keys() & known):
        if name and "basic" not in name:
            builder.drop(f"the launcher {name}", "ftsweep starts the trials")
        builder.drop_others(settings, (), "hydra.launcher")
        return
    for key in [key for key in settings if key != "setup" and "${" in str(settings[key])]:
        builder.drop(f"hydra.launcher.{key}: {settings.pop(key)}", "only Hydra can resolve it")

    options: dict[str, Any] = {"time": 60}  # the launcher's default
    for key in (*_SBATCH, *_RENAMED):
        if key in settings:
            options[_RENAMED.get(key) or key.replace("_", "-")] = settings.pop(key)
    if isinstance(gigabytes := number(str(settings.get("mem_gb"))), int | float):
        del settings["mem_gb"]
        options["mem"] = f"{gigabytes:.0f}G" if gigabytes % 1 == 0 else f"{gigabytes * 1024:.0f}M"
    extra = builder.mapping(settings.pop("additional_parameters", None), "additional_parameters")
    options |= {key.replace("_", "-"): value for key, value in extra.items() if value is not None}
    apply_options(builder, options)
    if "local" in name:
        builder.put("backend", {"kind": "local"})
    else:
        use_srun(builder)  # as submitit does
    if limit := settings.pop("array_parallelism", None):
        builder.put("policy", "max_parallel", builder.get("policy", "max_parallel") or limit)
    if times := settings.pop("max_num_timeout", None):
        builder.put("policy", "retry", [{"cause": "timeout", "times": times}])
    if setup := settings.pop("setup", None):
        lines = [
            builder.get("run", "setup"),
            *literal(builder.items(setup, "hydra.launcher.setup")),
        ]
        builder.put("run", "setup", "\n".join(str(line) for line in lines if line))
    builder.drop_others(settings, (), "hydra.launcher")
