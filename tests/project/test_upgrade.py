"""Sweeps that the release left half done finish after an upgrade, and each attempt starts once."""

# ruff: noqa: F811 (the imported fixture is also an argument)

import os
from collections import Counter

import pytest

from ftsweep.errors import BackendError, FtsweepError, InputError
from tests.support.cluster import cluster  # noqa: F401
from tests.support.lab import is_gone
from tests.support.waiting import until

KEEPER = "ftsweep.service.keeper"
# A batch above 4 runs out of memory, so one retry cures 8.
HALVE = [{"cause": "gpu_oom", "set": {"batch": "${{ batch // 2 }}"}}]
SEARCH = {"method": "tpe", "trials": 4, "startup": 2, "space": {"loss": {"min": 1, "max": 2.5}}}


def starts(lab):
    """How often the job with each `--n` started, by the jobs' own account."""
    return Counter(event["n"] for event in lab.events("start"))


def outcomes(lab, name):
    return [(trial["state"], trial["attempt"]) for trial in lab.trials(name)]


def watchers(slurm):
    """The id and state of this test's watcher jobs."""
    jobs = slurm.jobs(os.environ["FTSWEEP_HOME"], "Name", "JobID", "State")
    return [(job_id, state) for name, job_id, state in jobs if name.startswith("watch-")]


def test_local_sweeps_that_were_left_half_done_finish(installation, lab, cli):
    held = {"hold": "go"}
    lab.submit(
        name="queue", grid={"n": ["running", "queued"]}, params=held, policy={"max_parallel": 1}
    )
    lab.submit(
        name="canary",
        grid={"n": ["canary", "behind"]},
        params={**held, "steps": 0},
        policy={"canary": True},
    )
    lab.submit(
        name="retry", params={"n": "due", "batch": 8, "hold": "fail"}, policy={"retry": HALVE}
    )
    lab.started(3)
    for dispatcher in lab.processes(KEEPER):
        dispatcher.kill()
    until(lambda: not lab.processes(KEEPER))
    lab.open_gate("fail")
    until(lambda: is_gone(next(e for e in lab.events("start") if e["n"] == "due")["pids"][0]))
    assert starts(lab) == {"running": 1, "canary": 1, "due": 1}

    installation.upgrade()
    assert lab.states("queue") == ["running", "queued"]
    assert lab.states("canary") == ["running", "waiting"]
    lab.open_gate()
    for name in ("queue", "canary", "retry"):
        cli("wait", name)
    assert outcomes(lab, "queue") == outcomes(lab, "canary") == [("succeeded", 1)] * 2
    assert outcomes(lab, "retry") == [("failed", 1), ("succeeded", 1)]
    assert starts(lab) == {"running": 1, "queued": 1, "canary": 1, "behind": 1, "due": 2}


@pytest.mark.slurm
def test_queued_arrays_finish_under_a_watcher_that_was_queued_too(installation, lab, cluster):
    lab.backend = {"kind": "slurm", "watcher": True, "watcher_extra": {"begin": "now+1hour"}}
    lab.submit(
        zip=[{"n": ["running", "fails", "queued"], "batch": [1, 8, 1]}],
        params={"hold": "go"},
        policy={"max_parallel": 1, "retry": HALVE},
    )
    lab.started(1)
    ((watcher, state),) = watchers(cluster)
    assert state == "PENDING"
    assert len(cluster.jobs(os.environ["FTSWEEP_HOME"], states="PD")) == 3

    installation.upgrade()
    cluster.hurry(watcher)
    lab.open_gate()
    until(lambda: watchers(cluster) == [(watcher, "COMPLETED")], timeout=300)
    assert starts(lab) == {"running": 1, "fails": 2, "queued": 1}
    assert Counter(outcomes(lab, "s")) == {("succeeded", 1): 3, ("failed", 1): 1}


@pytest.mark.parametrize("backend", ["local", pytest.param("slurm", marks=pytest.mark.slurm)])
def test_a_released_keeper_that_is_still_alive_carries_on_unattended(
    backend, request, installation, lab, cli
):
    if backend == "slurm":
        request.getfixturevalue("cluster")
        lab.backend = {"kind": "slurm", "watcher": True}
    held = {"hold": "go"}
    lab.submit(name="retry", params={**held, "n": "fails", "batch": 8}, policy={"retry": HALVE})
    lab.submit(name="search", params={**held, "n": "drawn"}, search=SEARCH)
    lab.started(3)
    until(lambda: keepers_that_have_loaded() == 2)

    installation.upgrade()
    lab.open_gate()
    until(lambda: len(lab.events("end")) >= 6, timeout=300)
    cli("wait", "retry")
    cli("wait", "search")
    assert starts(lab) == {"fails": 2, "drawn": 4}
    assert outcomes(lab, "search") == [("succeeded", 1)] * 4
    assert "ended early" not in lab.history("search")


@pytest.mark.slurm
@pytest.mark.parametrize("is_requeued", [True, False], ids=["requeued", "left-running"])
def test_a_canary_releases_the_rest_after_an_upgrade_under_a_running_watcher(
    is_requeued, installation, lab, cli, configure, cluster
):
    """Left running, the release's watcher can die at its next sbatch, with the intent recorded."""
    configure("grace = 2")
    lab.backend = {"kind": "slurm", "watcher": True}
    lab.submit(grid={"n": [0, 1]}, params={"hold": "go", "steps": 0}, policy={"canary": True})
    lab.started(1)
    until(lambda: keepers_that_have_loaded() == 1)
    ((watcher, _),) = watchers(cluster)

    installation.upgrade()
    if is_requeued:
        cluster.run("scontrol", "requeue", watcher)
        until(lambda: watchers(cluster) == [(watcher, "PENDING")])
        cluster.hurry(watcher)
    lab.open_gate()
    until(lambda: dict(watchers(cluster))[watcher] in ("COMPLETED", "FAILED"), timeout=300)
    if is_requeued:
        assert len(lab.events("end")) == 2
    cli("wait", "s")
    assert lab.states() == ["succeeded"] * 2
    assert starts(lab) == {"0": 1, "1": 1}


def keepers_that_have_loaded():
    """A keeper is past its first imports once it has ticked, which leaves a stamp."""
    folder = os.path.join(os.environ["FTSWEEP_HOME"], "sweeps")
    return sum(os.path.exists(f"{folder}/{name}/cache/ticked.json") for name in os.listdir(folder))


def test_a_search_that_an_import_error_halted_goes_on(installation, lab, cli):
    lab.submit(params={"hold": "go"}, search=SEARCH)
    lab.started(2)
    installation.uninstall()
    lab.open_gate()
    until(lambda: not lab.processes(KEEPER))
    assert len(lab.events("start")) == 2

    installation.upgrade()
    assert "The search ended early: No module named" in lab.history()
    cli("wait", "s")
    assert outcomes(lab, "s") == [("succeeded", 1)] * 4
    assert len(lab.events("start")) == 4


def test_a_released_command_that_is_still_open_is_told_to_start_again():
    with pytest.raises(FtsweepError, match="upgraded") as caught:
        from ftsweep.sweep.grid import Grid  # noqa: F401
    # The release would record the first as a halt or a declined retry, and ignore the second.
    assert not isinstance(caught.value, InputError | BackendError)
