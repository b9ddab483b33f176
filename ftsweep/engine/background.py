"""Keeps a process ticking a sweep with nobody logged in, where the backend can."""

from __future__ import annotations

import hashlib
import itertools
import os
import sys
from collections.abc import Iterator

from msgspec.structs import replace

from ftsweep.backends.contract import Batch
from ftsweep.engine.environment import missing_secrets
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.errors import BackendError
from ftsweep.store.decisions import Origin
from ftsweep.store.ledger import AttemptRecord
from ftsweep.store.runner_archive import runner_command
from ftsweep.sweep.phrases import some

ANY_SHELL = "any"
_QUEUE_HEAD = 1000  # more jobs than a dispatcher can start between two ticks


def _keeper(sweep: OpenSweep, origin: Origin) -> str:
    """Secrets pass only from process to process, so a shell that has some gets its own keeper."""
    return origin.shell if sweep.ledger.shells[origin.shell].secrets else ANY_SHELL


def _token(sweep: OpenSweep, keeper: str) -> str:
    """Also differs between sweeps of one name, in two state folders or one after the other."""
    return hashlib.sha256(f"{sweep.opened.created} {keeper}".encode()).hexdigest()[:12]


def _groups(sweep: OpenSweep, most: int) -> Iterator[tuple[str, Origin, list[AttemptRecord]]]:
    """The first open attempts that can move by themselves, by backend kind and origin."""
    holds = sweep.plan.holds
    for (kind, origin), group in sweep.by_origin.items():
        moving = (r for key, r in group.items() if not (key in holds and holds[key].stuck))
        if records := list(itertools.islice(moving, most)):
            backend = sweep.ws.backend(kind)
            here = sweep.ledger.shells[origin.shell].host == os.uname().nodename
            if (here or not backend.direct) and backend.keeps(sweep.job(records[0])):
                yield kind, origin, records


def find_obstacles(sweep: OpenSweep) -> None:
    """Note the shells whose jobs would start without a secret if this process started them."""
    with sweep.lock:
        obstacles = {}
        for (_, origin), group in sweep.by_origin.items():
            key, shell = origin.shell, sweep.ledger.shells[origin.shell]
            if not group or not missing_secrets(shell):
                continue
            record = next(iter(group.values()))
            backend = sweep.backend(record)
            elsewhere = backend.direct and shell.host != os.uname().nodename
            if not elsewhere and not backend.kept(sweep.batch(_token(sweep, key), [record])):
                obstacles[key] = (
                    f"needs {some(missing_secrets(shell))} from the shell that submitted it;"
                    " set that here, or resubmit it from this shell"
                )
        sweep.obstacles = obstacles


def keep(sweep: OpenSweep, direct: bool) -> None:
    """Start the missing keepers of the backends that are `direct`, or of those that are not."""
    with sweep.lock:
        wanted: dict[tuple[str, str], Batch] = {}
        for kind, origin, records in _groups(sweep, 1):
            if sweep.ws.backend(kind).direct != direct:
                continue
            keeper = _keeper(sweep, origin)
            trusted = keeper == ANY_SHELL or sweep.keeper_of in (None, keeper)
            if trusted and not missing_secrets(sweep.ledger.shells[origin.shell]):
                wanted.setdefault((kind, keeper), sweep.batch(_token(sweep, keeper), records))
    ws = sweep.ws
    for (kind, keeper), batch in wanted.items():
        arguments = (str(ws.home), str(ws.config_path), sweep.name, kind, keeper)
        try:
            ws.backend(kind).keep(
                batch, (sys.executable, "-Pm", "ftsweep.service.keeper", *arguments)
            )
            sweep.notices.pop("keeping", None)
        except (BackendError, OSError) as error:
            sweep.notices["keeping"] = f"Nothing runs this sweep in the background: {error}"


def kept_batches(sweep: OpenSweep, kind: str) -> list[Batch]:
    """The open jobs that this keeper is for."""
    with sweep.lock:
        limit = sweep.recipe.policy.max_parallel
        return [
            replace(
                sweep.batch(_token(sweep, keeper), records, limit),
                runner=runner_command(sweep.folder),
            )
            for their_kind, origin, records in _groups(sweep, len(sweep.running) + _QUEUE_HEAD)
            if their_kind == kind and (keeper := _keeper(sweep, origin)) == sweep.keeper_of
        ]
