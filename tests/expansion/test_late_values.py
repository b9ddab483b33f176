"""Values that are known only when a job starts reach its patched config, however it is started."""

import json
import os
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml

from ftsweep.expansion.shell_script import script_parts
from ftsweep.runner import command
from tests.support.language import one

READERS = {"json": json.loads, "toml": tomllib.loads, "yaml": yaml.safe_load}
PARAMS = {
    "rank": "${{ attempt.node_rank }}",
    "try": "${{ attempt.number }}",
    "log": "${{ attempt.host }}-${{ attempt.node_rank }}.log",
    "ranks": ["${{ attempt.node_rank }}"],
}
FIRST_NODE = {"rank": 0, "try": 1, "log": "localhost-0.log", "ranks": [0]}


@pytest.fixture(params=READERS)
def suffix(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    (tmp_path / f"base.{request.param}").write_text("")
    return request.param


def trial_of(suffix):
    run = {"command": "cat ${{ trial.config }}", "config": f"base.{suffix}"}
    return one({"run": run, "params": PARAMS, "output": "it's here"})


def printed(argv, suffix):
    return READERS[suffix](subprocess.run(argv, capture_output=True, text=True, check=True).stdout)


def spec_of(trial, nodes):
    same = ("workdir", "dir", "checkpoints", "config", "config_path", "env", "unset", "setup")
    spec = {name: getattr(trial, name) for name in same}
    rest = {"fresh": False, "attempt": 1, "resume": None, "records": "records", "nodes": nodes}
    return {**spec, **rest, "argv": list(trial.argv)}


def test_the_runner_binds_them(suffix):
    assert printed(command.prepare(spec_of(trial_of(suffix), 1), 0), suffix) == FIRST_NODE


def test_a_shell_script_binds_them(suffix):
    assert printed(["bash", "-c", "".join(script_parts([trial_of(suffix)]))], suffix) == FIRST_NODE


def test_each_node_reads_its_own_rank(suffix):
    os.environ["SLURM_JOB_ID"] = "1"
    command.prepare(spec_of(trial_of(suffix), 3), 0)
    shared = dict(os.environ)
    for rank in range(3):
        os.environ.update(shared, SLURM_NODEID=str(rank))
        assert printed(command.node_command(), suffix)["rank"] == rank


def test_a_checkpoint_with_odd_characters_arrives_whole(suffix):
    run = {"command": "cat ${{ trial.config }}", "config": f"base.{suffix}"}
    trial = one(
        {"run": run, "params": {"from": "${{ attempt.checkpoint }}"}, "output": 'a: "b" #1'}
    )
    checkpoint = Path(trial.dir, "checkpoint-5")
    checkpoint.mkdir(parents=True)
    (checkpoint / "trainer_state.json").write_text("{}")
    argv = command.prepare({**spec_of(trial, 1), "attempt": 2}, 0)
    assert printed(argv, suffix) == {"from": str(checkpoint)}
