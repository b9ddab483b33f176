"""The metric source for `trainer_state.json`, which has every step and unrounded values."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from ftsweep import debug
from ftsweep.metrics.record import as_count, numbers_in
from ftsweep.metrics.source import FileSource, Scope
from ftsweep.runner.checkpoints import matching
from ftsweep.sweep.trial import Trial

_LARGEST_FILE = 64 << 20


class TrainerStateSource(FileSource):
    """Each file holds the whole history, so the newest one replaces all that was read before."""

    stamp: str = ""  # the path, time and size of the file that was read

    def read(self, scope: Scope) -> bool:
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
                if not scope.is_ahead(state.reach):
                    self.run, self.saved_step, self.stamp = state.run, state.saved_step, stamp
                    return True
        return False


def _newest_first(trial: Trial) -> Iterator[Path]:
    yield Path(trial.dir, "trainer_state.json")
    for checkpoint in reversed(matching(trial.dir, trial.checkpoints)):
        yield Path(checkpoint, "trainer_state.json")


def _parse(data: bytes) -> FileSource | None:
    """What one file says. None if it is half written, or is something else."""
    try:
        fields = json.loads(data)  # not msgspec, which refuses the bare NaN of a diverged run
    except (ValueError, RecursionError) as error:
        debug.swallowed(error)
        return None
    if not isinstance(fields, dict) or not isinstance(fields.get("log_history"), list):
        return None
    state = FileSource(
        saved_step=as_count(fields.get("global_step")),
        logging_steps=as_count(fields.get("logging_steps")),
    )
    for entry in fields["log_history"]:
        if isinstance(entry, dict):
            state.give(numbers_in(entry))
    state.run.total = as_count(fields.get("max_steps"))
    return state
