"""From the times in an experiment's jobs to its state."""

import pytest

from ftsweep.backends.beaker.states import Restarts, report

NOW = 1777888800  # 2026-05-04T10:00:00Z
UNSET = "0001-01-01T00:00:00Z"


def job(moments, second=0, rank=0, **fields):
    times = dict.fromkeys(["created", *moments.split()], f"2026-05-04T10:00:{second:02}.123456789Z")
    return {"id": f"J{second}", "execution": {"replicaRank": rank}, "status": times | fields}


def of(*jobs, now=NOW + 60, stopped=False, **restarts):
    experiment = {"jobs": list(jobs), "canceled": "2026-05-04T10:00:50Z" if stopped else UNSET}
    return report(experiment, Restarts(**restarts), now)


def cancelled(code, **more):
    return job("started canceled finalized", canceledCode=code, **more)


@pytest.mark.parametrize(
    ("one", "state", "left", "cause", "note"),
    [
        (job("", started=UNSET, canceled=UNSET), "queued", False, None, ""),
        (job("scheduled"), "queued", False, None, "starting"),
        (job("started"), "running", False, None, ""),
        (job("started exited", exitCode=0), "running", False, None, "uploading"),
        (job("started finalized", exitCode=0), "succeeded", True, None, ""),
        (job("started finalized", exitCode=3), "failed", True, None, ""),
        (job("started finalized"), "failed", True, None, "without an exit code"),
        (job("failed finalized", message="no image"), "failed", True, None, "no image"),
        (job("started canceled"), "cancelled", False, None, "stopping"),
        (cancelled(4, exitCode=0), "cancelled", True, None, ""),
        (cancelled(5), "failed", True, "timeout", "time limit"),
        (cancelled(6), "failed", True, "node_failure", "node"),
        (cancelled(7, canceledFor="too big"), "failed", True, None, "too big"),
        (cancelled(99), "failed", True, None, "cancel code 99"),
        *[(cancelled(code), "queued", False, None, "preempted") for code in (1, 2, 9)],
        (cancelled(11), "queued", False, None, "retry"),
        ({}, "queued", False, None, ""),
    ],
)
def test_the_state_table(one, state, left, cause, note):
    found = of(one)
    assert (found.state, found.left, found.cause) == (state, left, cause)
    assert note in found.note


def test_the_newest_job_counts_whatever_the_order():
    found = of(job("started", second=9), cancelled(1))
    assert (found.state, found.started) == ("running", pytest.approx(NOW + 0.123457, abs=1e-5))


def test_what_can_follow_a_preemption():
    forgotten = of(cancelled(1), now=NOW + 3600)
    assert (forgotten.state, forgotten.stuck, forgotten.left) == ("queued", True, False)
    final = of(cancelled(1), resumes=False)
    assert (final.state, final.cause, final.left) == ("failed", "preempted", True)
    stopped = of(cancelled(1), stopped=True)
    assert (stopped.state, stopped.left) == ("cancelled", True)


def test_an_experiment_stopped_before_it_had_a_job():
    assert (of().state, of().left) == ("queued", False)
    assert (of(stopped=True).state, of(stopped=True).left) == ("cancelled", True)


def test_a_failure_is_not_final_while_the_spec_allows_a_retry():
    first, second = (job("started finalized", second=s, exitCode=1) for s in (0, 5))
    assert of(first, retries=1).state == "queued"
    assert of(first, second, retries=1).state == "failed"
    assert of(first, retries=1, now=NOW + 3600).state == "failed"


def test_replicas():
    done, broken = job("started finalized", exitCode=0), job("finalized", rank=1, exitCode=7)
    assert of(done, job("started", rank=1)).state == "running"
    assert (of(job("started"), broken).state, of(job("started"), broken).left) == ("failed", False)
    found = of(cancelled(8, exitCode=137), broken)
    assert (found.state, found.exit_code, found.left) == ("failed", 7, True)
