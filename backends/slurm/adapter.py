"""The Slurm backend."""

from __future__ import annotations

from collections.abc import Sequence

from ftsweep.backends.contract import Answer, Backend, Batch, Job, Poll, Request
from ftsweep.backends.slurm import script
from ftsweep.backends.slurm.settings import TRAITS


class SlurmBackend(Backend):
    traits = TRAITS

    def plan(self, job: Job) -> Request:
        return Request(script.for_preview(job).script)

    def submit(self, batch: Batch) -> Answer:
        raise NotImplementedError

    def find(self, batch: Batch) -> tuple[str, ...] | None:
        raise NotImplementedError

    def poll(self, jobs: Sequence[Job], max_age: float) -> Poll:
        raise NotImplementedError

    def cancel(self, jobs: Sequence[Job]) -> None:
        raise NotImplementedError
