"""Cancels that could not be recorded, kept in the names of files until a decision can hold them.

Over a quota no file can be made, but one of the sweep's spares can be renamed, and every host sees
that. Failing that, as on a read-only file system, the mark goes on this host's own disk.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import hashlib
import os
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ftsweep import debug
from ftsweep.errors import BackendError
from ftsweep.store import decisions as d
from ftsweep.store.folder import CANCEL_MARK, Folder
from ftsweep.store.ledger import Ledger
from ftsweep.sweep.phrases import counted


class UnrecordedCancels:
    """A mark is `.cancel.<Unix ms>.<halted>.<cancelled attempts>.<declined attempts>`."""

    def __init__(self, folder: Folder, ledger: Ledger, host_folder: Callable[[], Path]) -> None:
        self._folder = folder
        self._ledger = ledger
        self._pending: dict[Path, list[d.Change]] = {}
        self._known: set[str] = set()
        self._host_folder = functools.cache(host_folder)

    @property
    def changes(self) -> list[d.Change]:
        """What is still to be recorded. The ledger already has it in memory."""
        return [change for changes in self._pending.values() for change in changes]

    def keep(self, changes: Sequence[d.Change]) -> bool:
        """Act on a cancel's changes from now on. False if only this process knows of them."""
        name = self._encode(changes)
        path = self._store(name)
        self._take(path or self._folder.attempts / name, name)
        return path is not None

    def refresh(self, marks: Iterable[str]) -> None:
        """Take in the `marks` of the sweep's folder, and those on this host."""
        if self._ledger.opened is None:
            return
        found = {self._folder.attempts / name: name for name in marks}
        # There is hardly ever such a folder, so its absence is not logged.
        with debug.ignoring(OSError, BackendError), contextlib.suppress(FileNotFoundError):
            found |= {path: path.read_text() for path in self._on_this_host().iterdir()}
        for path, mark in found.items():
            if mark not in self._known:
                with debug.ignoring(ValueError, IndexError, zlib.error):
                    self._take(path, mark)
        for path, changes in list(self._pending.items()):
            if isinstance(note := changes[-1], d.Noted) and self._ledger.has_noted(note.text):
                del self._pending[path]
                with debug.ignoring(OSError):
                    path.unlink()
                self._folder.make_spares()

    def _take(self, path: Path, mark: str) -> None:
        moment, halted, cancelled, declined = mark.removeprefix(CANCEL_MARK).split(".")
        members = self._members(cancelled)
        changes: list[d.Change] = [d.Cancelled(members), d.Declined(self._members(declined))]
        if self._ledger.current and self._ledger.recipes[self._ledger.current.recipe].evaluations:
            changes.append(d.Unevaluated(self._members(declined)))
        if halted == "1":
            changes.append(d.Halted())
        when = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(int(moment) / 1000))
        names = [self._ledger.record(key).trial.name for key in members[:1]]
        what = names[0] if len(members) == 1 else counted(len(members))
        note = f"You cancelled {what} at {when}, while nothing could be written."
        if not self._ledger.has_noted(note):
            self._ledger.assume(changes, int(moment) / 1000)
        self._known.add(mark)
        self._pending[path] = [*changes, d.Noted(note)]

    def _store(self, name: str) -> Path | None:
        for spare in self._folder.spares:
            with debug.ignoring(OSError):
                return spare.rename(self._folder.attempts / name)
        with debug.ignoring(OSError, BackendError):
            os.makedirs(self._on_this_host(), exist_ok=True)
            (path := self._on_this_host() / _digest(name)).write_text(name)
            return path
        return None

    def _on_this_host(self) -> Path:
        return self._host_folder() / f"cancels-{_digest(repr(self._ledger.opened))}"

    def _encode(self, changes: Sequence[d.Change]) -> str:
        cancelled = {key for c in changes if isinstance(c, d.Cancelled) for key in c.members}
        declines = (c for c in changes if isinstance(c, d.Declined | d.Unevaluated))
        declined = {key for c in declines for key in c.members}
        halted = any(isinstance(change, d.Halted) for change in changes)
        words = (time.time_ns() // 10**6, int(halted), self._bits(cancelled), self._bits(declined))
        return CANCEL_MARK + ".".join(map(str, words))

    def _bits(self, keys: set[d.Key]) -> str:
        """A bit for each attempt, in the order of approval."""
        bits = sum(1 << n for n, record in enumerate(self._ledger.approved) if record.key in keys)
        data = bits.to_bytes((bits.bit_length() + 7) // 8, "little")
        return base64.urlsafe_b64encode(zlib.compress(data, wbits=-15)).decode()

    def _members(self, text: str) -> tuple[d.Key, ...]:
        bits = int.from_bytes(zlib.decompress(base64.urlsafe_b64decode(text), -15), "little")
        return tuple(
            self._ledger.approved[n].key for n in range(bits.bit_length()) if bits >> n & 1
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]
