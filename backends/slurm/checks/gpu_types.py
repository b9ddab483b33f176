"""Whether a request selects the GPU type that its results will be labelled with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ftsweep.backends.slurm.cluster import Partition
from ftsweep.backends.slurm.options import (
    constraint_of,
    for_gpu,
    gpu_syntax,
    names_gpu_type,
    partition_of,
    trial_options,
)
from ftsweep.backends.slurm.site import Site, features_in
from ftsweep.conventions.gpus import differ
from ftsweep.errors import Problem
from ftsweep.sweep.trial import Trial

# Options that say how much, and not of which kind.
_AMOUNTS = ("nodes", "ntasks-per-node", "cpus-per-task", "mem", "time", "gres", "gpus-per-node")
_CURE = "Say what selects each type in backend.constraints or backend.partitions"


def equal_requests(trials: Sequence[Trial]) -> Iterator[Problem]:
    """Refuse GPU types that would be asked for in the same words, and so run on the same GPUs."""
    types: dict[str, dict[str, None]] = {}
    for trial in trials:
        if trial.resources.gpus and trial.resources.gpu and not names_gpu_type(trial):
            options = sorted(o for o in trial_options(trial).items() if o[0] not in _AMOUNTS)
            types.setdefault(repr(options), {})[trial.resources.gpu.lower()] = None
    for alike in types.values():
        if len(alike) > 1:
            yield Problem(
                f"{' and '.join(alike)} would send the same request, so the results would name"
                " GPUs that the jobs did not get",
                f"{_CURE}, such as constraints: {{{next(iter(alike))}: FEATURE}}.",
                field="resources.gpu",
                code="same-gpu-request",
            )


def _is_placed(trial: Trial) -> bool:
    options = trial_options(trial)
    return any(name in ("partition", "constraint", "gres") or "gpu" in name for name in options)


def unselected(trial: Trial, site: Site, targets: list[Partition]) -> Iterator[Problem]:
    """A caution for a type that nothing in the request is known to select."""
    gpu = trial.resources.gpu
    if trial.resources.gpus and gpu_syntax(trial) == "none" and not _is_placed(trial):
        yield Problem(
            "the request names no GPU, partition or constraint, so a job may get none",
            "Set it to a partition that brings GPUs.",
            field="backend.partition",
            code="gpu-not-requested",
        )
        return
    if not (trial.resources.gpus and gpu) or names_gpu_type(trial):
        return
    nodes = site.candidates(trial, targets)
    kinds = {kind for node in nodes for kind in node.types if kind.lower() != gpu.lower()}
    others = sorted(
        kind for kind in kinds if differ(gpu, kind) or any(kind in n.gpus for n in nodes)
    )
    if for_gpu(trial, "constraints"):  # the user's word for the type need not be the site's
        others = [kind for kind in others if differ(gpu, kind)]
    words = [*features_in(constraint_of(trial)), *partition_of(trial).split(",")]
    is_selected = (
        for_gpu(trial, "constraints")
        or for_gpu(trial, "partitions")
        or any(gpu.lower() in word.lower() for word in words)
        or (nodes and all(node.has(gpu) for node in nodes))
    )
    if others or not is_selected:
        instead = ", ".join(others) or "any type"
        yield Problem(
            f"nothing in the request selects {gpu}, so a job may get {instead}",
            f"{_CURE}.",
            field="backend.gpu_syntax",
            code="gpu-type-not-requested",
        )
