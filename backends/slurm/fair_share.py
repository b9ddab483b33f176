"""A GPU's fair share of its node: asking for it, and warning of a job that would get far less."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from ftsweep.backends.slurm.cluster import Partition
from ftsweep.backends.slurm.options import extra_options, resources_of
from ftsweep.backends.slurm.site import Site
from ftsweep.errors import Problem
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.trial import Resources, Trial

_CPUS_IF_UNKNOWN = 4
_USABLE_MEMORY = 0.9  # sites keep some of a node's for the system
_LEAST_DEFAULT_CPUS = 3  # for each GPU. A default of one core shows as two where it has two threads
_LEAST_DEFAULT_GIB = 8
_SETS_CPUS = {"cpus-per-task", "cpus-per-gpu", "exclusive"}
_SETS_MEMORY = {"mem", "mem-per-cpu", "mem-per-gpu"}


class Share(NamedTuple):
    """What goes with one GPU."""

    cpus: int
    gib: int | None  # None where the nodes are not known


def share_of(trial: Trial, site: Site, targets: list[Partition]) -> Share:
    """The share on the leanest node that the job could get."""
    gpu = trial.resources.gpu
    nodes = [node for node in site.candidates(trial, targets) if node.gpus]
    if trial.settings.get("choose_partition") is False and not nodes:  # the site will route it
        nodes = [node for node in site.candidates(trial, site.open_to(trial)) if node.gpus]
    nodes = [node for node in nodes if gpu and node.has(gpu)] or nodes
    if not nodes:
        return Share(_CPUS_IF_UNKNOWN, None)
    cpus = max(1, min(node.cpus // node.count(None) for node in nodes))
    mib = min(node.mem_mib * _USABLE_MEMORY / node.count(None) for node in nodes)
    for partition in targets:
        limits = site.config.sizes | partition.sizes
        mib = min(mib, limits.get("MaxMemPerCPU", mib) * cpus)
        mib = min(
            mib, limits.get("MaxMemPerNode", mib * trial.resources.gpus) / trial.resources.gpus
        )
    return Share(cpus, int(mib // 1024) or None)


def filled(trial: Trial, site: Site) -> Resources:
    """The trial's resources, with its share where neither it nor the site says what to take."""
    asked, sent, targets = trial.resources, resources_of(trial), site.targets(trial)
    if site.nodes and not any(node.gpus for node in site.nodes):
        return asked  # a site without GRES gives out whole nodes
    share, extra = share_of(trial, site, targets), extra_options(trial.settings, "extra").keys()
    defaults = _defaults(site, targets)
    if not (sent.cpus or extra & _SETS_CPUS or "DefCpuPerGPU" in defaults):
        asked = replace(asked, cpus=share.cpus * asked.gpus)
    is_settled = sent.mem_mib or extra & _SETS_MEMORY or "DefMemPerGPU" in defaults
    if share.gib and site.config.counts_memory and not is_settled:
        asked = replace(asked, mem_mib=share.gib * 1024 * asked.gpus)
    return asked


def starvation(
    trial: Trial, site: Site, targets: list[Partition], granted: int | None
) -> Iterator[Problem]:
    """A caution if the GPUs would wait for CPUs or memory. `granted`: sbatch's count of CPUs."""
    asked, extra = resources_of(trial), extra_options(trial.settings, "extra").keys()
    if not asked.gpus:
        return
    share, defaults = share_of(trial, site, targets), _defaults(site, targets)
    cpus = max(asked.cpus or 1, (granted or 0) // asked.nodes)
    lacks, cures = [], {}
    if asked.cpus:
        few_cpus = cpus < asked.gpus
    else:
        is_settled = extra & _SETS_CPUS or "DefCpuPerGPU" in defaults
        few_cpus = not is_settled and cpus < min(_LEAST_DEFAULT_CPUS, share.cpus) * asked.gpus
    if few_cpus:
        lacks.append(counted(cpus, "CPU"))
        cures["cpus"] = str(share.cpus * asked.gpus)
    mib = defaults.get("DefMemPerNode") or defaults.get("DefMemPerCPU", 0) * cpus
    is_default = not (asked.mem_mib or extra & _SETS_MEMORY or "DefMemPerGPU" in defaults)
    least = min(_LEAST_DEFAULT_GIB, share.gib or _LEAST_DEFAULT_GIB) * 1024 * asked.gpus
    if is_default and site.config.counts_memory and 0 < mib < least:
        lacks.append(f"the site's default of {mib:,} MB of memory")
        cures["mem"] = f"{(share.gib or 2 * _LEAST_DEFAULT_GIB) * asked.gpus}G"
    if not lacks:
        return
    gpus = counted(asked.gpus, f"{asked.gpu} GPU" if asked.gpu else "GPU")
    message = f"a job with {gpus} would get only {' and '.join(lacks)}"
    values = " and ".join(f"resources.{key}: {value}" for key, value in cures.items())
    remedy = f"A fair share of the node is {values}. Set that, or resources.fair_share: true."
    if not share.gib:
        remedy = f"The nodes' size is not known here. Try {values}."
    yield Problem(message, remedy, field=f"resources.{next(iter(cures))}", code="starved-gpu")


def _defaults(site: Site, targets: list[Partition]) -> dict[str, int]:
    """The cluster's defaults under the first partition's. Memory is by CPU or by node, not both."""
    own = targets[0].sizes if targets else {}
    memory = {"DefMemPerCPU", "DefMemPerNode"}
    hidden = memory if memory & own.keys() else set()
    return {key: size for key, size in site.config.sizes.items() if key not in hidden} | own
