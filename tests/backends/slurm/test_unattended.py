"""Sweeps on a real Slurm that go on with no ftsweep command running: their jobs tick them."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

import ftsweep
from ftsweep.language.preset import parse_preset
from ftsweep.tui.compose.screen import ComposeScreen
from tests.support.app import running
from tests.support.waiting import until

pytestmark = pytest.mark.slurm

HEARS = (
    "import signal, sys, time\n"
    "signal.signal(signal.SIGUSR1, lambda *_: (print('warned, saving'), sys.exit(0)))\n"
    "open('listening', 'w').close()\n"
    "time.sleep(300)"
)


@pytest.fixture
def lab(lab, cluster):
    lab.backend = {"kind": "slurm"}
    return lab


def wait_for_the_queue_to_empty(cluster):
    until(lambda: not cluster.jobs(os.environ["FTSWEEP_HOME"], "State", states="PD,R,CG"), 120)


def test_a_canary_releases_the_rest_and_the_last_job_retries_itself(lab, cluster):
    policy = {"canary": True, "retry": {"times": 1}}
    zipped = {"n": [0, 1], "hold": ["go", ""], "exit": [0, 3]}
    said = lab.submit(zip=zipped, policy=policy).stderr
    assert "only while ftsweep runs" not in said
    assert [event["n"] for event in lab.started(3)] == ["0", "1", "1"]  # while the canary runs
    lab.open_gate()
    wait_for_the_queue_to_empty(cluster)
    assert lab.states() == ["succeeded", "failed"]
    assert len(lab.events("start")) == 3


def test_where_jobs_cannot_submit_the_retry_waits_and_the_user_is_told_so(lab, cluster):
    lab.backend["jobs_can_submit"] = False
    said = lab.submit(params={"exit": 3}, policy={"retry": {"times": 1}}).stderr
    assert "only while ftsweep runs: retries" in said
    lab.ended(1)
    wait_for_the_queue_to_empty(cluster)
    assert len(cluster.jobs(os.environ["FTSWEEP_HOME"], "State")) == 1
    lab.cli("wait", "s", ok=1)
    assert len(lab.events("start")) == 2


def test_slurms_own_signal_reaches_the_program_and_makes_a_timeout(lab, cluster):
    lab.backend["extra"] = {"signal": "USR1@45"}
    lab.submit(run={"command": [sys.executable, "-c", HEARS]}, resources={"time": "5m"})
    until(Path("listening").exists)
    ((job,),) = cluster.jobs(os.environ["FTSWEEP_HOME"], "JobID")
    assert "--signal=B:USR1@45" in cluster.run("scontrol", "write", "batch_script", job, "-")
    cluster.run("scancel", "--batch", "--signal=USR1", job)  # as Slurm does near the limit
    lab.cli("wait", "s", ok=1)
    (trial,) = lab.trials()
    assert (trial["state"], trial["cause"]) == ("failed", "timeout")
    assert "warned, saving" in lab.cli("logs", "s", trial["name"]).stdout


def test_a_job_that_is_killed_before_it_can_tick_leaves_that_to_a_small_job(lab, cluster):
    deaf = "trap '' TERM; touch listening; exec sleep 300"
    lab.submit(
        run={"command": ["sh", "-c", deaf], "warning": {"before": "1m"}},
        resources={"time": "10m"},  # so its grace is a minute, and Slurm's is five seconds
        notify={"command": ["sh", "-c", "cat >told.part; mv told.part told"]},
    )
    until(Path("listening").exists)
    ((job,),) = cluster.jobs(os.environ["FTSWEEP_HOME"], "JobID")
    cluster.run("scancel", job)
    until(Path("told").exists, 120)
    assert "s has ended: 1 cancelled." in Path("told").read_text()
    assert not list(Path(os.environ["FTSWEEP_HOME"]).glob("sweeps/s/attempts/*.exit*"))


def test_a_signal_that_the_program_does_not_handle_harms_nothing(lab, cluster):
    lab.backend["extra"] = {"signal": "B:USR1@45"}
    lab.submit(params={"hold": "go"}, resources={"time": "5m"})
    lab.started(1)
    ((job,),) = cluster.jobs(os.environ["FTSWEEP_HOME"], "JobID")
    cluster.run("scancel", "--batch", "--signal=USR1", job)
    (log,) = Path(os.environ["FTSWEEP_HOME"]).glob("sweeps/s/attempts/*.log")
    until(lambda: "nothing handles SIGUSR1" in log.read_text())
    lab.open_gate()
    lab.cli("wait", "s")


def hurry_the_later_tick(cluster, sweep):
    find = ("squeue", "-h", "-tPD", f"--name=tick-{sweep}.once", "-o%i %r")
    job = until(lambda: "BeginTime" in (row := cluster.run(*find)) and row.split()[0])
    cluster.run("scontrol", "update", f"job={job}", "StartTime=now")


@pytest.mark.parametrize("jobs_can_submit", [True, False])
def test_a_batch_of_failures_does_not_wait_for_another_job_to_end(lab, cluster, jobs_can_submit):
    name, told = f"batch{os.getpid()}", Path("told")
    lab.backend["jobs_can_submit"] = jobs_can_submit
    lab.submit(
        name=name,
        zip={"n": [0, 1, 2], "exit": [3, 4, 0], "hold": ["", "go", "last"]},
        notify={"command": ["sh", "-c", "cat >>told"]},
    )
    lab.started(3)
    until(told.exists)
    lab.open_gate()
    if jobs_can_submit:
        hurry_the_later_tick(cluster, name)
    until(lambda: told.read_text().count("\n") == 2)
    notices = map(json.loads, told.read_text().splitlines())
    assert [(notice["event"], len(notice["failed"])) for notice in notices] == [("failure", 1)] * 2
    lab.open_gate("last")


def test_a_retry_goes_out_though_the_last_job_is_slow_to_leave(lab, cluster):
    """While `slow` exists, squeue is made to answer as it does during a long epilog."""
    name, slow, squeue = f"slow{os.getpid()}", Path("slow").resolve(), Path("bin/squeue").resolve()
    squeue.parent.mkdir()
    edit = f"if [ -e {slow} ]; then sed s/RUNNING/COMPLETING/; else cat; fi"
    squeue.write_text(f'#!/bin/sh\n{shutil.which("squeue")} "$@" | {edit}\n')
    squeue.chmod(0o755)
    slow.touch()
    path = {"PATH": f"{squeue.parent}:{os.environ['PATH']}"}
    lab.submit(name=name, params={"exit": 3}, policy={"retry": {"times": 1}}, env=path)
    until(lambda: cluster.jobs(os.environ["FTSWEEP_HOME"], "State") == [["FAILED"]])
    slow.unlink()
    hurry_the_later_tick(cluster, name)
    lab.ended(2)


def test_too_long_a_time_is_split_on_request(lab):
    lab.backend["partition"] = "debug"  # which allows 30 minutes
    halve = {"cause": "gpu_oom", "set": {"batch": "${{ batch // 2 }}"}}
    preset = {
        "params": {"output_dir": "${{ trial.dir }}", "batch": 8},
        "resources": {"time": "70m"},
        "policy": {"retry": halve},
    }
    assert "with --split, 1h10m can run as up to 4 jobs of 30m" in lab.submit(ok=1, **preset).stderr
    said = lab.submit("--split", **preset).stderr
    assert "After timeout: up to 3 more attempts." in said
    assert "With nobody logged in, these go on from the jobs themselves: retries." in said
    lab.ended(2)  # the preset's own rule still works


def test_a_split_uses_the_presets_own_retries_and_warning(lab):
    lab.backend["partition"] = "debug"
    said = lab.submit(
        ok=1,
        run={"auto_resume": True, "warning": {"signal": "USR1"}},
        resources={"time": "70m"},
        policy={"retry": {"cause": ["timeout", "stalled"], "times": 10}},
    ).stderr
    assert "up to 11 jobs of 30m, each resuming from the last one's checkpoint.\n" in said
    assert ftsweep.preview("s.yaml").split() == ["resources.time=30m"]


async def test_the_app_splits_too_long_a_time_with_one_key(lab, cluster, ws):
    lab.backend["partition"] = "debug"
    path = lab.preset(params={"output_dir": "${{ trial.dir }}"}, resources={"time": "70m"})
    preset = parse_preset(path.read_text(), path.name)
    async with running(ws, lambda: ComposeScreen(preset)) as user:
        await user.sees("1 trial on slurm")
        await user.press("ctrl+g")
        await user.sees("Split each trial into jobs that fit?")
        await user.press("y")
        await user.sees("[30m ")
        await user.press("ctrl+g")
        await user.sees("After timeout: up to 3 more attempts.")
        await user.press("y")
        await user.until(lambda: cluster.jobs(ws.home, "TimeLimit") == [["30:00"]])
