"""The local queue: devices, cores, environments, and life without a terminal."""

import json
import os
import signal
import sys
from pathlib import Path

import pexpect
import pytest

from tests.support.lab import is_gone
from tests.support.waiting import until


def test_six_jobs_run_two_at_a_time_after_the_terminal_closes(lab, cli):
    lab.backend["max_parallel"] = 2
    preset = lab.preset(grid={"n": list(range(6))}, params={"hold": "go"})
    terminal = pexpect.spawn("ftsweep", ["submit", str(preset), "--wait"], timeout=90)
    terminal.expect("Submit 6 trials")
    terminal.sendline("y")
    lab.started(2)
    os.killpg(terminal.pid, signal.SIGHUP)
    terminal.close()
    lab.open_gate()
    lab.ended(6)
    until(lambda: not lab.processes("keeper") and not lab.processes("runner"))
    assert lab.most_at_once() == 2
    assert lab.states() == ["succeeded"] * 6
    assert '"loss": 2.0' in cli("logs", "s", "n5").stdout


def test_two_sweeps_share_the_listed_devices(lab, cli):
    lab.backend["devices"] = [4, 5]
    for name, numbers in (("a", [0, 1, 2]), ("b", [3, 4])):
        lab.submit(name=name, grid={"n": numbers}, params={"hold": "go"}, resources={"gpus": 1})
    assert {e["env"]["CUDA_VISIBLE_DEVICES"] for e in lab.started(2)} == {"4", "5"}
    assert sorted(lab.states("a") + lab.states("b")) == ["queued"] * 3 + ["running"] * 2
    lab.open_gate()
    lab.ended(5)
    holders = {}
    for event in lab.events():
        if event["event"] == "start":
            device = event["env"]["CUDA_VISIBLE_DEVICES"]
            assert device not in holders.values()
            holders[event["n"]] = device
        else:
            del holders[event["n"]]
    assert len({event["env"]["MASTER_PORT"] for event in lab.events("start")[:2]}) == 2


@pytest.mark.parametrize(
    ("resources", "status", "words"),
    [
        ({"gpus": 3}, 1, "resources.gpus: a job needs 3 GPU(s), and only 2 (4, 5)"),
        ({"cpus": 9}, 1, "resources.cpus: a job needs 9 cores"),
        ({"nodes": 2}, 2, "resources.nodes"),
    ],
)
def test_what_can_never_fit_is_refused_before_submission(lab, cli, resources, status, words):
    lab.backend["devices"] = [4, 5]
    assert words in lab.submit(resources=resources, ok=status).stderr
    assert json.loads(cli("ls", "--json").stdout) == {"sweeps": []}


def test_all_gpus_are_the_visible_ones_of_the_submitting_shell(lab):
    lab.submit("--wait", resources={"gpus": "all"}, env={"CUDA_VISIBLE_DEVICES": "2,7"})
    assert lab.events()[0]["env"]["CUDA_VISIBLE_DEVICES"] == "2,7"


def test_cpu_jobs_do_not_oversubscribe_the_cores(lab):
    lab.backend["cores"] = 5
    lab.submit(grid={"n": [0, 1, 2]}, params={"hold": "go"}, resources={"cpus": 2})
    env = lab.started(2)[0]["env"]
    assert (env["OMP_NUM_THREADS"], env["CUDA_VISIBLE_DEVICES"]) == ("2", "")
    assert lab.states() == ["running", "running", "queued"]


def test_each_job_gets_the_environment_of_the_shell_that_approved_it(lab, configure):
    configure("[profiles.studio]\nkind = 'tune'\ntoken_env = 'MINE'")
    lab.backend["max_parallel"] = 1
    odd = os.fsdecode(b"caf\xe9 100%41")
    lab.submit(grid={"n": [0]}, params={"hold": "go"}, env={"WHO": "first"})
    lab.submit(grid={"n": [0, 1]}, params={"hold": "go"}, env={"WHO": odd})
    lab.submit(
        grid={"n": [2]}, params={"hold": "go"}, env={"HF_TOKEN": "hf_hush", "MINE": "hf_hush"}
    )
    lab.open_gate()
    starts = {event["n"]: event for event in lab.started(3)}
    seen = [(starts[n]["env"].get("WHO"), starts[n]["env"].get("HF_TOKEN")) for n in "012"]
    assert seen == [("first", None), (odd, None), (None, "hf_hush")]
    assert starts["1"]["cwd"] == str(lab.folder)
    assert starts["1"]["env"]["PYTHONUNBUFFERED"] == "1"
    home = Path(os.environ["FTSWEEP_HOME"])
    assert not [p for p in home.rglob("[!.]*") if p.is_file() and b"hf_hush" in p.read_bytes()]
    assert home.stat().st_mode & 0o077 == 0


def test_a_job_that_would_lack_a_secret_waits_and_says_why(lab, cli):
    lab.backend["max_parallel"] = 1
    lab.submit(grid={"n": [0, 1]}, params={"hold": "go"}, env={"HF_TOKEN": "one"})
    lab.started(1)
    (dispatcher,) = lab.processes("keeper")
    dispatcher.kill()
    lab.open_gate()
    assert "needs HF_TOKEN" in cli("wait", "s", ok=3).stderr
    assert lab.states() == ["succeeded", "waiting"]
    cli("wait", "s", env={**os.environ, "HF_TOKEN": "two"})
    assert lab.events("start")[1]["env"]["HF_TOKEN"] == "two"


def test_cancel_ends_a_stubborn_tree_and_frees_its_device(lab, cli):
    lab.backend["devices"] = [0, 1]
    lab.submit(
        grid={"n": [0, 1, 2]},
        params={"hold": "go", "stubborn": True},
        run={"switches": ["stubborn"]},
        resources={"gpus": 1},
    )
    victim = next(event for event in lab.started(2) if event["n"] == "0")
    cli("cancel", "s", "n0", "--yes")
    until(lambda: all(map(is_gone, victim["pids"])))
    successor = lab.started(3)[2]
    assert successor["env"]["CUDA_VISIBLE_DEVICES"] == victim["env"]["CUDA_VISIBLE_DEVICES"]
    assert lab.states() == ["cancelled", "running", "running"]
    lab.open_gate()
    cli("wait", "s", ok=1)
    assert all(is_gone(pid) for event in lab.events("start") for pid in event["pids"])


def test_a_killed_runner_leaves_nothing_on_its_device(lab, cli):
    lab.backend["devices"] = [0]
    lab.submit(grid={"n": [0, 1]}, params={"hold": "go"}, resources={"gpus": 1})
    (first,) = lab.started(1)
    next(
        p for p in lab.processes("runner") if first["pids"][0] in [c.pid for c in p.children()]
    ).kill()
    lab.started(2)
    assert is_gone(first["pids"][0])
    lab.open_gate()
    cli("wait", "s", ok=1)
    assert lab.states() == ["lost", "succeeded"]


def test_each_failure_has_its_own_reason(lab):
    variants = {"exits": {"exit": 1}, "oom": {"batch": 8}, "killed": {"exit": -9}}
    variants["slow"] = {"hold": "never", "resources.time": "00:00:01"}
    variants["absent"] = {"run.command": "./no-such-program"}
    lab.submit("--wait", variants={"how": variants}, ok=1)
    assert [(t["state"], t["cause"], t["exit_code"], t["note"][:23]) for t in lab.trials()] == [
        ("failed", "error", 1, "exit status 1"),
        ("failed", "gpu_oom", 1, "exit status 1"),
        ("failed", "error", -9, "killed by SIGKILL"),
        ("failed", "timeout", -15, "reached its time limit"),
        ("failed", "error", 127, "The job could not start"),
    ]


def test_late_values_reach_the_command_the_config_and_the_set_up_lines(lab):
    (lab.folder / "base.json").write_text('{"port": 0, "from": ""}')
    lab.submit(
        "--wait",
        run={
            "command": [
                sys.executable,
                "job.py",
                "--marks=.",
                "${{ attempt.port }}",
                "${{ trial.config }}",
            ],
            "config": "base.json",
            "setup": "export TRY=${{ attempt.number }}",
        },
        params={"port": "${{ attempt.port }}", "from": "try ${{ attempt.number }}"},
    )
    (start,) = lab.events("start")
    config = Path(start["rest"][1])
    assert json.loads(config.read_text()) == {
        "port": int(start["rest"][0]),
        "from": "try 1",
        "marks": str(lab.folder),
    }
    assert start["env"]["TRY"] == "1"


def test_a_login_node_is_asked_about(lab, tmp_path):
    sbatch = tmp_path / "sbatch"
    sbatch.touch(0o755)
    env = {"SLURM_CONF": "/etc/any.conf", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    assert "Slurm login node" in lab.submit(env=env).stderr


ALL_REDUCE = """
import torch, torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print(f"sum={total.item()} of {dist.get_world_size()}")
dist.destroy_process_group()
"""


@pytest.mark.torch
def test_torch_launchers_run_two_processes_each_at_once(lab, cli):
    (lab.folder / "reduce.py").write_text(ALL_REDUCE)
    lab.submit(
        "--wait",
        run={
            "command": "reduce.py",
            "launcher_args": "--nproc_per_node 2",
            "python": sys.executable,
        },
        grid={"run.launcher": ["torchrun", "torch-launch"]},
    )
    for trial in lab.trials():
        assert cli("logs", "s", trial["id"]).stdout.count("sum=3 of 2") == 2


def test_a_preset_that_chooses_its_own_devices_is_bad_input(cli):
    Path("s.yaml").write_text("run: {command: 'true'}\nenv: {CUDA_VISIBLE_DEVICES: '3'}")
    for command in (["preview"], ["submit", "--yes"]):
        assert "backend.devices" in cli(*command, "s.yaml", ok=2).stderr
