"""Evaluations on a real Slurm, and on the stand-in for Beaker."""

import pytest

import ftsweep
from ftsweep.errors import InputError
from tests.support.cluster import cluster  # noqa: F401
from tests.support.waiting import until

# What lm-eval prints last, which is all that can be read of a job on Beaker.
TABLE = """
|  Tasks   |Version|   Filter   |n-shot|  Metric   |   |Value |   |Stderr|
|----------|------:|------------|-----:|-----------|---|-----:|---|-----:|
| - orders |      1|none        |     0|acc        |↑  |0.7500|±  |0.1118|
|          |       |strict-match|     0|odd        |↓  |3.0000|±  |   N/A|
"""


@pytest.mark.slurm
def test_on_slurm_they_start_with_nobody_logged_in(toys, cluster):  # noqa: F811
    evaluate = {
        "each": toys.evaluation(resources={"gpus": 1, "time": "2m"}),
        "top": toys.evaluation(top=1, checkpoint="last"),
    }
    preset = toys.preset((1e-2, 1e-5), backend="slurm", resources={"time": "5m"}, evaluate=evaluate)
    sweep = ftsweep.submit(preset | {"metric": "each/accuracy"})
    until(lambda: len(toys.starts()) == 3, timeout=240)  # only the jobs themselves tick
    best, _ = sweep.wait()
    assert toys.evaluated() == [
        "lr0.01/checkpoint-20",
        "lr0.01/checkpoint-40",
        "lr1e-05/checkpoint-40",
    ]
    assert (best.metrics["each/accuracy"], best.metrics["top/accuracy"]) == (0.02, 0.04)
    assert sum(bool(start["env"].get("CUDA_VISIBLE_DEVICES")) for start in toys.starts()) == 2
    assert "TimeLimit=00:02:00" in cluster.run(
        "scontrol", "show", "job", best.evaluations[0]["job_id"]
    )


def test_on_beaker_the_trials_result_is_mounted(toys, beaker_service):
    (beaker_service.image / "table.txt").write_text(TABLE)
    evaluate = {
        "best": toys.evaluation(resources={"gpus": 1}),
        "last": toys.evaluation(checkpoint="last"),
        "lm": {"command": "cat table.txt"},
    }
    preset = toys.preset(backend="beaker-test", resources={"gpus": 8}, evaluate=evaluate)
    sweep = ftsweep.submit(preset | {"metric": "best/accuracy"})
    (trial,) = sweep.wait()
    assert (trial.metrics["best/accuracy"], trial.metrics["last/accuracy"]) == (0.02, 0.04)
    assert trial.evaluations[2]["metrics"] == {"orders/acc": 0.75, "orders/odd,strict-match": 3}
    assert sweep.log(f"{trial.name}/best").splitlines()[0].endswith("/checkpoint-20")
    trained, *evaluated = beaker_service.experiments.values()
    result = trained["public"]["jobs"][0]["result"]
    tasks = [experiment["spec"]["tasks"][0] for experiment in evaluated]
    assert [task["datasets"] for task in tasks] == [[{"mountPath": "/trial", "source": result}]] * 3
    assert sorted(task["resources"]["gpuCount"] for task in tasks) == [1, 8, 8]
    with pytest.raises(InputError, match="cannot be listed from here"):
        ftsweep.preview(preset, set=["evaluate.last.checkpoint=all"])


def test_on_beaker_a_failed_look_up_creates_nothing_and_is_tried_again(toys, beaker_service):
    (trial,) = ftsweep.submit(toys.preset(backend="beaker-test")).wait()
    beaker_service.fail(f"experiment get {trial.job_id}", 500)
    sweep = ftsweep.submit(toys.preset(backend="beaker-test", evaluate={"e": toys.evaluation()}))
    (trial,) = sweep.wait()
    assert [(e["state"], e["attempt"]) for e in trial.evaluations] == [("succeeded", 1)]
    assert beaker_service.created == 2
