"""Whole sweeps on a real Slurm, through the real command."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.mortal import Shell
from tests.support.waiting import until
from tests.support.witness import Witness

pytestmark = pytest.mark.slurm


@pytest.fixture(autouse=True)
def quick(configure, isolated):
    configure("[timing]\npoll = 1\ngrace = 2\nkill = 1")


def preset(shell=None, count=1, **sections):
    """Write s.yaml. A `shell` line has the trial's number in $I."""
    base = {
        "backend": "slurm",
        "trial_name": "t${{ i }}",
        "run": {"command": ["bash", "-c", shell], "flags": "none"},
        "env": {"I": "${{ i }}"},
        "grid": {"i": list(range(count))},
    }
    Path("s.yaml").write_text(json.dumps(base | sections))
    return "s.yaml"


@pytest.fixture
def trials(cli):
    return lambda sweep="s": json.loads(cli("status", sweep, "--json").stdout)["trials"]


@pytest.fixture
def witness(tmp_path):
    return Witness(tmp_path / "witness")


def each_ran_once(witness, count, sweep="s"):
    started = sorted(trial for trial, _ in witness.events("start") if trial.startswith(f"{sweep}-"))
    return started == sorted(f"{sweep}-{i}" for i in range(count))


TITAN = """\
import json, os, sys
if os.environ["RANK"] == "0":
    seen = os.environ["WORLD_SIZE"], os.environ["CUDA_VISIBLE_DEVICES"], sys.argv[1:]
    print("given", json.dumps(seen))
"""


@pytest.mark.torch
def test_the_torchtitan_preset_runs_its_paired_lists(cluster, cli, trials):
    Path("train.py").write_text(TITAN)
    planned = json.loads(cli("preview", "torchtitan-slurm", "--format", "json").stdout)
    cli("submit", "torchtitan-slurm", "--yes", "--wait")
    rows = cluster.jobs(
        os.environ["FTSWEEP_HOME"], "ArrayJobID", "Partition", "NumCPUs", "TimeLimit"
    )
    assert [row[1:] for row in rows] == [["h100", "72", "6:00:00"]] * 4
    assert len({row[0] for row in rows}) == 1
    for trial in planned["trials"]:
        log = cli("logs", planned["sweep"], trial["id"]).stdout
        ranks, devices, flags = json.loads(log.partition("given ")[2].splitlines()[0])
        assert (ranks, len(devices.split(","))) == ("6", 6)
        assert flags == trial["argv"][trial["argv"].index("train.py") + 1 :]


ALL_REDUCE = """\
import os, torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1])
dist.all_reduce(total)
print(f"{os.environ['SLURMD_NODENAME']} has {total.item()}")
dist.destroy_process_group()
"""


@pytest.mark.torch
def test_two_nodes_all_reduce(cluster, cli):
    Path("train.py").write_text(ALL_REDUCE)
    run = {"launcher": "torchrun", "command": "train.py", "flags": "none", "python": sys.executable}
    cli(
        "submit",
        preset(run=run, resources={"gpu": "h100", "gpus": 1, "nodes": 2}),
        "--yes",
        "--wait",
    )
    log = cli("logs", "s", "t0").stdout
    assert "node1 has 3" in log and "node2 has 3" in log


def test_a_refusal_submits_nothing(cluster, cli):
    done = cli("submit", preset("true", backend={"kind": "slurm", "partition": "x"}), "--yes", ok=1)
    assert "backend.partition" in done.stderr and "invalid partition specified: x" in done.stderr
    assert json.loads(cli("ls", "--json").stdout) == {"sweeps": []}


def test_without_slurm_nothing_trains(cli, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    assert "login node" in cli("submit", preset("touch ran"), "--yes", ok=1).stderr
    assert not Path("ran").exists()


def test_each_ending_has_its_own_state(cluster, cli, trials):
    shell = "[ $I -lt 2 ] && exit $I; echo up; exec sleep 600"
    cli("submit", preset(shell, 5), "--yes")
    until(lambda: [t["state"] for t in trials()[2:]] == ["running"] * 3)
    ids = [trial["job_id"] for trial in trials()]
    cluster.run("scontrol", "update", f"job={ids[2]}", "EndTime=now+1")  # Slurm looks every 30 s
    cluster.run("scancel", ids[3])
    cli("cancel", "s", "t4", "--yes")
    cli("wait", "s", "--timeout", 120, ok=1)
    assert [(t["state"], t["cause"]) for t in trials()] == [
        ("succeeded", None),
        ("failed", "error"),
        ("failed", "timeout"),
        ("cancelled", None),
        ("cancelled", None),
    ]
    assert [ids[2], "TIMEOUT"] in cluster.jobs(os.environ["FTSWEEP_HOME"], "JobArrayID", "State")


RESUMING = """\
echo "started with: $*"
[ -e finish ] && exit 0
mkdir -p "$OUT/checkpoint-5" && echo '{}' >"$OUT/checkpoint-5/trainer_state.json"
echo saved; exec sleep 600
"""


def test_a_requeue_and_a_resubmit_both_resume(cluster, cli, trials):
    Path("train.sh").write_text(RESUMING)
    run = {"command": "bash train.sh", "resume": {"resume": "${{ attempt.checkpoint }}"}}
    cli("submit", preset(run=run, env={"OUT": "${{ trial.dir }}"}), "--yes")

    def log(*flags):
        return cli("logs", "s", "t0", *flags, ok=None).stdout

    until(lambda: "saved" in log())
    [first] = trials()
    cluster.run("scontrol", "requeue", first["job_id"])
    until(lambda: trials()[0]["state"] == "queued")
    assert "requeued" in cli("status", "s").stdout
    cluster.hurry(first["job_id"])
    until(lambda: log().count("saved") == 2)
    resumed = f"--resume {first['dir']}/checkpoint-5"
    assert log().count(resumed) == 1 and trials()[0]["attempt"] == 1

    Path("finish").touch()
    cli("resubmit", "s", "t0", "--yes")
    cli("wait", "s", "--timeout", 120)
    assert resumed in log() and log("--attempt", 1).count("saved") == 2

    cli("resubmit", "s", "t0", "--fresh", "--yes")
    cli("wait", "s", "--timeout", 120)
    assert "--resume" not in log() and Path(f"{first['dir']}.attempt-2/checkpoint-5").is_dir()


def test_max_parallel_caps_all_arrays_together(cluster, cli):
    shell = "echo 1 >>load; sleep 1; echo -1 >>load"
    rules = [{"when": "i > 2", "set": {"resources.cpus": 2}}]
    cli("submit", preset(shell, 6, rules=rules, policy={"max_parallel": 3}), "--yes", "--wait")
    steps = list(map(int, Path("load").read_text().split()))
    assert len(steps) == 12 and 2 <= max(itertools.accumulate(steps)) <= 3


def test_a_thousand_jobs_are_cancelled_and_resubmitted_in_a_few_calls(cluster, cli, trials, calls):
    backend = {"kind": "slurm", "extra": {"begin": "now+1hour"}}
    cli("submit", preset("true", 1000, backend=backend), "--yes")
    calls()
    cli("cancel", "s", "--yes")
    cli("resubmit", "s", "--where", "state == 'cancelled'", "--yes")
    made = calls()
    assert made.count("sbatch") == 1 and len(made) < 12, made
    assert {(t["state"], t["attempt"]) for t in trials()} == {("queued", 2)}
    assert len(cluster.jobs(os.environ["FTSWEEP_HOME"], "JobID", states="PD")) == 1000


def test_small_arrays_and_a_submit_limit(private_cluster, cli, trials, witness):
    cluster = private_cluster("MaxArraySize=10", "AccountingStorageEnforce=limits", accounting=True)
    cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxSubmitJobsPerUser=12")
    cluster.run("sbatch", "--test-only", "--wrap=true")  # a user's limits are listed after a job
    until(lambda: "PU=12" in cluster.run("scontrol", "show", "assoc_mgr"))
    cluster.run("scontrol", "update", "partition=debug", "state=down")
    cli("submit", preset(count=25, run=witness.run_section(0)), "--yes")
    assert [t["state"] for t in trials()] == ["queued"] * 12 + ["waiting"] * 13
    cluster.run("scontrol", "update", "partition=debug", "state=up")
    cli("wait", "s", "--timeout", 200)
    assert each_ran_once(witness, 25)


def test_no_accounting_and_a_controller_that_goes_away(private_cluster, cli, trials, calls):
    cluster = private_cluster("MessageTimeout=2")
    cli("submit", preset("until [ -e go ]; do sleep 0.2; done; exit $I", 2), "--yes")
    until(lambda: [t["state"] for t in trials()] == ["running"] * 2)
    shown = cli("status", "s")
    assert (shown.stdout + shown.stderr).count("accounting is off") == 1

    cluster.stop()
    shown = cli("status", "s", "--json", ok=None)
    assert "Unable to contact" in shown.stderr
    assert [t["state"] for t in json.loads(shown.stdout)["trials"]] == ["running"] * 2
    cluster.up()
    Path("go").touch()
    cli("wait", "s", "--timeout", 120, ok=1)
    assert [(t["exit_code"], t["attempt"]) for t in trials()] == [(0, 1), (1, 1)]
    assert "sacct" not in calls()
    until(lambda: trials() and not calls())  # nothing is asked once every job has left


def test_an_sbatch_that_times_out_runs_each_trial_once(private_cluster, cli, witness, monkeypatch):
    cluster = private_cluster("MessageTimeout=2")
    # The controller freezes between the check and the real call.
    Path("bin").mkdir()
    pid = (cluster.folder / "run" / "slurmctld.pid").read_text().strip()
    Path("bin/sbatch").write_text(
        f'#!/bin/sh\nPATH=${{PATH#*:}}\n[ "$1" = --test-only ] && exec sbatch "$@"\n'
        f'kill -STOP {pid}; sbatch "$@"; status=$?; kill -CONT {pid}; exit $status\n'
    )
    Path("bin/sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path('bin').absolute()}:{os.environ['PATH']}")
    cli("submit", preset(count=3, run=witness.run_section(0)), "--yes", ok=None)
    cli("wait", "s", "--timeout", 120)
    assert each_ran_once(witness, 3)
    assert len(cluster.jobs(os.environ["FTSWEEP_HOME"], "JobID")) == 3


def test_the_submitter_is_killed_at_each_step(cluster, witness, tmp_path):
    file, shell = preset(count=2, run=witness.run_section(0)), Shell(os.environ, tmp_path)
    try:
        names = []
        for step in itertools.count(1):
            names.append(f"s{step}")
            if shell.run("submit", file, "--name", names[-1], "--yes", die_at=step).status == 0:
                break
        assert len(names) > 10
        for name in names:
            assert shell.run("submit", file, "--name", name, "--yes").status == 0
        for name in names:
            done = shell.run("wait", name, "--timeout", 120)
            assert done.status == 0 and each_ran_once(witness, 2, name), (name, done)
    finally:
        shell.close()


def test_a_sweep_can_be_submitted_from_inside_a_job(cluster, cli, trials):
    inner = preset(
        'echo "sees ${CUDA_VISIBLE_DEVICES:-no GPU}"; srun true', 2, resources={"mem": "1G"}
    )
    outer = ["sbatch", "--gres=gpu:1", "--mem-per-cpu=500M", "--array=7"]
    subprocess.run([*outer, "--wrap", f"ftsweep submit {inner} --yes; touch sent"], check=True)
    until(Path("sent").exists)
    cli("wait", "s", "--timeout", 120)
    assert "sees no GPU" in cli("logs", "s", "t1").stdout


def test_the_watcher_runs_the_policies_with_nobody_logged_in(cluster, cli):
    shell = "echo $I >>ran; [ $I = 0 ] || [ -e failed ] || { touch failed; exit 1; }"
    policy = {"canary": True, "retry": [{"cause": "error", "times": 1}]}
    cli(
        "submit",
        preset(shell, 2, backend={"kind": "slurm", "watcher": True}, policy=policy),
        "--yes",
    )

    def watchers():
        jobs = cluster.jobs(os.environ["FTSWEEP_HOME"], "Name", "State")
        return [state for name, state in jobs if name.startswith("watch-")]

    until(lambda: watchers() == ["COMPLETED"])
    assert Path("ran").read_text().split() == ["0", "1", "1"]
