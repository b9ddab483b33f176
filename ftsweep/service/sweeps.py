"""Listing, opening and removing the sweeps of a workspace."""

from __future__ import annotations

from ftsweep.engine import open_sweep as engine
from ftsweep.results.status import SweepSummary
from ftsweep.service.session import Session
from ftsweep.store import folder
from ftsweep.workspace import Workspace


def sweep_names(ws: Workspace) -> list[str]:
    """The names of the sweeps' folders, none of which is opened."""
    return folder.sweep_names(ws.home)


def list_sweeps(ws: Workspace) -> list[SweepSummary]:
    """Every sweep, newest first. One that cannot be opened is listed with the reason."""
    return engine.list_sweeps(ws)


def find_sweep(ws: Workspace, name: str) -> Session | None:
    """The sweep's session, or None if nothing has been submitted under this name."""
    sweep = engine.find_sweep(ws, name)
    return Session(sweep) if sweep else None


def open_sweep(ws: Workspace, name: str) -> Session:
    """The sweep's session. Raises InputError, with a suggestion, if there is no such sweep."""
    return Session(engine.open_sweep(ws, name))


def remove_sweep(ws: Workspace, name: str, force: bool = False) -> None:
    """Forget a finished sweep, keeping its outputs. `force` is for one that cannot be opened."""
    engine.remove(ws, name, force)
