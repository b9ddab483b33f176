"""The Slurm backend's settings, and where Slurm keeps its own."""

from __future__ import annotations

from ftsweep.sweep.traits import Setting, SettingType, Traits

USUAL_CONFIGS = (
    "/etc/slurm/slurm.conf",
    "/etc/slurm-llnl/slurm.conf",
    "/run/slurm/conf/slurm.conf",
)

# None has a default: it would be stored with every sweep, which an older ftsweep could not expand.
_NEWER: tuple[tuple[str, SettingType, str], ...] = (
    ("constraints", "map", "The constraint for each GPU type"),
    ("choose_partition", "bool", "false: send no partition unless one is named"),
    ("cluster", "text", "The one cluster that every Slurm command names, with --clusters"),
    ("arrays", "bool", "false: one job for each trial, and no job array"),
    ("job_name", "text", "The start of each job's name, as written"),
    ("cpus_per_gpu", "int", "Used where resources has no cpus"),
    ("mem_per_gpu", "text", "Such as 60G. Used where resources has no mem"),
    ("jobs_can_submit", "bool", "false: this site does not let a job call sbatch"),
    ("read_only", "list", "Folders that compute nodes cannot write, such as $HOME"),
    ("log_dir", "text", "A folder for the jobs' logs, such as $SCRATCH/logs"),
)

TRAITS = Traits(
    kind="slurm",
    title="Slurm",
    cap="throttle",
    settings=(
        Setting("partition", "text", "Where jobs run. Left empty, one with the GPU type is chosen"),
        Setting("account", "text", "The account that is charged"),
        Setting("qos", "text", "The quality of service"),
        Setting("constraint", "text", "Features that the nodes must have"),
        Setting("exclude", "list", "Nodes to avoid"),
        Setting(
            "gpu_syntax",
            "text",
            "How this site wants GPUs asked for",
            default="gres",
            choices=("gres", "gres-untyped", "gpus-per-node", "gpus-per-node-typed", "none"),
            format_2=("none",),
        ),
        Setting("partitions", "map", "The partition for each GPU type"),
        Setting("extra", "map", "Any other sbatch options, by their long names"),
        Setting("watcher", "bool", "Run the policies in a small CPU job", default=False),
        Setting("watcher_extra", "map", "sbatch options for that job, such as its partition"),
        *(Setting(*declared, format_2=True) for declared in _NEWER),
    ),
)
