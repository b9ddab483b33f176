"""The metric source for `trainer_state.json`, which has every step and unrounded values."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field

from ftsweep import debug
from ftsweep.metrics.record import as_count, numbers_in, record_of
from ftsweep.metrics.source import Scope
from ftsweep.metrics.training_run import TrainingRun
from ftsweep.runner.checkpoints import matching
from ftsweep.sweep.trial import Trial

TITLE = "trainer_state.json"
_LARGEST_FILE = 64 << 20


class _State(Struct):
    """What one file says."""

    run: TrainingRun = field(default_factory=TrainingRun)
    reach: int = 0  # the step up to which it knows the run
    logging_steps: int | None = None


class TrainerStateSource(Struct):
    """Each file holds the whole history, so the newest one replaces all that was read before."""

    state: _State | None = None  # of the present attempt
    logging_steps: int | None = None
    stamp: str = ""  # the path, time and size of the file that was read
    bytes_read: int = 0

    def read(self, scope: Scope, step_on_bar: int | None) -> bool:
        """Whether there was a new file. One that is ahead of the bar is from before a restart."""
        if self.state and step_on_bar is not None and self.state.reach > step_on_bar:
            self.state, self.stamp = None, ""
        for path in _newest_first(scope.trial):
            with debug.ignoring(OSError):
                stat = path.stat()
                if not scope.wrote(stat) or stat.st_size > _LARGEST_FILE:
                    continue
                stamp = f"{path} {stat.st_mtime_ns} {stat.st_size}"
                if stamp == self.stamp and not scope.last:
                    return False
                self.bytes_read += stat.st_size
                state = _parse(path.read_bytes())
                if state is None:
                    continue
                self.logging_steps = state.logging_steps  # true even of a run that has restarted
                if step_on_bar is None or state.reach <= step_on_bar:
                    self.state, self.stamp = state, stamp
                    return True
        return False

    def correct(self, run: TrainingRun) -> None:
        """Put the file's points in place of the output's, as far as the file reaches."""
        if self.state is None:
            return
        exact, reach, now = self.state.run, self.state.reach, run.now
        run.curves.prefer(exact.curves, reach)
        run.total = exact.total or run.total
        if exact.step >= run.step:
            run.step, run.epoch = exact.step, exact.epoch
        if now.over or not now.opened:
            run.step = max(run.step, reach)
        now.finite_loss = now.finite_loss or exact.now.finite_loss
        if exact.now.diverged:
            now.diverged, now.bad_from = True, exact.now.bad_from

    def next_attempt(self) -> None:
        self.state, self.logging_steps = None, None


def _newest_first(trial: Trial) -> Iterator[Path]:
    yield Path(trial.dir, "trainer_state.json")
    for checkpoint in reversed(matching(trial.dir, trial.checkpoints)):
        yield Path(checkpoint, "trainer_state.json")


def _parse(data: bytes) -> _State | None:
    """What one file says. None if it is half written, or is something else."""
    try:
        fields = json.loads(data)  # not msgspec, which refuses the bare NaN of a diverged run
    except (ValueError, RecursionError) as error:
        debug.swallowed(error)
        return None
    if not isinstance(fields, dict) or not isinstance(fields.get("log_history"), list):
        return None
    run = TrainingRun(total=as_count(fields.get("max_steps")))
    for entry in fields["log_history"]:
        record = record_of(numbers_in(entry)) if isinstance(entry, dict) else None
        if record and record.step is not None:
            run.add(record, record.step)
    run.curves.flush()
    reach = as_count(fields.get("global_step")) or int(run.step)
    return _State(run, reach, as_count(fields.get("logging_steps")))
