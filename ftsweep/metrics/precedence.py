"""Which metric sources there are, and which one wins where two have the same metric.

1. A file beats the job's output, whose values are rounded and whose steps may be counted.
2. Of two files, the later in `FILE_SOURCES` wins.
3. A source wins only as far as it reaches. Beyond that step the weaker one goes on, so a file that
   is written late holds nothing back.
4. A file that is ahead of the job's progress bar is from before a restart, and does not count.
"""

from __future__ import annotations

from collections.abc import Iterable

from ftsweep.metrics.source import FileSource, Scope
from ftsweep.metrics.trainer_state import TrainerStateSource
from ftsweep.metrics.training_run import TrainingRun

FILE_SOURCES: list[type[FileSource]] = [  # the weakest first
    TrainerStateSource,
]


def overlay(run: TrainingRun, files: Iterable[FileSource], scope: Scope) -> None:
    """Correct the run that the job's output gave with the files' points, the weakest first."""
    for file in files:
        if file.has_read and not scope.is_ahead(file.reach):
            _correct(run, file.run, file.reach)


def _correct(run: TrainingRun, exact: TrainingRun, reach: int) -> None:
    now = run.now
    run.curves.prefer(exact.curves, reach)
    run.total = exact.total or run.total
    if exact.step >= run.step:
        run.step, run.epoch = exact.step, exact.epoch
    if now.over or not now.opened:
        run.step = max(run.step, reach)
    now.finite_loss = now.finite_loss or exact.now.finite_loss
    if exact.now.diverged:
        now.diverged, now.bad_from = True, exact.now.bad_from
