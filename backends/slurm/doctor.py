"""The Slurm lines of `ftsweep doctor`."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Mapping
from typing import Any

from ftsweep.backends.contract import Finding
from ftsweep.backends.slurm import cluster, sbatch_errors
from ftsweep.backends.slurm.commands import NO_SLURM, run
from ftsweep.backends.slurm.options import job_name, trial_options
from ftsweep.backends.slurm.query_cache import QueryCache
from ftsweep.errors import FtsweepError
from ftsweep.sweep.trial import Trial

_COMMANDS = ("sbatch", "squeue", "scancel", "scontrol", "sacct", "srun")


def examine(settings: Mapping[str, Any], cache: QueryCache) -> Iterator[Finding]:
    """Check Slurm and a profile's settings, up to a fault that would fail all later checks."""
    if missing := [command for command in _COMMANDS if not shutil.which(command)]:
        yield Finding("error", f"Slurm's commands were not found: {', '.join(missing)}", NO_SLURM)
        return
    deadline = cache.timing.call
    reply = run(["scontrol", *cache.where, "ping"], deadline)
    if " is UP" not in reply.stdout:
        first_line = reply.stdout.strip().partition("\n")[0]
        words = reply.complaint if reply.stderr or reply.fault else first_line
        remedy = "Use a login node of the cluster, check SLURM_CONF, or ask the administrators."
        yield Finding("error", f"Slurm's controller does not answer: {words}", remedy)
        return
    try:
        shown = run(["scontrol", *cache.where, "show", "config"], deadline).stdout
        config = cluster.parse_config(shown)
        partitions = cluster.list_partitions(cache, 0)
        names = ", ".join(partition.name for partition in partitions)
        yield Finding("ok", f"Slurm {config.version} answers, with partitions {names}")
        if cluster.nodes_of(partitions):
            yield Finding("ok", cluster.describe_gpus(partitions) or "The cluster lists no GPUs")
        else:
            remedy = "Jobs still run, but name their partition, CPUs and memory yourself."
            yield Finding("warning", "sinfo shows no nodes here", remedy)
        yield _accounting(config, cache)
        known = {partition.name for partition in partitions}
        for gpu, chosen in (settings.get("partitions") or {}).items():
            listed = chosen if isinstance(chosen, list) else str(chosen).split(",")
            if known and (unknown := sorted(set(listed) - known)):
                message = f"partitions.{gpu}: there is no partition {', '.join(unknown)}"
                yield Finding("error", message, f"Choose from {names}.")
        yield _test_job(settings, deadline)
    except FtsweepError as error:
        yield Finding("error", str(error))


def _accounting(config: cluster.Config, cache: QueryCache) -> Finding:
    effect = "Jobs still run, and their states come from squeue and their own records."
    if not config.accounting:
        return Finding("warning", "Accounting is off", effect)
    reply = run(["sacct", *cache.where, "-XnP", "-o", "JobID", "-S", "now"], cache.timing.call)
    if reply.status != 0:
        return Finding("warning", f"Accounting does not answer: {reply.complaint}", effect)
    return Finding("ok", "Accounting answers")


def _test_job(settings: Mapping[str, Any], deadline: float) -> Finding:
    from ftsweep.backends.slurm.executor import Executor  # late: submitit is slow to import

    trial = Trial(id="", name="", dir="", workdir="", kind="slurm", settings=dict(settings))
    text = Executor(
        trial_options(trial) | {"job-name": job_name(settings, "doctor", "0")}, "true"
    ).script
    reply = run(["sbatch", "--test-only"], deadline, stdin=text)
    if reply.status == 0:
        return Finding("ok", "sbatch would take a job with these settings")
    field = sbatch_errors.field_of(reply.reason)
    if sbatch_errors.verdict(reply) == "full":
        return Finding("warning", reply.complaint, "New jobs wait until some of yours have ended.")
    if field.startswith("backend.") and field != "backend.gpu_syntax":
        return Finding(
            "error", reply.complaint, f"Correct `{field.partition('.')[2]}` in the profile."
        )
    remedy = "The test job asked for no GPUs, memory or time: this site may require them."
    return Finding("warning", reply.complaint, remedy)
