"""The Python API."""

import os

import pytest

import ftsweep


def test_the_whole_loop(lab, capsys):
    preset = lab.preset(grid={"loss": [3, 1]}, params={"out": "${{ trial.dir }}"})
    plan = ftsweep.preview(preset, name="api", set={"text": "a,b"})
    assert "--text a,b" in plan.trials[0].command and plan.warnings == []
    sweep = plan.submit()
    first, second = sweep.wait(output=True)
    assert '[loss1] {"step": 1, "loss": 2.0}' in capsys.readouterr().out
    assert (first.id, first.exit_code, first.metrics["loss"]) == (plan.trials[0].id, 0, 4)
    assert os.path.isdir(second.checkpoints[0])
    assert sweep.log(second) == '{"step": 1, "loss": 2.0}\n'
    assert [row["name"] for row in ftsweep.open_sweep("api").results()] == ["loss1", "loss3"]


def test_cancel_timeout_and_one_resubmit_for_the_attempt_that_was_seen(lab):
    sweep = ftsweep.submit(lab.preset(params={"hold": "go"}))
    with pytest.raises(TimeoutError):
        sweep.wait(timeout=0.1)
    sweep.cancel()
    (seen,) = sweep.wait()
    assert seen.state == "cancelled"
    lab.open_gate()
    sweep.resubmit(seen)
    sweep.resubmit(seen)
    assert [(trial.state, trial.attempt) for trial in sweep.wait()] == [("succeeded", 2)]


def test_a_dictionary_is_checked_like_a_file():
    with pytest.raises(ftsweep.InputError, match="grid"):
        ftsweep.preview({"name": "x", "run": {"command": "true"}, "gird": {}})
