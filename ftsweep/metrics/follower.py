"""Follow one trial through its attempts, keeping each of its metric sources up to date."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from math import inf
from operator import or_
from typing import TYPE_CHECKING

from msgspec import Struct, field, structs

from ftsweep.logs.failure_causes import diagnose_file
from ftsweep.metrics.moments import Moments, moments_of
from ftsweep.metrics.precedence import FILE_SOURCES, overlay
from ftsweep.metrics.source import FileSource, MetricSource, Scope, StartOver, is_here
from ftsweep.metrics.stdout.scanner import Scanner
from ftsweep.metrics.stdout.source import StdoutSource
from ftsweep.metrics.stdout.steps import Hints, StepFinder
from ftsweep.metrics.summary import MetricSummary
from ftsweep.sweep.attempt import Attempt
from ftsweep.sweep.recipe import Metric
from ftsweep.sweep.states import ENDED
from ftsweep.sweep.trial import Trial

_FILE_SECONDS = 10  # between looks for files, since listing folders is dear on shared storage

if TYPE_CHECKING:
    _AnyFileSource = FileSource
else:  # msgspec needs the union of the classes to decode them
    _AnyFileSource = reduce(or_, FILE_SOURCES)


def _new_files() -> list[FileSource]:
    return [source() for source in FILE_SOURCES]


class Follower(Struct):
    """A trial's sources. It is stored in the cache, so that another process can go on from here."""

    stdout: StdoutSource  # its run is the trial's: the files' points are laid over it
    files: list[_AnyFileSource] = field(default_factory=_new_files)
    number: int = 0  # of the attempt that is being read
    closed: bool = False  # that attempt has been read to its end
    closed_early: list[int] = []  # attempts that were left for a later one before they had settled
    files_sought: float = 0  # when the log had last changed, at the last look for files
    moments: dict[int, Moments] = {}  # of the closed attempts
    first_loss_time: float | None = None

    @classmethod
    def start(cls, trial: Trial, metric: Metric) -> Follower:
        return cls(StdoutSource(Scanner(StepFinder(Hints.of(trial)), metric.name, metric.patterns)))

    def afresh(self) -> Follower:
        """A follower that has read nothing, but keeps what this one learnt about the steps."""
        old = self.stdout.scanner
        return Follower(
            StdoutSource(Scanner(StepFinder(old.steps.hints), old.wanted, old.patterns))
        )

    @property
    def sources(self) -> list[MetricSource]:
        return [self.stdout, *self.files]

    @property
    def bytes_read(self) -> int:
        return sum(source.bytes_read for source in self.sources)

    def catch_up(self, trial: Trial, attempts: Sequence[Attempt]) -> bool:
        """Read what is new. False if what was read before no longer holds: use `afresh`."""
        settled_since = any(a.settled and a.number in self.closed_early for a in attempts)
        if settled_since or self.number > attempts[-1].number:
            return False
        try:
            for attempt, following in zip(attempts, (*attempts[1:], None), strict=True):
                if attempt.number > self.number:
                    self._enter(attempt)
                if attempt.number == self.number and not self.closed:
                    self._read(trial, attempt, following)
        except StartOver:
            return False
        return True

    def _enter(self, attempt: Attempt) -> None:
        for source in self.sources:
            source.next_attempt()
        if attempt.fresh:
            scanner = self.stdout.scanner
            scanner.steps = StepFinder(scanner.steps.hints)
            self.files = _new_files()
        self.number, self.closed, self.first_loss_time = attempt.number, False, None

    def _read(self, trial: Trial, attempt: Attempt, following: Attempt | None) -> None:
        stdout = self.stdout
        last = attempt.settled or following is not None
        stdout.read(Scope(trial=trial, attempt=attempt, last=last))
        # A log that could not be read just now must not be remembered as empty.
        last = last and bool(following or stdout.modified or attempt.started is None)
        if last:
            stdout.scanner.close()
        due = last or stdout.modified > self.files_sought + _FILE_SECONDS
        if due and attempt.started is not None and is_here(trial, attempt):
            self.files_sought = stdout.modified
            scope = Scope(
                trial=trial,
                attempt=attempt,
                last=last,
                until=following.started if following and following.started else inf,
                step_on_bar=stdout.scanner.steps.step_on_bar(),
            )
            self._read_files(scope)
        if last:
            self.moments[attempt.number] = self.moments_so_far(attempt)
            self.closed = True
            if not attempt.settled:
                self.closed_early.append(attempt.number)

    def _read_files(self, scope: Scope) -> None:
        steps = self.stdout.scanner.steps
        changed = False
        for file in self.files:
            if file.read(scope):
                file.has_read = changed = True
            stride = file.logging_steps
            if steps.clues.counted and stride not in (None, steps.hints.logging_steps):
                steps.hints = structs.replace(steps.hints, logging_steps=stride)
                raise StartOver  # the log's lines were counted in the wrong unit
        if changed or scope.last:
            overlay(steps.run, self.files, scope)

    def summary(self, attempt: Attempt) -> MetricSummary:
        summary = self.stdout.scanner.summary(ended=attempt.state in ENDED)
        if attempt.state == "failed" and (failure := diagnose_file(attempt.log)):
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
        """The time left of a run without a bar, from its pace since the first loss."""
        now, step, total = self.stdout.run.now, summary.step, summary.total_steps
        if now.over or now.first_step is None or not step or not total or step <= now.first_step:
            return None
        self.first_loss_time = self.first_loss_time or self.moments_so_far(attempt).first_loss
        if self.first_loss_time is None or self.stdout.modified <= self.first_loss_time:
            return None
        pace = (self.stdout.modified - self.first_loss_time) / (step - now.first_step)
        return max(0, total - step) * pace

    def moments_so_far(self, attempt: Attempt) -> Moments:
        """The moments of the attempt that is being read."""
        stdout = self.stdout
        return moments_of(attempt, stdout.run, stdout.scanner.offset, stdout.modified)
