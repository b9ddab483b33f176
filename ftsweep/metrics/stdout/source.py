"""Keep one trial's scanner up to date with its logs and its `trainer_state.json`."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf, isfinite
from pathlib import Path
from typing import BinaryIO
from zlib import crc32

from msgspec import Struct, structs

from ftsweep.logs.failure_causes import Failure, diagnose
from ftsweep.metrics.stdout.scanner import Scanner
from ftsweep.metrics.summary import MetricSummary, Timeline
from ftsweep.metrics.trainer_state import correct, parse_state, whole_number
from ftsweep.metrics.training_run import Hints, Run
from ftsweep.runner.checkpoints import complete
from ftsweep.sweep.attempt import Attempt
from ftsweep.sweep.recipe import Metric
from ftsweep.sweep.states import ENDED
from ftsweep.sweep.trial import Trial

CHUNK = 100_000  # malloc maps a larger buffer afresh each time, and its page faults cost a tenth
_SEAM = 256  # bytes that must be unchanged for a log to count as the same one
_DIAGNOSED = 8 << 20  # a failure is looked for in this much of the log's end
_LARGEST_STATE = 64 << 20
_STATE_SECONDS = 10  # between looks, since listing checkpoints is dear on shared storage
_RATES = ("train_samples_per_second", "train_steps_per_second")


class Moments(Struct, frozen=True, array_like=True):
    """The times that come from an attempt's log, and its pace."""

    first_log: float | None = None
    first_loss: float | None = None
    train_end: float | None = None
    last_log: float | None = None
    samples_per_second: float | None = None
    steps_per_second: float | None = None

    def timeline(self, attempt: Attempt) -> Timeline:
        return Timeline(
            attempt.created,
            attempt.started,
            self.first_log,
            self.first_loss,
            self.train_end,
            self.last_log,
            attempt.finished,
        )


class Follower(Struct):
    """Stored in the cache, so that another process can go on from the same byte."""

    scanner: Scanner
    number: int = 0  # of the attempt whose log the scanner is in
    closed: bool = False
    hasty: list[int] = []  # attempts that were closed for a later one before they had settled
    seam: int = 0
    state_file: str = ""  # the path, time and size of the one that was applied
    state_sought: float = 0  # when the log had last changed, at the last look for one
    moments: dict[int, Moments] = {}  # of the closed attempts
    first_loss_time: float | None = None
    modified: float = 0
    cost: int = 0  # bytes read so far

    @classmethod
    def start(cls, trial: Trial, metric: Metric) -> Follower:
        return cls(Scanner(Run(_hints(trial)), metric.name, metric.patterns))

    def catch_up(self, trial: Trial, attempts: Sequence[Attempt]) -> bool:
        """Read what is new. False if what was read before no longer holds: start again."""
        settled_since = any(a.settled and a.number in self.hasty for a in attempts)
        if settled_since or self.number > attempts[-1].number:
            return False
        for attempt, following in zip(attempts, (*attempts[1:], None), strict=True):
            if attempt.number < self.number or (attempt.number == self.number and self.closed):
                continue
            if attempt.number > self.number:
                self._enter(attempt)
            over = attempt.settled or following is not None
            if not self._read_log(attempt.log, over):
                return False
            # A log that could not be read just now must not be remembered as empty.
            over = over and bool(following or self.modified or attempt.started is None)
            if over:
                self.scanner.close()
                self.state_file = ""
            due = over or self.modified > self.state_sought + _STATE_SECONDS
            if due and is_here(trial, attempt):
                self.state_sought = self.modified
                until = following.started if following else None
                if not self._read_state(trial, attempt.started, until or inf):
                    return False
            if over:
                self.moments[attempt.number], self.closed = self.date(attempt), True
                self.hasty += [] if attempt.settled else [attempt.number]
        return True

    def _enter(self, attempt: Attempt) -> None:
        self.scanner.next_attempt()
        if attempt.fresh:
            self.scanner.run = Run(self.scanner.run.hints)
        self.number, self.closed, self.seam, self.modified = attempt.number, False, 0, 0
        self.first_loss_time = None

    def _read_log(self, path: str, over: bool) -> bool:
        scanner = self.scanner
        with suppress(OSError):
            # On NFS only opening a file gives its true size, so the last look always opens it.
            if not over and os.stat(path).st_size == scanner.offset:
                return True
            with open(path, "rb", buffering=0) as log:
                stat = os.fstat(log.fileno())
                if scanner.offset and _seam(log, scanner.offset) != self.seam:
                    return False
                for chunk in _chunks(log, scanner.offset, stat.st_size):
                    scanner.feed(chunk)
                    self.cost += len(chunk)
                self.seam, self.modified = _seam(log, scanner.offset), stat.st_mtime
        return True

    def _read_state(self, trial: Trial, since: float | None, until: float) -> bool:
        """Apply the newest state that this attempt wrote. One from another attempt is stale."""
        run = self.scanner.run
        for path in _state_files(trial) if since is not None else ():
            with suppress(OSError):
                stat = path.stat()
                if not (since or 0) <= stat.st_mtime < until or stat.st_size > _LARGEST_STATE:
                    continue
                stamp = f"{path} {stat.st_mtime_ns} {stat.st_size}"
                if stamp == self.state_file:
                    break
                self.cost += stat.st_size
                if not (state := parse_state(path.read_bytes())):
                    continue
                if run.now.guessed and state.logging_steps not in (None, run.hints.logging_steps):
                    run.hints = structs.replace(run.hints, logging_steps=state.logging_steps)
                    return False
                if correct(run, state):
                    self.state_file = stamp
                    break
        return True

    def again(self) -> Follower:
        """One that has read nothing, but keeps what this one learnt about the steps."""
        scanner = self.scanner
        return Follower(Scanner(Run(scanner.run.hints), scanner.wanted, scanner.patterns))

    def summary(self, attempt: Attempt) -> MetricSummary:
        summary = self.scanner.summary(ended=attempt.state in ENDED)
        if attempt.state == "failed" and (failure := _diagnose(attempt.log)):
            return structs.replace(
                summary,
                cause=failure.cause,
                evidence=failure.evidence,
                diverged=summary.diverged or failure.diverged,
            )
        if attempt.state == "running" and summary.seconds_left is None:
            return structs.replace(summary, seconds_left=self._seconds_left(attempt, summary))
        return summary

    def _seconds_left(self, attempt: Attempt, summary: MetricSummary) -> float | None:
        """For a log without a bar: from the pace since the first loss."""
        now, step, total = self.scanner.run.now, summary.step, summary.total_steps
        if now.over or now.first_step is None or not step or not total or step <= now.first_step:
            return None
        self.first_loss_time = self.first_loss_time or self.date(attempt).first_loss
        if self.first_loss_time is None or self.modified <= self.first_loss_time:
            return None
        pace = (self.modified - self.first_loss_time) / (step - now.first_step)
        return max(0, total - step) * pace

    def date(self, attempt: Attempt) -> Moments:
        """The moments of the attempt that is being read."""
        size, run = self.scanner.offset, self.scanner.run
        if not size:
            return Moments()
        marks = (1, run.now.first_loss, run.now.train_end, size)
        first_log, first_loss, train_end, last_log = _dates(attempt, marks, self.modified)
        samples, steps = (
            rate if rate is not None and isfinite(rate) else None
            for rate in map(run.curves.latest, _RATES)
        )
        seconds = (train_end or last_log or 0) - (first_loss or inf)
        if steps is None and seconds >= 1 and run.step > (run.now.first_step or 0):
            steps = round((run.step - (run.now.first_step or 0)) / seconds, 4)
        return Moments(first_log, first_loss, train_end, last_log, samples, steps)


def _dates(attempt: Attempt, marks: Sequence[int | None], modified: float) -> list[float | None]:
    """Date offsets of a log, each by the first note of a size that includes it."""
    times: list[float | None] = [None] * len(marks)
    end = attempt.finished or inf
    noted = False
    for time, size in _notes(attempt.times):
        noted = True
        for n, mark in enumerate(marks):
            if times[n] is None and mark is not None and size >= mark:
                times[n] = end if end < time < end + 1 else time  # the last note follows the exit
    last = max(min(modified, end), *(time or 0 for time in times))
    if not noted:
        return [*times[:-1], last]
    # The last bytes can come after the last note.
    return [None if mark is None else t or last for mark, t in zip(marks, times, strict=True)]


def is_here(trial: Trial, attempt: Attempt) -> bool:
    """A hosted job's folder is a path on the service's machine, not on this one."""
    return bool(trial.dir) and not (attempt.link or attempt.names)


def _hints(trial: Trial) -> Hints:
    def first(*keys: str) -> int | None:
        return next(filter(None, (whole_number(trial.params.get(key)) for key in keys)), None)

    return Hints(
        first("logging_steps", "log_freq") or 1,
        first("max_steps", "training.steps", "trainer.max_steps", "steps"),
        first("max_epochs", "trainer.max_epochs", "epochs"),
    )


def _state_files(trial: Trial) -> Iterator[Path]:
    yield Path(trial.dir, "trainer_state.json")
    for checkpoint in reversed(complete(trial.dir, trial.checkpoints)):
        yield Path(checkpoint, "trainer_state.json")


def _seam(log: BinaryIO, offset: int) -> int:
    start = max(0, offset - _SEAM)
    return crc32(os.pread(log.fileno(), offset - start, start))


def _chunks(log: BinaryIO, start: int, stop: int) -> Iterator[bytes]:
    while start < stop and (chunk := os.pread(log.fileno(), min(CHUNK, stop - start), start)):
        start += len(chunk)
        yield chunk


def _diagnose(path: str) -> Failure | None:
    with suppress(OSError), open(path, "rb", buffering=0) as log:
        size = os.fstat(log.fileno()).st_size
        return diagnose(_chunks(log, max(0, size - _DIAGNOSED), size))
    return None


def _notes(path: str) -> Iterator[tuple[float, int]]:
    with suppress(OSError), open(path, "rb") as lines:
        for line in lines:
            with suppress(ValueError):
                time, size = line.split()
                if line.endswith(b"\n") and 0 < float(time) < 1e11:
                    yield float(time), int(size)
