"""Watching is light on the file server, and still sees what changes."""

import os
import time
from collections import Counter

import pytest

from ftsweep.engine.turns import Turns
from ftsweep.service import sweeps
from ftsweep.service.finished_sweeps import FinishedSweeps


@pytest.mark.parametrize(
    ("items", "turns_each"), [(8, {120}), (200, {6}), (1200, {2})], ids=["few", "many", "very many"]
)
def test_every_item_has_its_turn_at_a_steady_rate(monkeypatch, items, turns_each):
    turns, names, taken = Turns(per_second=10), [str(n) for n in range(items)], Counter()
    monkeypatch.setattr(time, "monotonic", lambda: 0)
    assert turns.take(names) == names
    for second in range(1, 121):
        monkeypatch.setattr(time, "monotonic", lambda now=second: now)
        taken.update(turns.take(names))
    assert len(taken) == items and set(taken.values()) == turns_each
    turns.give_all_one()
    assert len(turns.take(names)) == items


def test_a_finished_sweep_is_not_opened_again_until_it_is_extended(lab, ws, monkeypatch):
    lab.submit("--wait")
    finished = FinishedSweeps()
    listed = sweeps.list_sweeps(ws, finished)
    with monkeypatch.context() as patch:
        patch.delattr(sweeps, "_cached_summary")
        assert sweeps.list_sweeps(ws, finished) == listed
    lab.submit("--wait", grid={"n": [1, 2]})
    assert sweeps.list_sweeps(ws, finished)[0].counts == {"succeeded": 3}


@pytest.mark.parametrize("ahead", [-3600, 3600])
def test_a_summary_is_trusted_by_the_file_servers_clock_alone(lab, ws, monkeypatch, ahead):
    lab.submit("--wait")
    true_time, opened, find = time.time, [], sweeps.engine.find_sweep
    monkeypatch.setattr(time, "time", lambda: true_time() + ahead)
    monkeypatch.setattr(sweeps.engine, "find_sweep", lambda *args: opened.append(1) or find(*args))

    def opens_when_changed(seconds_ago):
        for path in (ws.home / "sweeps" / "s").rglob("*"):
            os.utime(path, (0, true_time() - seconds_ago))
        opened.clear()
        assert sweeps.list_sweeps(ws) == sweeps.list_sweeps(ws)
        return len(opened)

    assert opens_when_changed(seconds_ago=-60) == 2  # a coarse clock could hide a second change
    assert opens_when_changed(seconds_ago=60) == 1
