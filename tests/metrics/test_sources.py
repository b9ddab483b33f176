"""A new kind of metric file takes one class and one line, and obeys the rules of precedence."""

import json
import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from ftsweep import debug
from ftsweep.metrics.cache import MetricCache
from ftsweep.metrics.precedence import FILE_SOURCES
from ftsweep.metrics.source import FileSource
from ftsweep.sweep.recipe import Metric
from tests.support.outputs import attempt_of, trainer_log, trial_in


class LinesSource(FileSource):
    """Reads `metrics.jsonl` from a saved offset."""

    offset: int = 0

    def read(self, scope):
        start = self.offset
        with debug.ignoring(OSError), open(Path(scope.trial.dir, "metrics.jsonl"), "rb") as file:
            if scope.wrote(os.fstat(file.fileno())):
                file.seek(start)
                for line in file:
                    if line.endswith(b"\n"):
                        self.give(json.loads(line))
                        self.offset += len(line)
        self.bytes_read += self.offset - start
        return self.offset > start


@pytest.fixture
def cache(tmp_path):
    FILE_SOURCES.insert(0, LinesSource)
    yield MetricCache(tmp_path / "cache", Metric())
    FILE_SOURCES.remove(LinesSource)


def log_lines(trial, *steps, **numbers):
    with open(Path(trial.dir, "metrics.jsonl"), "a") as file:
        file.writelines(json.dumps({"step": step, **numbers}) + "\n" for step in steps)


def test_each_source_wins_as_far_as_it_reaches(tmp_path, cache):
    trial = trial_in(tmp_path)
    state = {"global_step": 2, "log_history": [{"step": 2, "loss": 3}]}
    Path(trial.dir, "trainer_state.json").write_text(json.dumps(state))
    log_lines(trial, 2, 4, loss=2)
    attempt = attempt_of(trial, trainer_log(8, 20, loss=lambda step: 1), state="running")
    assert cache.curves(trial, [attempt])["loss"] == [(2, 3), (4, 2), (6, 1), (8, 1)]

    log_lines(trial, 6, loss=2)
    attempt = replace(attempt, state="succeeded", settled=True)
    assert cache.curves(trial, [attempt])["loss"] == [(2, 3), (4, 2), (6, 2), (8, 1)]


@pytest.mark.parametrize(("fresh", "steps"), [(False, [2, 4, 6]), (True, [6])])
def test_a_file_of_a_later_attempt_continues_the_curve_unless_fresh(tmp_path, cache, fresh, steps):
    trial = trial_in(tmp_path)
    log_lines(trial, 2, 4, loss=2)
    one = attempt_of(trial, "", state="failed")
    assert cache.read(trial, [one]).step == 4

    if fresh:
        Path(trial.dir, "metrics.jsonl").unlink()
    log_lines(trial, 6, loss=2)
    two = attempt_of(trial, "", number=2, fresh=fresh)
    assert cache.curves(trial, [one, two])["loss"] == [(step, 2) for step in steps]


def test_the_trainers_one_bar_is_not_multiplied_by_its_epochs(tmp_path):
    trial = trial_in(tmp_path, params={"num_train_epochs": 3})
    attempt = attempt_of(trial, trainer_log(10, 30), state="running")
    assert MetricCache(tmp_path / "cache", Metric()).read(trial, [attempt]).total_steps == 30
