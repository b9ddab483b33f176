"""The Slurm backend's settings, and where Slurm keeps its own."""

from __future__ import annotations

from ftsweep.sweep.traits import Setting, Traits

USUAL_CONFIGS = (
    "/etc/slurm/slurm.conf",
    "/etc/slurm-llnl/slurm.conf",
    "/run/slurm/conf/slurm.conf",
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
            choices=("gres", "gres-untyped", "gpus-per-node", "gpus-per-node-typed"),
        ),
        Setting("partitions", "map", "The partition for each GPU type"),
        Setting("extra", "map", "Any other sbatch options, by their long names"),
        Setting("watcher", "bool", "Run the policies in a small CPU job", default=False),
        Setting("watcher_extra", "map", "sbatch options for that job, such as its partition"),
    ),
)
