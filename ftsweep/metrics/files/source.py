"""The metric source for a trial's metric files: it finds them, and keeps a reader on each."""

from __future__ import annotations

import glob
import os
from math import inf
from pathlib import Path

from msgspec import Struct

from ftsweep import debug
from ftsweep.metrics.files.kinds import AnyReader, reader_for
from ftsweep.metrics.files.search import list_files
from ftsweep.metrics.files.text import JsonReader
from ftsweep.metrics.source import Scope

MOST_FILES = 256
_CLOCKS_DIFFER = 300  # seconds by which the nodes of one job may disagree


class MetricFiles(Struct):
    """Readers last over the attempts that resume one another."""

    readers: dict[str, AnyReader] = {}  # by path, from the trial's folder
    bytes_read: int = 0
    last_value: float | None = None  # when the present attempt's newest value was written
    too_many: bool = False

    def search(self, scope: Scope) -> int:
        """Look for new files. Returns about how many calls that takes, with the checkpoints'."""
        folder = scope.trial.dir
        listing = list_files(folder)
        for pattern in scope.metric.files:
            for name in sorted(glob.glob(pattern, root_dir=folder, recursive=True)):
                self._add(os.path.normpath(name), is_named=True)
        for path in listing.paths:
            self._add(str(path.relative_to(folder)), is_named=False)
        return listing.folders * (1 + len(scope.metric.files)) + 2 + 3 * listing.checkpoints

    def _add(self, name: str, is_named: bool) -> None:
        if name not in self.readers and (reader := reader_for(Path(name).name, is_named)):
            if len(self.readers) < MOST_FILES:
                self.readers[name] = reader
            else:
                self.too_many = True

    def read(self, scope: Scope) -> int:
        """Read what is new in the files that were found. Returns how many calls that took."""
        calls = 0
        for name, reader in list(self.readers.items()):
            path = os.path.join(scope.trial.dir, name)
            calls += 1
            try:
                # On NFS only opening a file gives its true size, so the last look always opens it.
                if scope.last or _stamp(os.stat(path)) != reader.stamp:
                    calls += 1
                    self._read_file(name, path, scope)
            except (FileNotFoundError, IsADirectoryError):
                if not reader.values:
                    del self.readers[name]
            except OSError as error:
                debug.swallowed(error)
                reader.problem = (error.strerror or str(error)) if scope.last else reader.problem
        return calls

    def _read_file(self, name: str, path: str, scope: Scope) -> None:
        reader = self.readers[name]
        with open(path, "rb", buffering=0, opener=_without_waiting) as file:
            stat = os.fstat(file.fileno())
            if not scope.wrote(stat):
                return
            if not reader.is_same_file(file):
                reader = self.readers[name] = type(reader)(is_named=reader.is_named)
            offset, values = reader.offset, reader.values
            reader.read(file, stat.st_size, scope)
        reader.stamp = _stamp(stat)
        self.bytes_read += reader.offset - offset
        if not reader.attempt and 0 < reader.begun < scope.since - _CLOCKS_DIFFER:
            reader.curves.cut(-inf)  # the job only copied it here, as with a base model's folder
        elif reader.values > values:
            reader.attempt = scope.attempt.number
            self.last_value = max(self.last_value or 0, reader.written or stat.st_mtime)
        elif scope.last and reader.is_named and not reader.values:
            reader.problem = reader.problem or "no metric was found in it"

    def next_attempt(self) -> None:
        """Final scores are those of one attempt, where curves may be continued."""
        kept = self.readers.items()
        self.readers = {name: r for name, r in kept if not isinstance(r, JsonReader)}
        self.last_value = None

    def problems(self) -> tuple[str, ...]:
        found = [f"{name}: {r.problem}" for name, r in self.readers.items() if r.problem]
        return (*found, *([f"metric files after the first {MOST_FILES}"] if self.too_many else []))


def _stamp(stat: os.stat_result) -> tuple[int, int]:
    return stat.st_size, stat.st_mtime_ns


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NONBLOCK)  # a glob can match a named pipe
