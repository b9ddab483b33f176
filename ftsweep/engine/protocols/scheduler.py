"""A scheduler with shared files: each job starts our runner, which reads its spec from a file."""

from __future__ import annotations

from msgspec.structs import replace

from ftsweep.backends.contract import Batch
from ftsweep.backends.runner_spec import runner_spec
from ftsweep.engine.protocols.start_claim import StartClaimProtocol
from ftsweep.store.runner_archive import runner_command, write_jobs


class SchedulerProtocol(StartClaimProtocol):
    """An exit record is not final: only the scheduler knows of a timeout or a requeue."""

    def prepare(self, batch: Batch) -> Batch:
        backend, folder = self.backend, self.store.folder
        specs = (
            runner_spec(job, backend.host.timing, backend.scheduler_conventions(job))
            for job in batch.jobs
        )
        specs_file = write_jobs(folder, batch.token, specs)
        return replace(batch, runner=(*runner_command(folder), specs_file))
