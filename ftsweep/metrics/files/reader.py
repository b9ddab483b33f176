"""What the readers of metric files share: a saved offset, and noticing a file that was replaced.

To read a new kind of file, subclass `Reader` and list the class in `kinds.py`.
"""

from __future__ import annotations

import os
from typing import BinaryIO, ClassVar

from msgspec import Struct, field

from ftsweep.logs.chunks import checksum_before
from ftsweep.metrics.curves import Curves
from ftsweep.metrics.record import record_of
from ftsweep.metrics.source import Scope
from ftsweep.metrics.stdout.steps import StepFinder

WINDOW = 1 << 19  # bytes in memory at once, and so the longest record or line


class Reader(Struct, tag=True, kw_only=True):
    """Reads one file as it grows. Its fields are cached, so that another process can go on."""

    TITLE: ClassVar[str]  # as in "ranked by the loss, from ..."

    is_named: bool = False  # by `metric.files`, so it holds metrics whatever it looks like
    steps: StepFinder = field(default_factory=StepFinder)  # its run has the file's curves
    offset: int = 0
    checksum: int = 0  # of the bytes just before the offset
    stamp: tuple[int, int] = (0, 0)  # the file's size and time when it was last read
    attempt: int = 0  # the newest that wrote it
    values: int = 0  # how many records have been read
    begun: float = 0  # when its first and its newest record were written, if they say
    written: float = 0
    problem: str = ""  # why some of it was not read

    @property
    def curves(self) -> Curves:
        self.steps.run.curves.flush()
        return self.steps.run.curves

    @property
    def is_counted(self) -> bool:
        """Whether its steps are a count of its records."""
        return self.steps.is_counted

    @property
    def has_known_unit(self) -> bool:
        return not self.is_counted or self.steps.counts_epochs

    def is_same_file(self, file: BinaryIO) -> bool:
        """Whether the file still holds what was read."""
        return checksum_before(file, self.offset) == self.checksum

    def read(self, file: BinaryIO, size: int, scope: Scope) -> None:
        """Read on from the offset, up to a half-written tail."""
        while self.offset < size:
            left = size - self.offset
            used = self.consume(
                os.pread(file.fileno(), min(WINDOW, left), self.offset), left, scope
            )
            if not used:
                break
            self.offset += used
        self.checksum = checksum_before(file, self.offset)

    def consume(self, data: bytes, left: int, scope: Scope) -> int:
        """Read the whole records that start `data`, and return their length.

        `left` is how much the file has from there on. No content may raise.
        """
        raise NotImplementedError

    def add(self, numbers: dict[str, float]) -> None:
        """Add numbers that were logged together."""
        if record := record_of(numbers):
            if record.step is None and record.shape.loss < 0 <= record.shape.epoch:
                self._go_back_to(numbers["epoch"], record.shape.names)
            self.steps.add(record, 0)
            self.values += 1

    def _go_back_to(self, epoch: float, names: tuple[str, ...]) -> None:
        """Where rows have only an epoch to go by, one that repeats an earlier epoch restarts."""
        series = self.curves.series
        if self.is_counted and set(names) == series.keys() and epoch < series["epoch"].value:
            self.curves.cut(next(x for x, y in series["epoch"].points() if y >= epoch))

    def is_damaged(self, at: int, scope: Scope) -> bool:
        """Whether bad bytes are there to stay. A network file system can show a hole for a time."""
        if scope.last:
            self.problem = self.problem or f"it is damaged at byte {self.offset + at:,}"
        return scope.last
