"""Finding out, before anything is recorded, whether Slurm would take some jobs and start them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ftsweep import threads
from ftsweep.backends.contract import Check, Job
from ftsweep.backends.slurm import background_job, cluster, sbatch_errors, script
from ftsweep.backends.slurm.cluster import Partition
from ftsweep.backends.slurm.commands import Reply, failure, run
from ftsweep.backends.slurm.options import by_shape, format_duration, names_gpu_type, partition_of
from ftsweep.backends.slurm.query_cache import QueryCache
from ftsweep.errors import Problem
from ftsweep.sweep.trial import Trial

_CALLS_AT_ONCE = 4
_IGNORED_DEFAULTS = ("account", "partition", "qos")


def check(jobs: Sequence[Job], cache: QueryCache) -> Check:
    """Run `sbatch --test-only` once per shape, and add the checks that it is known to miss."""
    samples = [group[0] for group in by_shape(jobs)]
    if not samples:
        return Check()
    deadline = cache.timing.call

    def test(text: str) -> Reply:
        return run(["sbatch", "--test-only"], deadline, stdin=text)

    listing = threads.start(lambda: cluster.list_partitions(cache, cache.timing.poll))
    config = threads.start(lambda: cluster.config(cache))  # `group` is about to need it
    scripts = [script.for_preview(job).script for job in samples]
    watched = next((job for job in samples if job.trial.settings.get("watcher")), None)
    partitions = listing.result()  # first, since each test would wait long on a dead Slurm
    if watched:
        scripts.append(background_job.for_preview(watched, partitions).script)
    answers = threads.each(test, scripts, _CALLS_AT_ONCE)
    config.result()

    refused: list[Problem] = []
    cautions: list[Problem] = []
    for index, reply in enumerate(answers):
        trial = samples[index].trial if index < len(samples) else None  # None: the watcher
        verdict = None if reply.status == 0 else sbatch_errors.verdict(reply)
        if verdict in ("unknown", "unreachable"):
            raise failure(reply)
        if verdict == "full":
            limit = sbatch_errors.submit_limit(reply, 1, deadline)
            if limit and limit.most == 0:
                remedy = "This account and QOS may submit no jobs: choose another."
                refused.append(Problem(reply.complaint, remedy, field="backend.account"))
            else:
                remedy = "The jobs will wait, and go out as room appears."
                cautions.append(Problem(reply.complaint, remedy, code="submit-limit"))
        elif verdict and trial:
            refused.append(_refusal(reply.complaint, trial, partitions))
            continue
        elif verdict:
            remedy = "Give the watcher's job options that this site takes."
            refused.append(Problem(reply.complaint, remedy, field="backend.watcher_extra"))
        if trial:
            refused += _over_time(trial, partitions)
            cautions += _cautions(trial, partitions)
    return Check(tuple(dict.fromkeys(refused)), tuple(dict.fromkeys(cautions)))


def _targets(trial: Trial, partitions: list[Partition]) -> list[Partition]:
    """The partitions that the trial's job would go to."""
    return cluster.select_partitions(partition_of(trial), partitions)


def _names(partitions: list[Partition]) -> str:
    return ", ".join(partition.name for partition in partitions)


def _refusal(words: str, trial: Trial, partitions: list[Partition]) -> Problem:
    """A refusal with the field to change. sbatch has one message for several mistakes."""
    field, asked = sbatch_errors.field_of(words), trial.resources
    targets = _targets(trial, partitions)
    if field == "backend.partition" and not targets:
        return Problem(words, f"The partitions are {_names(partitions)}.", field=field)
    if not targets or (field and field not in ("backend.gpu_syntax", "resources.gpus")):
        return Problem(words, field=field)
    here = {kind for partition in targets for kind in partition.gpu_types}
    if asked.gpus and asked.gpu and names_gpu_type(trial) and asked.gpu not in here:
        if having := [p for p in partitions if asked.gpu in p.gpu_types]:
            return Problem(words, f"{asked.gpu} is in {_names(having)}.", field="backend.partition")
        if types := [gpu.type for gpu in cluster.gpus(partitions) if gpu.type]:
            return Problem(words, f"The GPU types are {', '.join(types)}.", field="resources.gpu")
        return Problem(words, "This cluster names no GPU types: remove it.", field="resources.gpu")
    nodes = [node for partition in targets for node in partition.nodes]
    nodes = [node for node in nodes if asked.gpu in node.gpus] or nodes
    for key, wanted, most, unit in (
        ("gpus", asked.gpus, max(sum(node.gpus.values()) for node in nodes), "GPUs"),
        ("cpus", asked.cpus, max(node.cpus for node in nodes), "CPUs"),
        ("mem", asked.mem_mib, max(node.mem_mib for node in nodes), "MiB"),
    ):
        if (wanted or 0) > most:
            remedy = f"A node of {_names(targets)} has at most {most} {unit}."
            return Problem(words, remedy, field=f"resources.{key}")
    if not any(p.has_room_for(asked) for p in targets):
        return Problem(words, f"{_names(targets)} has too few such nodes.", field="resources.nodes")
    return Problem(words, field=field or "resources")


def _over_time(trial: Trial, partitions: list[Partition]) -> Iterator[Problem]:
    """Refuse a job that is longer than its partition allows: Slurm would never start it."""
    asked, targets = trial.resources, _targets(trial, partitions)
    if not targets or any(p.allows_time(asked) for p in targets) or _qos_lifts_time_limit(trial):
        return
    longest = max(targets, key=lambda p: p.seconds or 0)
    others = [p for p in partitions if p.up and p.allows_time(asked) and p.has_room_for(asked)]
    message = (
        f"{format_duration(asked.seconds or 0)} is over the limit of partition {longest.name}, "
        f"{format_duration(longest.seconds or 0)}, so the job would never start"
    )
    remedy = "Ask for less time."
    if others:
        remedy = f"Ask for less time, or set backend.partition: {_names(others)}."
    yield Problem(message, remedy, field="resources.time")


def _qos_lifts_time_limit(trial: Trial) -> bool:
    """Whether the trial's QOS has the flag that overrides a partition's time limit."""
    if not (qos := trial.settings.get("qos")):
        return False
    flags = run(["sacctmgr", "-nP", "show", "qos", f"name={qos}", "format=Flags"], 10).stdout
    return "PartitionTimeLimit" in flags


def _cautions(trial: Trial, partitions: list[Partition]) -> Iterator[Problem]:
    asked, targets = trial.resources, _targets(trial, partitions)
    if targets and not any(partition.up for partition in targets):
        message = f"{_names(targets)} is not starting jobs at present"
        yield Problem(message, "They will wait.", field="backend.partition", code="partition-down")
    others = {kind for p in targets for kind in p.gpu_types} - {asked.gpu, cluster.UNTYPED}
    type_left_open = asked.gpus and asked.gpu and not names_gpu_type(trial)
    if type_left_open and others and not trial.settings.get("constraint"):
        message = f"the request names no GPU type, so a job may get {', '.join(sorted(others))}"
        remedy = f"Choose a partition or a constraint that has only {asked.gpu}."
        yield Problem(message, remedy, field="backend.gpu_syntax", code="gpu-type-not-requested")
    for name in _IGNORED_DEFAULTS:
        variable = f"SBATCH_{name.upper()}"
        if os.environ.get(variable) and not trial.settings.get(name):
            remedy = f"To use it, set backend.{name} to {os.environ[variable]}."
            yield Problem(
                f"{variable} is ignored", remedy, field=f"backend.{name}", code="sbatch-env"
            )
