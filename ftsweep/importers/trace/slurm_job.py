"""What Slurm would tell a job about itself, as far as its sbatch options say."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

_LONGEST_ARRAY = 100_000
_VARIABLES = {
    "nodes": ("SLURM_NNODES", "SLURM_JOB_NUM_NODES"),
    "ntasks": ("SLURM_NTASKS", "SLURM_NPROCS"),
    "ntasks-per-node": ("SLURM_NTASKS_PER_NODE",),
    "cpus-per-task": ("SLURM_CPUS_PER_TASK",),
    "gpus-per-node": ("SLURM_GPUS_PER_NODE",),
    "job-name": ("SLURM_JOB_NAME",),
}


def array_indices(text: str) -> Sequence[int | None]:
    """The tasks of `--array`, such as `0-8:2,11%4`. Raises ValueError with the reason."""
    indices: list[int] = []
    for part in text.partition("%")[0].strip("[]").split(","):
        if not (found := re.fullmatch(r"(\d{1,9})(?:-(\d{1,9})(?::([1-9]\d*))?)?", part)):
            raise ValueError("is not a list of numbers and ranges")
        first, last = int(found[1]), int(found[2] or found[1])
        if not 0 <= last - first < _LONGEST_ARRAY:
            raise ValueError("has a range that is empty or too long")
        indices += range(first, last + 1, int(found[3] or 1))
    return indices


def job_variables(
    options: Mapping[str, Any], folder: str, index: int | None, indices: Sequence[int | None]
) -> dict[str, str]:
    """The variables of one job or array task. Those that only the scheduler knows are left out."""
    options = {"nodes": 1, **options}
    found = {"SLURM_SUBMIT_DIR": folder}
    for option, names in _VARIABLES.items():
        if option in options:
            found |= dict.fromkeys(names, str(options[option]))
    gpus = f"{options.get('gres', '')} gpu:{options.get('gpus-per-node', '')}"
    if count := re.search(r"gpu:(?:[\w.-]+:)?(\d+)\b", gpus):
        found["SLURM_GPUS_ON_NODE"] = count[1]
    if index is not None:
        numbers = [number for number in indices if number is not None]
        found |= {
            "SLURM_ARRAY_TASK_ID": str(index),
            "SLURM_ARRAY_TASK_COUNT": str(len(numbers)),
            "SLURM_ARRAY_TASK_MIN": str(min(numbers)),
            "SLURM_ARRAY_TASK_MAX": str(max(numbers)),
        }
    return found
