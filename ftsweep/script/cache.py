"""Descriptions that were given before, for as long as the script and its packages are unchanged."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from ftsweep import debug
from ftsweep.runner import records
from ftsweep.script.description import Description
from ftsweep.script.program import Program

_FORMAT = 1
_KEPT = 12  # descriptions of one program: one for each subcommand


class _Entry(Struct, frozen=True):
    description: Description
    stamps: dict[str, tuple[int, int] | None]  # of its sources, by path


class DescriptionCache:
    """One file for each program, in a folder that can be deleted."""

    def __init__(self, home: Path) -> None:
        self._home, self._folder = home, home / "cache" / "scripts"

    def knows(self, program: Program) -> bool:
        """Whether it was ever described. The description may be out of date."""
        return os.path.exists(self._path(program))

    def recall(self, program: Program, words: Sequence[str]) -> Description | None:
        """The description under the subcommand that the words name, if it is still good."""
        fitting = [e for e in self._read(program) if set(e.description.subcommand) <= set(words)]
        entry = max(fitting, key=lambda entry: len(entry.description.subcommand), default=None)
        if not entry or set(entry.description.subcommands) & set(words):
            return None
        is_fresh = all(_stamp(path) == stamp for path, stamp in entry.stamps.items())
        return entry.description if is_fresh else None

    def keep(self, program: Program, description: Description, sources: Sequence[str]) -> None:
        entries = [_Entry(description, {path: _stamp(path) for path in sources})]
        older = self._read(program)
        entries += [e for e in older if e.description.subcommand != description.subcommand]
        with debug.ignoring(OSError):
            records.make_folder(str(self._home), 0o700)
            records.make_folder(str(self._folder), 0o700)
            records.replace(str(self._path(program)), msgspec.json.encode(entries[:_KEPT]))

    def _read(self, program: Program) -> list[_Entry]:
        with debug.ignoring(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._path(program).read_bytes(), type=list[_Entry])
        return []

    def _path(self, program: Program) -> Path:
        key = (_FORMAT, program, os.environ.get("PATH"), os.environ.get("PYTHONPATH"))
        return self._folder / f"{hashlib.sha256(ascii(key).encode()).hexdigest()[:24]}.json"


def _stamp(path: str) -> tuple[int, int] | None:
    with debug.ignoring(OSError):
        status = os.stat(path)
        return status.st_mtime_ns, status.st_size
    return None
