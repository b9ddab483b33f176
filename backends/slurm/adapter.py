"""The Slurm backend: one job array per resource shape, each task starting our runner."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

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
from ftsweep.backends.slurm import background_job, cluster, polling, queries, sbatch_errors, script
from ftsweep.backends.slurm.commands import failure, run
from ftsweep.backends.slurm.options import by_shape, extra_options, job_name, partition_of, shape
from ftsweep.backends.slurm.query_cache import Shared
from ftsweep.backends.slurm.settings import TRAITS
from ftsweep.errors import FtsweepError
from ftsweep.sweep.trial import Trial

_CLOCK_SLACK = 3600  # how far before its intent a lost submission is looked for


class SlurmBackend(Backend):
    traits = TRAITS

    @property
    def _shared(self) -> Shared:
        return Shared(self.host)

    def plan(self, job: Job) -> Request:
        extra_options(job.trial.settings, "watcher_extra", allow="time")
        return Request(script.for_preview(job).script)

    def complete(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        """Spell GPU types as the site does, and choose a partition that has them."""
        if not any(trial.resources.gpus for trial in trials):
            return trials
        try:
            among = cluster.partitions(self._shared, self.host.timing.poll)
            changes = {
                key: _completion(t, among) for key, t in {shape(t): t for t in trials}.items()
            }
        except FtsweepError:
            return trials  # `check` says what is wrong
        return [replace(trial, **changes[shape(trial)]) for trial in trials]

    def check(self, jobs: Sequence[Job]) -> Check:
        from ftsweep.backends.slurm.checks import check

        return check(jobs, self._shared)

    def group(self, jobs: Sequence[Job]) -> list[list[Job]]:
        groups = by_shape(jobs)
        if len(groups) == len(jobs):
            return groups
        size = cluster.config(self._shared).max_array
        return [group[at : at + size] for group in groups for at in range(0, len(group), size)]

    def submit(self, batch: Batch) -> Answer:
        try:
            executor = script.for_batch(batch)
        except FtsweepError as error:
            return Answer("rejected", message=str(error))
        file = script.files(batch.folder) / f"{batch.token}.sh"
        done = executor.send(file, batch, self.host.timing.call)
        if job_id := executor.job_id(done):
            return Answer("accepted", _ids(job_id, batch))
        verdict = sbatch_errors.verdict(done)
        if verdict == "unknown":
            return Answer("unknown", message=done.words)
        if verdict == "refused":
            return Answer("rejected", message=done.words)
        with contextlib.suppress(OSError):
            file.unlink()
        if verdict == "unreachable":
            return Answer("deferred", message=done.words, retry_size=0)
        limit = sbatch_errors.submit_limit(done, len(batch.jobs), self.host.timing.call)
        return Answer("deferred", message=done.words, retry_size=limit[1] if limit else None)

    def find(self, batch: Batch) -> tuple[str, ...] | None:
        first, deadline = batch.jobs[0], self.host.timing.call
        named = f"--name={job_name(first.sweep, batch.token)}"
        seconds = int(time.time() - (first.sent or first.created)) + _CLOCK_SLACK
        rows = queries.squeue(deadline, named) or queries.sacct(deadline, named, f"-Snow-{seconds}")
        return _ids(min(map(queries.array_of, rows), key=int), batch) if rows else None

    def poll(self, jobs: Sequence[Job], max_age: float) -> Poll:
        return polling.poll(jobs, max_age, self._shared) if jobs else Poll(time.time())

    def cancel(self, jobs: Sequence[Job]) -> None:
        _, queue = self._shared.last(polling.QUEUE, queries.Rows) or (0, {})
        ids = [
            job.id
            for job in jobs
            if job.id and (job.id not in queue or polling.is_row_of(job, queue[job.id]))
        ]
        if not ids:
            return
        done = run(["scancel", "--quiet", *queries.compress(ids)], self.host.timing.call)
        if done.status != 0:
            raise failure(done)

    def probe(self, settings: Mapping[str, Any]) -> Probe:
        return cluster.probe(cluster.partitions(self._shared, self.host.timing.poll))

    def doctor(self, settings: Mapping[str, Any]) -> list[Finding]:
        from ftsweep.backends.slurm.doctor import examine

        return list(examine(settings, self._shared))

    def keeps(self, job: Job) -> bool:
        return bool(job.trial.settings.get("watcher"))

    def keep(self, batch: Batch, command: Sequence[str]) -> None:
        background_job.ensure(batch, command, self._shared)

    def kept(self, batch: Batch) -> bool:
        shared = self._shared
        return background_job.is_known(batch, shared, shared.last(polling.QUEUE, queries.Rows))


def _ids(job_id: str, batch: Batch) -> tuple[str, ...]:
    count = len(batch.jobs)
    return (job_id,) if count == 1 else tuple(f"{job_id}_{index}" for index in range(count))


def _completion(trial: Trial, among: list[cluster.Partition]) -> dict[str, Any]:
    """The fields of a trial to replace."""
    asked, settings = trial.resources, trial.settings
    if asked.gpus and asked.gpu:
        asked = replace(asked, gpu=cluster.site_spelling(asked.gpu, among))
    if asked.gpus and not partition_of(trial):
        partition = cluster.choose_partition(asked, among)
        settings = settings | {"partition": partition} if partition else settings
    return {"resources": asked, "settings": settings}
