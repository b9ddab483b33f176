"""The background process that ticks one sweep: the local dispatcher, or a watcher job."""

from __future__ import annotations

import time
from pathlib import Path

from ftsweep import debug
from ftsweep.backends.contract import Batch
from ftsweep.engine.open_sweep import find_sweep
from ftsweep.engine.tick import tick
from ftsweep.engine.tick_steps.background_start import own_batches
from ftsweep.store.failures import Unavailable
from ftsweep.store.journal import Removed
from ftsweep.workspace import Workspace


def main(home: str, config: str, name: str, kind: str, owner: str) -> None:
    """Tick the sweep `name` until `owner` has no open job on backends of this kind."""
    sweep = find_sweep(Workspace(Path(home), Path(config), Path("/")), name)
    if sweep is None:
        return
    sweep.background_for = owner

    def open_jobs() -> list[Batch]:
        while True:
            try:
                status = tick(sweep, logs=False)
                if sweep.evaluations_due:  # their trial ended after that tick had acted
                    status = tick(sweep, logs=False)
                batches = own_batches(sweep, kind)
                # A policy that could not be recorded, on a full disk say, is still to come.
                to_come = sweep.open or not status.done
                if batches or not (sweep.notices.get("store") and to_come):
                    return batches
            except Removed:
                return []
            except Unavailable as error:
                debug.swallowed(error)
            time.sleep(1)

    sweep.ws.backend(kind).serve(open_jobs)
