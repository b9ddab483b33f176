"""Follow one trial through its attempts, keeping each of its metric sources up to date."""

from __future__ import annotations

from collections.abc import Sequence
from math import inf

from msgspec import Struct, field, structs

from ftsweep.logs.failure_causes import diagnose_file
from ftsweep.metrics.files.branches import drop_dead_branch
from ftsweep.metrics.files.pace import Look
from ftsweep.metrics.files.source import MetricFiles
from ftsweep.metrics.moments import Moments, moments_of
from ftsweep.metrics.precedence import Merged, merge
from ftsweep.metrics.source import Scope, StartOver, is_here, start_of
from ftsweep.metrics.stdout.patterns import without_slow
from ftsweep.metrics.stdout.scanner import Scanner
from ftsweep.metrics.stdout.source import StdoutSource
from ftsweep.metrics.stdout.steps import Hints, StepFinder
from ftsweep.metrics.stdout.unread import LIGHTNING, lacks_lightning, unread_line
from ftsweep.metrics.summary import MetricSummary
from ftsweep.metrics.trainer_state import TrainerStateSource
from ftsweep.sweep.attempt import Attempt
from ftsweep.sweep.recipe import Metric
from ftsweep.sweep.states import ENDED
from ftsweep.sweep.trial import Trial

_WRITTEN_TOGETHER = 10  # seconds


class Follower(Struct):
    """A trial's sources. It is stored in the cache, so that another process can go on from here."""

    metric: Metric
    stdout: StdoutSource
    state: TrainerStateSource = field(default_factory=TrainerStateSource)
    files: MetricFiles = field(default_factory=MetricFiles)
    number: int = 0  # of the attempt that is being read
    since: float | None = None  # when it started
    closed: bool = False  # it has been read to its end
    closed_early: list[int] = []  # attempts that were left for a later one before they had settled
    moments: dict[int, Moments] = {}  # of the closed attempts
    first_loss_time: float | None = None

    @classmethod
    def start(cls, hints: Hints, metric: Metric) -> Follower:
        return cls(metric, StdoutSource(Scanner(StepFinder(hints), metric.name, metric.patterns)))

    def afresh(self) -> Follower:
        """A follower that has read nothing, but keeps what this one learnt about the steps."""
        return Follower.start(self.stdout.scanner.steps.hints, self.metric)

    @property
    def bytes_read(self) -> int:
        return self.stdout.bytes_read + self.state.bytes_read + self.files.bytes_read

    def catch_up(self, trial: Trial, attempts: Sequence[Attempt], look: Look) -> bool:
        """Read what is new. False if what was read before no longer holds: use `afresh`."""
        settled_since = any(a.settled and a.number in self.closed_early for a in attempts)
        if settled_since or self.number > attempts[-1].number:
            return False
        try:
            for attempt, following in zip(attempts, (*attempts[1:], None), strict=True):
                if attempt.number > self.number:
                    self._enter(attempt)
                if attempt.number == self.number and not self.closed:
                    self._read(trial, attempt, following, look)
        except StartOver:
            return False
        return True

    def _enter(self, attempt: Attempt) -> None:
        for source in (self.stdout, self.state, self.files):
            source.next_attempt()
        if attempt.fresh:
            scanner = self.stdout.scanner
            scanner.steps = StepFinder(scanner.steps.hints)
            self.state, self.files = TrainerStateSource(), MetricFiles()
        self.number, self.closed = attempt.number, False
        self.since = self.first_loss_time = None

    def _read(self, trial: Trial, attempt: Attempt, following: Attempt | None, look: Look) -> None:
        stdout = self.stdout
        last = attempt.settled or following is not None
        scope = Scope(trial=trial, attempt=attempt, metric=self.metric, last=last)
        stdout.read(scope)
        # A log that could not be read just now must not be remembered as empty.
        last = last and bool(following or stdout.modified or attempt.started is None)
        if last:
            stdout.scanner.close()
        # An evaluator's rows are examples and not steps, so only its final scores are read.
        if attempt.started is not None and is_here(trial, attempt) and trial.parent is None:
            if last or self.since is None or attempt.state in ENDED:
                look.search = look.read = True
            self.since = start_of(attempt) if self.since is None else self.since
            until = start_of(following) if following else inf
            self._read_files(structs.replace(scope, last=last, since=self.since, until=until), look)
        if last:
            self.moments[attempt.number] = self.moments_so_far(attempt)
            self.closed = True
            if not attempt.settled:
                self.closed_early.append(attempt.number)

    def _read_files(self, scope: Scope, look: Look) -> None:
        steps, state = self.stdout.scanner.steps, self.state
        if look.search:
            is_new = state.read(scope, steps.step_on_bar())
            if steps.clues.counted and state.logging_steps not in (None, steps.hints.logging_steps):
                steps.hints = structs.replace(steps.hints, logging_steps=state.logging_steps)
                raise StartOver  # the log's lines were counted in the wrong unit
            if is_new:
                state.correct(steps.run)
            look.search_calls = self.files.search(scope)
        if look.search or look.read:
            look.read, look.read_calls = True, self.files.read(scope)
        drop_dead_branch(self.files.readers.values(), scope.attempt.number, steps, scope.last)

    def merged(self) -> Merged:
        newest = max(self.stdout.modified, self.files.last_value or 0)
        # Scores from the first half of an attempt are not those that it ended with.
        early = min(((self.since or 0) + newest) / 2, newest - _WRITTEN_TOGETHER)
        return merge(self.stdout.scanner, self.state, self.files, self.number, early)

    def summary(self, attempt: Attempt) -> MetricSummary:
        merged = self.merged()
        summary = merged.summary(ended=attempt.state in ENDED)
        summary = structs.replace(
            without_slow(summary, self.stdout.scanner.too_slow),
            last_metric=self.files.last_value,
            unread_files=(*self.files.problems(), *merged.passed_over),
        )
        if attempt.state == "succeeded":
            if not summary.sources and lacks_lightning(attempt.log, self.metric, summary.metrics):
                return structs.replace(summary, unread_files=(*summary.unread_files, LIGHTNING))
            line = unread_line(attempt.log, self.metric, summary.metrics)
            return structs.replace(summary, unread_line=line)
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
