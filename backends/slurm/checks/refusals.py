"""From sbatch's refusal to the setting that cures it. It has one message for several mistakes."""

from __future__ import annotations

import re

from ftsweep.backends.slurm import cluster, sbatch_errors
from ftsweep.backends.slurm.cluster import names_of
from ftsweep.backends.slurm.commands import Reply
from ftsweep.backends.slurm.options import names_gpu_type, option_of, resources_of
from ftsweep.backends.slurm.site import Site
from ftsweep.errors import Problem
from ftsweep.sweep.trial import Trial

_REMEDIES = {
    "backend.arrays": "Set it to false, for one job for each trial.",
    "backend.job_name": "Set it to what each job's name must start with.",
    "backend.cluster": "Set it to the cluster's name.",
    "backend.gpu_syntax": "Choose another, or none if the partition brings the GPUs.",
    "backend.read_only": "Put FTSWEEP_HOME and the working directory on scratch.",
}
_ABOUT_HARDWARE = ("", "backend.gpu_syntax", "resources.gpus")
_ABOUT_A_SHARE = re.compile(r"\bcores?\b|cpu|mem", re.I)


def explain(reply: Reply, trial: Trial, site: Site) -> Problem:
    """The refusal in the site's words, with the field to change."""
    if found := mistake(reply, trial, site):
        return found
    field, words = sbatch_errors.field_of(reply.reason), reply.complaint
    if field == "backend.partition" and option_of(trial, "partition"):
        remedy = "If the site chooses it, name none and set backend.choose_partition: false."
        return Problem(words, remedy, field=field)
    if field == "backend.partition":
        return Problem(words, _choices("partitions", names_of(site.open_to(trial))), field=field)
    if field == "backend.account":
        return Problem(words, _choices("accounts", ", ".join(site.accounts.names)), field=field)
    if field == "backend.qos":
        names = sorted({qos for found in site.accounts.associations for qos in found.qos})
        return Problem(words, _choices("QOS", ", ".join(names)), field=field)
    asked = trial.resources
    is_share = asked.fair_share and asked.gpus and _ABOUT_A_SHARE.search(reply.reason)
    if is_share and field in ("", "resources.cpus", "resources.mem", "resources.gpus"):
        remedy = (
            "resources.fair_share asks for CPUs and memory where they are not set. Set"
            " resources.cpus and resources.mem, or resources.fair_share: false."
        )
        return Problem(words, remedy, field=field or "resources")
    return Problem(words, _REMEDIES.get(field, ""), field=field or "resources")


def _choices(what: str, names: str) -> str:
    return f"Set it to one of your {what}: {names}." if names else "Set it to one that you may use."


def mistake(reply: Reply, trial: Trial, site: Site) -> Problem | None:
    """The refusal, if the trial asks for what the cluster does not have, however it is spelt."""
    field, words = sbatch_errors.field_of(reply.reason), reply.complaint
    asked, targets = resources_of(trial), site.targets(trial)
    if field == "backend.partition" and option_of(trial, "partition") and site.partitions:
        shown = names_of([partition for partition in site.partitions if not partition.hidden])
        return None if targets else Problem(words, f"The partitions are {shown}.", field=field)
    nodes = cluster.nodes_of(targets)
    if not nodes or field not in _ABOUT_HARDWARE:
        return None
    if asked.gpus and not any(node.gpus for node in site.nodes):
        return None  # Slurm is not told of this site's GPUs
    gpu = asked.gpu if asked.gpus else None
    if gpu and not any(node.has(gpu) for node in nodes):
        if having := [p for p in site.partitions if not p.hidden and p.has(gpu)]:
            return Problem(words, f"{gpu} is in {names_of(having)}.", field="backend.partition")
        types = [found.type for found in cluster.gpus(site.partitions) if found.type]
        if types and names_gpu_type(trial):
            return Problem(words, f"The GPU types are {', '.join(types)}.", field="resources.gpu")
        if names_gpu_type(trial):
            remedy = (
                "This cluster names no GPU types: remove it, or say what selects it in"
                " backend.constraints or backend.partitions."
            )
            return Problem(words, remedy, field="resources.gpu")
        gpu = None
    nodes = [node for node in nodes if gpu and node.has(gpu)] or nodes
    for key, wanted, most, unit in (
        ("gpus", asked.gpus, max(node.count(gpu) for node in nodes), "GPUs"),
        ("cpus", asked.cpus, max(node.cpus for node in nodes), "CPUs"),
        ("mem", asked.mem_mib, max(node.mem_mib for node in nodes), "MiB"),
    ):
        if (wanted or 0) > most:
            remedy = f"A node of {names_of(targets)} has at most {most} {unit}."
            return Problem(words, remedy, field=f"resources.{key}")
    if len(nodes) < asked.nodes:
        remedy = f"{names_of(targets)} has too few such nodes."
        return Problem(words, remedy, field="resources.nodes")
    return None
