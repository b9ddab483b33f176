"""The local queue: the store is the queue, and a dispatcher on this host starts what is in it."""

from __future__ import annotations

from ftsweep.engine.protocols.start_claim import StartClaimProtocol
from ftsweep.store.ledger import AttemptRecord


class LocalQueueProtocol(StartClaimProtocol):
    """A batch needs no preparing, because the dispatcher hands each runner its spec."""

    runs_on_approving_host = True
    asking_is_free = True

    def exit_is_final(self, record: AttemptRecord) -> bool:
        return True
