"""What a trial leaves to the site: how its GPU type is asked for, a partition, CPUs and memory."""

from __future__ import annotations

from typing import Any

from msgspec.structs import replace

from ftsweep.backends.slurm import cluster, fair_share
from ftsweep.backends.slurm.options import (
    constraint_of,
    for_gpu,
    gpu_syntax,
    option_of,
    partition_of,
)
from ftsweep.backends.slurm.site import Site, features_in, meets
from ftsweep.conventions.gpus import model_in
from ftsweep.sweep.trial import Trial

_WITHOUT_TYPE = {"gres": "gres-untyped", "gpus-per-node-typed": "gpus-per-node"}


def complete(trial: Trial, site: Site) -> Trial:
    """The trial with `resources` and `settings` filled in. Doing it twice changes nothing more."""
    asked = trial.resources
    if not asked.gpus:
        return trial
    if asked.gpu:
        spelt = replace(asked, gpu=cluster.site_spelling(asked.gpu, site.partitions))
        trial = replace(trial, resources=spelt)
        trial = with_settings(trial, _type_by_feature(trial, site))
    if not partition_of(trial) and trial.settings.get("choose_partition") is not False:
        trial = with_settings(trial, _partition(trial, site))
    return replace(trial, resources=fair_share.filled(trial, site)) if asked.fair_share else trial


def with_settings(trial: Trial, settings: dict[str, Any]) -> Trial:
    return replace(trial, settings=trial.settings | settings) if settings else trial


def _type_by_feature(trial: Trial, site: Site) -> dict[str, Any]:
    """The settings that select a type which GRES does not name."""
    gpu, nodes, syntax = trial.resources.gpu or "", site.nodes, gpu_syntax(trial)
    if any(gpu in node.gpus for node in nodes):
        return {}
    is_feature = any(node.has(gpu) for node in nodes)
    is_mapped = for_gpu(trial, "constraints") or for_gpu(trial, "partitions")
    has_untyped = any(cluster.UNTYPED in node.gpus for node in nodes)
    settings = {}
    if (is_feature or is_mapped) and has_untyped and syntax in _WITHOUT_TYPE:
        settings["gpu_syntax"] = _WITHOUT_TYPE[syntax]
    given = constraint_of(trial)
    names_a_gpu = any(name == gpu or model_in(name) for name in features_in(given))
    if is_feature and not (for_gpu(trial, "constraints") or names_a_gpu):
        others = f"({given})" if "|" in given and "[" not in given else given
        settings["constraint"] = f"{others}&{gpu}" if given else gpu
    return settings


def _partition(trial: Trial, site: Site) -> dict[str, Any]:
    """A partition that is closed to the job is chosen last, so that the refusal says why."""
    asked, constraint = trial.resources, constraint_of(trial)
    if gpu_syntax(trial) == "none" and not any(node.gpus for node in site.nodes):
        asked = replace(asked, gpus=0)  # Slurm does not count them
    if for_gpu(trial, "constraints"):
        asked = replace(asked, gpu=None)  # the constraint says which nodes have it
    shown = [
        replace(p, nodes=[node for node in p.nodes if meets(node, constraint)])
        for p in site.partitions
        if not p.hidden
    ]
    account = option_of(trial, "account")
    usable = [
        partition
        for partition in shown
        if not site.closed_by(partition, trial)
        and (not site.accounts.associations or site.accounts.association(account, partition.name))
    ]
    chosen = cluster.choose_partition(asked, usable) or cluster.choose_partition(asked, shown)
    return {"partition": chosen} if chosen else {}
