"""A running job, seen from a host whose clock is not its own."""

import json
import os
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from ftsweep.engine.open_sweep import open_sweep
from ftsweep.engine.tick import tick
from ftsweep.results import gpu_hours
from ftsweep.service.waiting import Watcher
from tests.support.waiting import until

HOUR = 3600


@pytest.fixture
def claim(lab):
    """The claim of a job that runs, with a second that waits, on a budget of half an hour."""
    lab.backend = {"kind": "local", "devices": [0]}
    policy = {"max_gpu_hours": 0.5}
    lab.submit(grid={"n": [0, 1]}, params={"hold": "go"}, resources={"gpus": 1}, policy=policy)
    lab.started(1)
    return next(Path(os.environ["FTSWEEP_HOME"]).glob("sweeps/s/attempts/*.claim"))


def look_from_another_host(ws, monkeypatch, ahead=0):
    true_time = time.time
    with monkeypatch.context() as patch:
        patch.setattr("ftsweep.runner.records.machine", lambda: "another")
        patch.setattr("time.time", lambda: true_time() + ahead)
        return tick(open_sweep(ws, "s"), fresh=True), time.time()


def test_a_wrong_clock_shifts_no_time_and_spends_no_budget(claim, ws, monkeypatch):
    for ahead, way in ((HOUR, "ahead of"), (-HOUR, "behind")):
        status, now = look_from_another_host(ws, monkeypatch, ahead)
        running = status.rows[0]
        assert status.counts == {"running": 1, "queued": 1}
        assert 0 < running.attempt.elapsed(now) < 300
        assert 0 < running.silent_seconds(now) < 300
        assert f"clock is 60 min {way}" in " ".join(status.notices)


def test_a_watcher_with_a_fast_clock_misses_no_event(claim, lab, ws, monkeypatch):
    true_time, said = time.time, []
    monkeypatch.setattr("time.time", lambda: true_time() + HOUR)
    watcher = Watcher(ws, lambda name, text: said.append(text))
    watcher.tick()
    lab.cli("note", "s", "on another host")
    watcher.tick()
    assert "on another host" in " ".join(said)


def test_a_silent_hosts_queue_needs_the_user_too(claim, ws, monkeypatch):
    monkeypatch.setattr("os.uname", lambda: os.uname_result(("Linux", "login2", "", "", "")))
    ws.config = replace(ws.config, timing=replace(ws.config.timing, lost=0.05))
    sweep = open_sweep(ws, "s")
    status = until(lambda: (now := tick(sweep, fresh=True)).needs_user and now)
    assert status.counts == {"running": 1, "queued": 1} and status.no_news


def test_the_jobs_own_slow_clock_is_allowed_for_and_a_true_hour_counts(claim, ws, monkeypatch):
    fields = json.loads(claim.read_text())
    began = fields["time"] - HOUR
    claim.write_text(json.dumps(fields | {"time": began}))
    status, now = look_from_another_host(ws, monkeypatch)
    assert gpu_hours.used(status.rows, now) < 0.1

    os.utime(claim, (began, began))  # the file server, too, says that it began an hour ago
    status, now = look_from_another_host(ws, monkeypatch)
    assert gpu_hours.used(status.rows, now) == pytest.approx(1, abs=0.1)
