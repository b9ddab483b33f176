"""The Slurm backend: one job array per resource shape, each task starting our runner."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from ftsweep import debug
from ftsweep.backends.contract import (
    Answer,
    Backend,
    Batch,
    Check,
    Finding,
    Job,
    Poll,
    Probe,
    Request,
)
from ftsweep.backends.slurm import (
    background_job,
    checks,
    cluster,
    doctor,
    polling,
    queries,
    sbatch_errors,
    script,
)
from ftsweep.backends.slurm.commands import failure, run
from ftsweep.backends.slurm.options import by_shape, extra_options, job_name, partition_of, shape
from ftsweep.backends.slurm.query_cache import QueryCache
from ftsweep.backends.slurm.settings import TRAITS
from ftsweep.errors import FtsweepError
from ftsweep.sweep.trial import Trial

_CLOCK_SLACK = 3600  # how far before its intent a lost submission is looked for


class SlurmBackend(Backend):
    traits = TRAITS

    @property
    def _cache(self) -> QueryCache:
        return QueryCache(self.host)

    def plan(self, job: Job) -> Request:
        extra_options(job.trial.settings, "watcher_extra", allow="time")
        return Request(script.for_preview(job).script)

    def complete(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        """Spell GPU types as the site does, and choose a partition that has them."""
        if not any(trial.resources.gpus for trial in trials):
            return trials
        try:
            partitions = cluster.list_partitions(self._cache, self.host.timing.poll)
            samples = {shape(trial): trial for trial in trials}
            changes = {key: _completion(trial, partitions) for key, trial in samples.items()}
        except FtsweepError as error:
            debug.swallowed(error)  # `check` will say what is wrong
            return trials
        return [replace(trial, **changes[shape(trial)]) for trial in trials]

    def check(self, jobs: Sequence[Job]) -> Check:
        return checks.check(jobs, self._cache)

    def group(self, jobs: Sequence[Job]) -> list[list[Job]]:
        groups = by_shape(jobs)
        if len(groups) == len(jobs):
            return groups
        size = cluster.config(self._cache).max_array
        return [group[at : at + size] for group in groups for at in range(0, len(group), size)]

    def submit(self, batch: Batch) -> Answer:
        try:
            executor = script.for_batch(batch)
        except FtsweepError as error:
            return Answer("rejected", message=str(error))
        file = script.files(batch.folder) / f"{batch.token}.sh"
        reply = executor.send(file, batch, self.host.timing.call)
        if job_id := executor.job_id(reply):
            return Answer("accepted", _ids(job_id, batch))
        verdict = sbatch_errors.verdict(reply)
        if verdict == "unknown":
            return Answer("unknown", message=reply.complaint)
        if verdict == "refused":
            return Answer("rejected", message=reply.complaint)
        with debug.ignoring(OSError):
            file.unlink()
        if verdict == "unreachable":
            return Answer("deferred", message=reply.complaint, retry_size=0)
        limit = sbatch_errors.submit_limit(reply, len(batch.jobs), self.host.timing.call)
        return Answer("deferred", message=reply.complaint, retry_size=limit.room if limit else None)

    def find(self, batch: Batch) -> tuple[str, ...] | None:
        first, deadline = batch.jobs[0], self.host.timing.call
        named = f"--name={job_name(first.sweep, batch.token)}"
        seconds = int(time.time() - (first.sent or first.created)) + _CLOCK_SLACK
        rows = queries.squeue(deadline, named) or queries.sacct(deadline, named, f"-Snow-{seconds}")
        if not rows:
            return None
        oldest = min(map(queries.array_of, rows), key=int)
        return _ids(oldest, batch)

    def poll(self, jobs: Sequence[Job], max_age: float) -> Poll:
        return polling.poll(jobs, max_age, self._cache) if jobs else Poll(time.time())

    def cancel(self, jobs: Sequence[Job]) -> None:
        _, queue = self._cache.last(polling.QUEUE, queries.Rows) or (0, {})
        # An id that the queue shows under another name now belongs to another job.
        ids = [
            job.id
            for job in jobs
            if job.id and (job.id not in queue or polling.is_row_of(job, queue[job.id]))
        ]
        if not ids:
            return
        reply = run(["scancel", "--quiet", *queries.compress(ids)], self.host.timing.call)
        if reply.status != 0:
            raise failure(reply)

    def probe(self, settings: Mapping[str, Any]) -> Probe:
        return cluster.probe(cluster.list_partitions(self._cache, self.host.timing.poll))

    def doctor(self, settings: Mapping[str, Any]) -> list[Finding]:
        return list(doctor.examine(settings, self._cache))

    def keeps(self, job: Job) -> bool:
        return bool(job.trial.settings.get("watcher"))

    def keep(self, batch: Batch, command: Sequence[str]) -> None:
        background_job.ensure(batch, command, self._cache)

    def kept(self, batch: Batch) -> bool:
        cache = self._cache
        queue = cache.last(polling.QUEUE, queries.Rows)
        return background_job.is_known(batch, cache, queue)


def _ids(job_id: str, batch: Batch) -> tuple[str, ...]:
    """The id of each job in a batch, from the one that sbatch gave."""
    count = len(batch.jobs)
    return (job_id,) if count == 1 else tuple(f"{job_id}_{index}" for index in range(count))


def _completion(trial: Trial, partitions: list[cluster.Partition]) -> dict[str, Any]:
    """A trial's `resources` and `settings`, with the site's GPU name and a partition filled in."""
    asked, settings = trial.resources, trial.settings
    if asked.gpus and asked.gpu:
        asked = replace(asked, gpu=cluster.site_spelling(asked.gpu, partitions))
    if asked.gpus and not partition_of(trial):
        partition = cluster.choose_partition(asked, partitions)
        if partition:
            settings = settings | {"partition": partition}
    return {"resources": asked, "settings": settings}
