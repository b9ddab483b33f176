"""A job that was given up from another host, and whose command has outlived its runner."""

import psutil
import pytest

from ftsweep.engine.open_sweep import open_sweep
from ftsweep.service.selection import Query
from ftsweep.service.session import Session
from tests.support.lab import is_gone
from tests.support.waiting import until


@pytest.fixture
def orphan(lab, ws, monkeypatch):
    """The command's process. It has the lock of a core, and another core is free."""
    lab.submit(params={"hold": "go"})
    command = psutil.Process(lab.started(1)[0]["pids"][0])
    for process in (*lab.processes("ftsweep.service.keeper"), command.parent()):
        process.kill()
    with monkeypatch.context() as patch:
        patch.setattr("ftsweep.runner.records.machine", lambda: "another")
        session = Session(open_sweep(ws, "s"))
        assert session.give_up(session.to_give_up(Query())).count == 1
    assert not is_gone(command.pid)
    yield command
    lab.open_gate()


def test_the_next_attempt_on_its_host_ends_it_first(orphan, lab):
    lab.cli("resubmit", "s", "--failed", "--yes")
    lab.started(2)
    assert is_gone(orphan.pid)


def test_a_cancel_on_its_host_ends_it(orphan, lab):
    lab.cli("cancel", "s", "--yes")
    until(lambda: is_gone(orphan.pid), timeout=10)
