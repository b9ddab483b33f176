"""What a metric source is: it reads on from its cursor, and gives points to a training run.

To read a new kind of file, subclass `FileSource` and list the class in `precedence.FILE_SOURCES`.
"""

from __future__ import annotations

import os
from math import inf
from typing import Protocol

from msgspec import Struct, field

from ftsweep.metrics.record import record_of
from ftsweep.metrics.training_run import TrainingRun
from ftsweep.sweep.attempt import Attempt
from ftsweep.sweep.trial import Trial


class StartOver(Exception):
    """What was read no longer holds, so all of the trial's sources must be read afresh."""


class Scope(Struct, frozen=True, kw_only=True):
    """The attempt that a source is asked to read."""

    trial: Trial
    attempt: Attempt
    last: bool  # it will write no more, and this is the last look
    until: float = inf  # when the next attempt started
    step_on_bar: int | None = None  # where its progress bar stands, if it has one

    def wrote(self, stat: os.stat_result) -> bool:
        """Whether a file was last written while this attempt ran."""
        started = self.attempt.started
        return started is not None and started <= stat.st_mtime < self.until

    def is_ahead(self, step: float) -> bool:
        """Whether `step` is beyond the bar. A file that is, was written before a restart."""
        return self.step_on_bar is not None and step > self.step_on_bar


class MetricSource(Protocol):
    """A struct whose fields are its cursor. They are cached, so that another process can go on."""

    bytes_read: int  # in all; it tells the cache that there is news, and what is worth saving

    @property
    def run(self) -> TrainingRun:
        """The points that it has given."""

    def read(self, scope: Scope) -> bool:
        """Give `run` the points after the cursor, and move the cursor. True if anything was new.

        A file that is absent, unreadable or half written is no error: the next call tries again.
        """

    def next_attempt(self) -> None:
        """Get ready for an attempt that may resume the last one."""


class FileSource(Struct, tag=True, kw_only=True):
    """A metric source for files in a trial's folder, whose records name their steps."""

    run: TrainingRun = field(default_factory=TrainingRun)
    bytes_read: int = 0
    has_read: bool = False  # something of the present attempt's; the follower sets it
    saved_step: int | None = None  # how far the file is complete, if beyond its last record
    logging_steps: int | None = None  # steps between records, if the file says

    def read(self, scope: Scope) -> bool:
        """See `MetricSource.read`."""
        raise NotImplementedError

    def next_attempt(self) -> None:
        self.run.next_attempt()
        self.has_read, self.saved_step, self.logging_steps = False, None, None

    def give(self, numbers: dict[str, float]) -> None:
        """Add numbers that were logged together. One must be the step, as in `{"step": 4}`."""
        if (record := record_of(numbers)) and record.step is not None:
            self.run.add(record, record.step)

    @property
    def reach(self) -> int:
        """The step up to which this source knows the run."""
        return self.saved_step or int(self.run.step)


def is_here(trial: Trial, attempt: Attempt) -> bool:
    """Whether the trial's folder is on this machine. A hosted job's is on the service's."""
    return bool(trial.dir) and attempt.shares_files
