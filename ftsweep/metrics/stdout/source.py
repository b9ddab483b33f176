"""The metric source for a job's own output."""

from __future__ import annotations

import os

from msgspec import Struct

from ftsweep import debug
from ftsweep.logs.chunks import checksum_before, read_chunks
from ftsweep.metrics.source import Scope, StartOver
from ftsweep.metrics.stdout.scanner import Scanner
from ftsweep.metrics.training_run import TrainingRun


class StdoutSource(Struct):
    """Feeds the new bytes of an attempt's log to a scanner, whose offset is the cursor."""

    scanner: Scanner
    checksum: int = 0  # of the bytes just before the cursor
    modified: float = 0  # when the log last changed; 0 until it has been read
    bytes_read: int = 0

    @property
    def run(self) -> TrainingRun:
        return self.scanner.run

    def read(self, scope: Scope) -> None:
        """Read on from the cursor. Raises StartOver if the log was replaced."""
        scanner, path, start = self.scanner, scope.attempt.log, self.scanner.offset
        with debug.ignoring(OSError):
            # On NFS only opening a file gives its true size, so the last look always opens it.
            if not scope.last and os.stat(path).st_size == start:
                return
            with open(path, "rb", buffering=0) as log:
                stat = os.fstat(log.fileno())
                if start and checksum_before(log, start) != self.checksum:
                    raise StartOver
                for chunk in read_chunks(log, start, stat.st_size):
                    scanner.feed(chunk)
                    self.bytes_read += len(chunk)
                self.checksum = checksum_before(log, scanner.offset)
                self.modified = stat.st_mtime

    def next_attempt(self) -> None:
        self.scanner.next_attempt()
        self.checksum, self.modified = 0, 0
