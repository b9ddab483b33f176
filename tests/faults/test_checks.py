"""Each of the fault harness's checks can fail: real witness jobs, under an ftsweep that lies."""

import json
import os
import signal
import subprocess
import threading
from types import SimpleNamespace

import pytest

from tests.support.faults import judge as judging
from tests.support.faults.tally import Tally
from tests.support.mortal import Outcome
from tests.support.waiting import until
from tests.support.witness import Witness


@pytest.fixture
def witness(tmp_path):
    return Witness(tmp_path / "witness")


@pytest.fixture
def job(witness):
    """Runs one of the witness's scripts as the trial s-1. A training job's child lives on."""
    groups = []

    def run(script, attempt, *args):
        command = ["bash", witness.folder / script, witness.folder, "s-1", attempt, *args]
        groups.append(subprocess.Popen(list(map(str, command)), process_group=0))
        groups[-1].wait()
        return groups[-1].pid

    yield run
    for group in groups:
        subprocess.run(["kill", "-KILL", "--", f"-{group.pid}"], capture_output=True)


def judge_of(witness, answer=""):
    """A judge whose every command succeeds, prints `answer` and does nothing."""
    world = SimpleNamespace(
        witness=witness,
        tally=Tally(),
        lock=threading.Lock(),
        place=SimpleNamespace(cache_seconds=-1),
        run=lambda *_, **__: Outcome(0, answer, ""),
    )
    return judging.Judge(world, short=[], long="s"), world.tally.broken


def test_a_second_start_a_second_attempt_and_a_shared_device(witness, job, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    judge, broken = judge_of(witness)
    job("job.sh", 1, 0)
    judge.check_accounts()
    assert broken == {}
    job("job.sh", 2, 0)
    judge.check_accounts()
    assert {promise: len(evidence) for promise, evidence in broken.items()} == {
        "two attempts of a trial at once": 1,
        "device shared": 2,
    }
    job("job.sh", 2, 0)
    judge.check_accounts()
    assert broken["started twice"] == [("s-1", "2.0")]


@pytest.mark.parametrize("stops", [True, False])
def test_a_cancel_that_stops_nothing(witness, job, monkeypatch, stops):
    monkeypatch.setattr(judging, "PATIENCE", 1)
    group, (judge, broken) = job("job.sh", 1, 0), judge_of(witness)
    judge.cancel(0, "s", [1])
    if stops:
        os.killpg(group, signal.SIGKILL)
        until(lambda: not witness.alive("s-1"))
    judge.await_cancelled_jobs()
    assert broken == ({} if stops else {"a live job that cannot be cancelled": [("s-1", "1.0")]})


def test_a_live_job_that_is_called_lost(witness, job):
    job("job.sh", 1, 0)
    trial = {"params": {"i": 1}, "attempt": 1, "state": "lost", "note": "", "evaluations": []}
    judge, broken = judge_of(witness, json.dumps({"trials": [trial]}))
    judge.status(0, "s")
    assert list(broken) == ["a live job given up"]


@pytest.mark.parametrize(
    ("attempt", "folder", "succeeded", "is_twice"),
    [(2, "e", {}, False), (1, "e", {}, True), (1, "other", {}, True), (2, "e", {"e": 1}, True)],
    ids=["a retry", "one attempt twice", "a second evaluation", "a retry of a success"],
)
def test_an_evaluation_that_starts_twice(
    witness, job, tmp_path, attempt, folder, succeeded, is_twice
):
    (tmp_path / "weights").write_text("s-1@1.0\n")
    job("evaluate.sh", 1, "e", tmp_path)
    job("evaluate.sh", attempt, folder, tmp_path)
    judge, broken = judge_of(witness)
    judge.evaluated = succeeded
    judge.check_accounts()
    assert list(broken) == ["evaluation started twice"] * is_twice


@pytest.mark.parametrize(
    "args", [("evaluate.sh", 1, "e", "gone"), ("train.sh", 2, "t", "--i", 0, "--resume", "gone")]
)
def test_a_checkpoint_that_has_gone(witness, job, args):
    job(*args)
    judge, broken = judge_of(witness)
    judge.check_accounts()
    assert list(broken) == ["needed checkpoint deleted"]


def test_a_notice_that_is_sent_twice(witness):
    told = {"do": "announced", "subjects": ["done 2"]}
    for count, recorded, twice in ((1, [told], []), (2, [told], [{"sweep": "s"}])):
        subprocess.run(witness.notice_command(), input=b'{"sweep": "s"}', check=True)
        assert len(witness.notices("s")) == count
        assert judging.repeated_notices(witness.notices("s"), recorded) == twice
    assert judging.repeated_notices(witness.notices("s"), [told, told]) == ["done 2"]
