"""The local queue: the store is the queue, and a dispatcher on this host starts what is in it."""

from __future__ import annotations

from ftsweep.engine.protocols.start_claim import StartClaimProtocol
from ftsweep.store.ledger import AttemptRecord
from ftsweep.sweep.report import Report


class LocalQueueProtocol(StartClaimProtocol):
    """A batch needs no preparing, because the dispatcher hands each runner its spec."""

    runs_on_approving_host = True
    asking_is_free = True

    def exit_is_final(self, record: AttemptRecord) -> bool:
        return True

    def when_absent(self, record: AttemptRecord, now: float, since: float | None) -> Report | None:
        """The adapter sees only this host's runners, so another's is judged by its heartbeat."""
        written = self.store.job_records.get(record.key)
        if written.void or written.exit:
            return None  # the job records have settled it
        return self._lost_if_silent(record, now, since=0)
