"""Chooses a backend's protocol. Nothing else in the engine tests `direct` or `hosted`."""

from __future__ import annotations

from ftsweep import debug
from ftsweep.backends.contract import Host
from ftsweep.engine.protocols.base import Protocol, Store
from ftsweep.engine.protocols.hosted import HostedProtocol
from ftsweep.engine.protocols.local_queue import LocalQueueProtocol
from ftsweep.engine.protocols.missing import MissingBackend, MissingProtocol
from ftsweep.engine.protocols.scheduler import SchedulerProtocol
from ftsweep.errors import InputError
from ftsweep.workspace import Workspace


def choose_protocol(ws: Workspace, kind: str, store: Store) -> Protocol:
    timing = ws.config.timing  # first, so that a bad config file is not taken for a missing adapter
    try:
        backend = ws.backend(kind)
    except InputError as error:
        debug.swallowed(error)
        host = Host(ws.home / "cache" / kind, timing)
        return MissingProtocol(MissingBackend(host, error), store)
    if backend.traits.hosted:
        return HostedProtocol(backend, store)
    if backend.direct:
        return LocalQueueProtocol(backend, store)
    return SchedulerProtocol(backend, store)
