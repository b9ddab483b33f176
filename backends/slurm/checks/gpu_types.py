"""Whether a request selects the GPUs that its results will be labelled with."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ftsweep.backends.slurm.cluster import Partition
from ftsweep.backends.slurm.options import (
    constraint_of,
    extra_gpus,
    for_gpu,
    gpu_syntax,
    names_gpu_type,
    partition_of,
    trial_options,
)
from ftsweep.backends.slurm.site import Site, features_in
from ftsweep.conventions.gpus import differ
from ftsweep.errors import Problem
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.trial import Trial

# Options that say how much, and not of which kind.
_AMOUNTS = (
    *("nodes", "ntasks-per-node", "cpus-per-task", "mem", "time"),
    *("gres", "gpus", "gpus-per-node", "gpus-per-task"),
)
_CURE = "Say what selects each type in backend.constraints or backend.partitions"


def equal_requests(trials: Sequence[Trial]) -> Iterator[Problem]:
    """Refuse GPU types that would be asked for in the same words, and so run on the same GPUs."""
    types: dict[str, dict[str, Trial]] = {}
    for trial in trials:
        if trial.resources.gpus and (gpu := trial.resources.gpu):
            by_hand = extra_gpus(trial)
            named = gpu if names_gpu_type(trial) else by_hand.type if by_hand else ""
            options = sorted(o for o in trial_options(trial).items() if o[0] not in _AMOUNTS)
            types.setdefault(repr((named.lower(), options)), {})[gpu.lower()] = trial
    for alike in types.values():
        if len(alike) > 1:
            gpu, trial = next(iter(alike.items()))
            remedy = f"{_CURE}, such as constraints: {{{gpu}: FEATURE}}."
            if by_hand := extra_gpus(trial):
                remedy = f"Remove the GPUs from backend.extra.{by_hand.option}."
            yield Problem(
                f"{' and '.join(alike)} would send the same request, so the results would name"
                " GPUs that the jobs did not get",
                remedy,
                field="resources.gpu",
                code="same-gpu-request",
            )


def overruled(trial: Trial, site: Site) -> Iterator[Problem]:
    """A caution where `extra` asks for other GPUs than `resources` does."""
    by_hand, asked = extra_gpus(trial), trial.resources
    if not by_hand:
        return
    is_other_type = (
        asked.gpu
        and by_hand.type
        and not names_gpu_type(trial)
        and (differ(asked.gpu, by_hand.type) or any(asked.gpu in node.gpus for node in site.nodes))
    )
    if is_other_type or by_hand.per_node != asked.gpus:
        sent = " ".join(filter(None, (f"{by_hand.per_node:g}", by_hand.type)))
        counted_as = counted(asked.gpus, f"{asked.gpu} GPU" if asked.gpu else "GPU")
        yield Problem(
            f"the launcher, GPU hours and results go by {counted_as} on each node,"
            f" and this asks for {sent}",
            "Ask for GPUs in resources alone, or make the two agree.",
            field=f"backend.extra.{by_hand.option}",
            code="gpus-overruled",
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
    if (by_hand := extra_gpus(trial)) and by_hand.type:
        return  # see `overruled`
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
