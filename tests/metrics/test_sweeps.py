"""Sweeps of real jobs that print nothing: their files rank them, stop them and steer a search."""

import sys
from pathlib import Path
from statistics import fmean

import ftsweep
from tests.support.waiting import until

SILENT = """
import os, sys, time
options = dict(zip(sys.argv[1::2], sys.argv[2::2]))
x, folder = float(options["--x"]), options["--out"]
if "--count" in options:
    print(f"loss: {x + 0.25}\\n" * 3)
else:
    with open(f"{folder}/metrics.csv", "w") as file:
        file.write(f"step,val_auroc\\n10,{x}\\n20,{x}\\n")
open(f"{folder}/wandb.txt", "w").write(os.environ["WANDB_DIR"])
while "--hold" in options and not os.path.exists("gate"):
    time.sleep(0.1)
"""


def preset(sweep_of, params=(), wait=True, **more):
    Path("silent.py").write_text(SILENT)
    run = {"command": [sys.executable, "-S", "silent.py"]}
    sweep_of(wait, {"out": "${{ trial.dir }}", **dict(params)}, run=run, **more)
    return ftsweep.open_sweep("toy")


def test_halving_keeps_the_highest_auroc_in_a_file(sweep_of, cli):
    policy = {"stop": {"asha": {"min_steps": 10, "eta": 3}}}
    sweep = preset(sweep_of, {"hold": 1}, False, grid={"x": [1, 3, 2]}, policy=policy)
    until(lambda: [trial.state for trial in sweep.trials()] == ["stopped", "running", "stopped"])
    Path("gate").touch()
    sweep.wait()
    assert "last val_auroc, from CSV; higher is better" in cli("results", "toy").stderr


def test_halving_says_that_it_leaves_counted_lines_alone(sweep_of, cli):
    policy = {"stop": {"asha": {"min_steps": 2, "eta": 2}}}
    params = {"hold": 1, "count": 1, "max_steps": 6}
    sweep = preset(sweep_of, params, False, grid={"x": [1, 2]}, policy=policy)
    until(lambda: [trial.step for trial in sweep.trials()] == [3, 3])
    shown = cli("status", "toy")
    assert "whose loss comes with no step" in shown.stdout + shown.stderr
    assert "~3" in shown.stdout and "50%" not in shown.stdout
    Path("gate").touch()
    assert [trial.state for trial in sweep.wait()] == ["succeeded"] * 2


def test_a_search_is_drawn_towards_the_highest_auroc_in_a_file(sweep_of):
    search = {"method": "tpe", "trials": 7, "startup": 5, "space": {"x": {"min": 0, "max": 1.0}}}
    sweep = preset(sweep_of, search=search, policy={"max_parallel": 1})
    drawn = [trial.params["x"] for trial in sweep.trials()]
    assert len(drawn) == 7 and min(drawn[5:]) > fmean(drawn[:5])


def test_wandb_writes_to_the_trials_folder_unless_told_otherwise(sweep_of, monkeypatch):
    monkeypatch.delenv("WANDB_DIR", raising=False)
    variants = {"own": {"no": {}, "yes": {"env.WANDB_DIR": "mine"}}}
    usual, chosen = preset(sweep_of, {"x": 1}, variants=variants).trials()
    assert Path(usual.dir, "wandb.txt").read_text() == usual.dir
    assert Path(chosen.dir, "wandb.txt").read_text() == "mine"
