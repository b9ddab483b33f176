"""What the app remembers between visits. Losing it costs nothing but convenience."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

import msgspec
from msgspec import Struct

from ftsweep import debug
from ftsweep.runner import records
from ftsweep.workspace import Workspace

T = TypeVar("T")
_NOTICES = 50


class _Theme(Struct, frozen=True):
    chosen: str
    configured: str  # the config file's theme at the time


def recall(ws: Workspace, name: str, kind: type[T]) -> T | None:
    """The value that was kept under this name, or None if it is absent or damaged."""
    with debug.ignoring(OSError, ValueError, msgspec.MsgspecError):
        return msgspec.json.decode((ws.home / f"{name}.json").read_bytes(), type=kind)
    return None


def keep(ws: Workspace, name: str, value: object) -> None:
    with debug.ignoring(OSError):
        records.make_folder(str(ws.home), 0o700)
        records.replace(str(ws.home / f"{name}.json"), msgspec.json.encode(value))


def theme(ws: Workspace) -> str:
    """The theme last chosen in the app, unless the config file's has changed since."""
    kept = recall(ws, "theme", _Theme)
    return kept.chosen if kept and kept.configured == ws.config.theme else ws.config.theme


def notices_said(ws: Workspace) -> list[str]:
    """The backends' standing notices that the app has shown."""
    return recall(ws, "notices", list[str]) or []


def keep_notices_said(ws: Workspace, notices: Iterable[str]) -> None:
    keep(ws, "notices", list(dict.fromkeys([*notices, *notices_said(ws)]))[:_NOTICES])


def keep_theme(ws: Workspace, name: str) -> None:
    keep(ws, "theme", _Theme(chosen=name, configured=ws.config.theme))
