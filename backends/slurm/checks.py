"""Finding out, before anything is recorded, whether Slurm would take some jobs and start them."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from ftsweep import threads
from ftsweep.backends.contract import Check, Job
from ftsweep.backends.slurm import background_job, cluster, sbatch_errors, script
from ftsweep.backends.slurm.cluster import Partition
from ftsweep.backends.slurm.commands import Done, failure, run
from ftsweep.backends.slurm.options import by_shape, clock, names_gpu_type, partition_of
from ftsweep.backends.slurm.query_cache import Shared
from ftsweep.errors import Problem
from ftsweep.sweep.trial import Trial

_CALLS_AT_ONCE = 4
_IGNORED_DEFAULTS = ("account", "partition", "qos")


def check(jobs: Sequence[Job], shared: Shared) -> Check:
    """One `sbatch --test-only` per shape, and what that is known to miss."""
    samples = [group[0] for group in by_shape(jobs)]
    if not samples:
        return Check()
    deadline = shared.timing.call

    def test(text: str) -> Done:
        return run(["sbatch", "--test-only"], deadline, stdin=text)

    listing = threads.start(lambda: cluster.partitions(shared, shared.timing.poll))
    config = threads.start(lambda: cluster.config(shared))  # `group` is about to need it
    scripts = [script.for_preview(job).script for job in samples]
    watched = next((job for job in samples if job.trial.settings.get("watcher")), None)
    among = listing.result()  # first, since each test would wait long on a dead Slurm
    if watched:
        scripts.append(background_job.for_preview(watched, among).script)
    answers = threads.each(test, scripts, _CALLS_AT_ONCE)
    config.result()

    refused: list[Problem] = []
    cautions: list[Problem] = []
    for index, done in enumerate(answers):
        trial = samples[index].trial if index < len(samples) else None
        verdict = None if done.status == 0 else sbatch_errors.verdict(done)
        if verdict in ("unknown", "unreachable"):
            raise failure(done)
        if verdict == "full":
            limit = sbatch_errors.submit_limit(done, 1, deadline)
            if limit and limit[0] == 0:
                remedy = "This account and QOS may submit no jobs: choose another."
                refused.append(Problem(done.words, remedy, "backend.account"))
            else:
                remedy = "The jobs will wait, and go out as room appears."
                cautions.append(Problem(done.words, remedy, code="submit-limit"))
        elif verdict and trial:
            refused.append(_refusal(done.words, trial, among))
            continue
        elif verdict:
            remedy = "Give the watcher's job options that this site takes."
            refused.append(Problem(done.words, remedy, "backend.watcher_extra"))
        if trial:
            refused += _over_time(trial, among)
            cautions += _cautions(trial, among)
    return Check(tuple(dict.fromkeys(refused)), tuple(dict.fromkeys(cautions)))


def _targets(trial: Trial, among: list[Partition]) -> list[Partition]:
    names = partition_of(trial)
    return [p for p in among if (p.name in names.split(",") if names else p.default)]


def _names(partitions: list[Partition]) -> str:
    return ", ".join(partition.name for partition in partitions)


def _refusal(words: str, trial: Trial, among: list[Partition]) -> Problem:
    """sbatch says "configuration is not available" for several mistakes; sinfo tells which."""
    field, asked = sbatch_errors.field_of(words), trial.resources
    targets = _targets(trial, among)
    if field == "backend.partition" and not targets:
        return Problem(words, f"The partitions are {_names(among)}.", field)
    if not targets or (field and field not in ("backend.gpu_syntax", "resources.gpus")):
        return Problem(words, field=field)
    here = {kind for partition in targets for kind in partition.gpu_types}
    if asked.gpus and asked.gpu and names_gpu_type(trial) and asked.gpu not in here:
        if having := [p for p in among if asked.gpu in p.gpu_types]:
            return Problem(words, f"{asked.gpu} is in {_names(having)}.", "backend.partition")
        if types := [gpu.type for gpu in cluster.gpus(among) if gpu.type]:
            return Problem(words, f"The GPU types are {', '.join(types)}.", "resources.gpu")
        return Problem(words, "This cluster names no GPU types: remove it.", "resources.gpu")
    nodes = [node for partition in targets for node in partition.nodes]
    nodes = [node for node in nodes if asked.gpu in node.gpus] or nodes
    for key, wanted, most, unit in (
        ("gpus", asked.gpus, max(sum(node.gpus.values()) for node in nodes), "GPUs"),
        ("cpus", asked.cpus, max(node.cpus for node in nodes), "CPUs"),
        ("mem", asked.mem_mib, max(node.mem_mib for node in nodes), "MiB"),
    ):
        if (wanted or 0) > most:
            remedy = f"A node of {_names(targets)} has at most {most} {unit}."
            return Problem(words, remedy, f"resources.{key}")
    if not any(p.has_room_for(asked) for p in targets):
        return Problem(words, f"{_names(targets)} has too few such nodes.", "resources.nodes")
    return Problem(words, field=field or "resources")


def _over_time(trial: Trial, among: list[Partition]) -> Iterator[Problem]:
    """Slurm accepts a job that is longer than its partition allows, and never starts it."""
    asked, targets = trial.resources, _targets(trial, among)
    if not targets or any(p.allows_time(asked) for p in targets) or _may_override(trial):
        return
    longest = max(targets, key=lambda p: p.seconds or 0)
    others = [p for p in among if p.up and p.allows_time(asked) and p.has_room_for(asked)]
    yield Problem(
        f"{clock(asked.seconds or 0)} is over the limit of partition {longest.name}, "
        f"{clock(longest.seconds or 0)}, so the job would never start",
        "Ask for less time" + (f", or set backend.partition: {_names(others)}." if others else "."),
        "resources.time",
    )


def _may_override(trial: Trial) -> bool:
    """A QOS with the PartitionTimeLimit flag lifts the partition's limit."""
    if not (qos := trial.settings.get("qos")):
        return False
    flags = run(["sacctmgr", "-nP", "show", "qos", f"name={qos}", "format=Flags"], 10).out
    return "PartitionTimeLimit" in flags


def _cautions(trial: Trial, among: list[Partition]) -> Iterator[Problem]:
    asked, targets = trial.resources, _targets(trial, among)
    if targets and not any(partition.up for partition in targets):
        message = f"{_names(targets)} is not starting jobs at present"
        yield Problem(message, "They will wait.", "backend.partition", code="partition-down")
    others = {kind for p in targets for kind in p.gpu_types} - {asked.gpu, cluster.UNTYPED}
    loose = asked.gpus and asked.gpu and not names_gpu_type(trial)
    if loose and others and not trial.settings.get("constraint"):
        message = f"the request names no GPU type, so a job may get {', '.join(sorted(others))}"
        remedy = f"Choose a partition or a constraint that has only {asked.gpu}."
        yield Problem(message, remedy, "backend.gpu_syntax", code="gpu-type-not-requested")
    for name in _IGNORED_DEFAULTS:
        variable = f"SBATCH_{name.upper()}"
        if os.environ.get(variable) and not trial.settings.get(name):
            remedy = f"To use it, set backend.{name} to {os.environ[variable]}."
            yield Problem(f"{variable} is ignored", remedy, f"backend.{name}", code="sbatch-env")
