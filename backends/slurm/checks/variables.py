"""Variables that would change a plain sbatch, and that ftsweep leaves out so its preview holds."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ftsweep.backends.slurm.options import trial_options
from ftsweep.errors import Problem
from ftsweep.sweep.trial import Trial

# Each variable's sbatch option, and the key that sets it. Any other SBATCH_X is --x, under `extra`.
_KNOWN = {
    "SLURM_CLUSTERS": ("clusters", "backend.cluster"),
    "SBATCH_CLUSTERS": ("clusters", "backend.cluster"),
    "SBATCH_ACCOUNT": ("account", "backend.account"),
    "SBATCH_PARTITION": ("partition", "backend.partition"),
    "SBATCH_QOS": ("qos", "backend.qos"),
    "SBATCH_CONSTRAINT": ("constraint", "backend.constraint"),
    "SBATCH_JOB_NAME": ("job-name", "backend.job_name"),
    "SBATCH_TIMELIMIT": ("time", "resources.time"),
    "SBATCH_MEM_PER_NODE": ("mem", "resources.mem"),
    "SBATCH_GRES": ("gres", "resources.gpus"),
    "SBATCH_GPUS": ("gres", "resources.gpus"),
    "SBATCH_GPUS_PER_NODE": ("gres", "resources.gpus"),
}
_NO_SETTING = {"array-inx", "error", "export", "output", "wait"}  # ftsweep sets these itself


def ignored(trial: Trial) -> Iterator[Problem]:
    """A caution for each such variable whose option the trial does not choose for itself."""
    sent = trial_options(trial)
    for variable, value in sorted(os.environ.items()):
        if not value or not (variable in _KNOWN or variable.startswith("SBATCH_")):
            continue
        name = variable.removeprefix("SBATCH_").lower().replace("_", "-")
        option, field = _KNOWN.get(variable, (name, f"backend.extra.{name}"))
        # A partition may be ftsweep's own choice, so only the same one counts.
        if option in sent and (option != "partition" or sent[option] == value):
            continue
        if option in _NO_SETTING:
            yield Problem(f"{variable} is ignored", code="sbatch-env")
        else:
            remedy = f"To use it, set {field}" + ("." if option == "gres" else f" to {value}.")
            yield Problem(f"{variable} is ignored", remedy, field=field, code="sbatch-env")


def as_settings() -> dict[str, str]:
    """The settings that stand for the variables which a site can require."""
    found = {
        "cluster": os.environ.get("SBATCH_CLUSTERS") or os.environ.get("SLURM_CLUSTERS"),
        "account": os.environ.get("SBATCH_ACCOUNT"),
        "qos": os.environ.get("SBATCH_QOS"),
    }
    return {name: value for name, value in found.items() if value and "," not in value}
