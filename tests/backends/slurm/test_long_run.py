"""Real trainers through several allocations of a real Slurm, with no ftsweep command running."""

import json
import sys
from pathlib import Path

import pytest

from ftsweep.service.sweeps import open_sweep
from tests.support import webhook as server
from tests.support.waiting import until
from tests.support.webhook import webhook  # noqa: F401

pytestmark = [pytest.mark.slurm, pytest.mark.torch]

SCRIPT = Path(server.__file__).with_name("paced_training.py")
PRESET = {
    "backend": "slurm",
    "run": {
        "command": [sys.executable, str(SCRIPT)],
        "resume": {"resume_from_checkpoint": "${{ attempt.checkpoint }}"},
        "warning": {"before": "590s"},
    },
    "resources": {"time": "10m"},
    "env": {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"},
    "params": {
        "output_dir": "${{ trial.dir }}",
        "enable_jit_checkpoint": True,
        "use_cpu": True,
        "report_to": "none",
        "learning_rate": 0.01,
        "max_steps": 30,
        "logging_steps": 1,
        "save_total_limit": 1,
    },
    "variants": {"course": {"broken": {"pauses": [10, 20]}}},
    "policy": {"retry": {"cause": "timeout", "times": 5}},
    "notify": {"webhook_env": server.VARIABLE},
}


def test_a_run_carries_on_by_itself_and_ends_as_an_unbroken_one(cluster, cli, ws, webhook):  # noqa: F811
    Path("s.yaml").write_text(json.dumps(PRESET))
    cli("submit", "s.yaml", "--yes")
    until(lambda: webhook.notices, 600)
    until(lambda: not cluster.jobs(ws.home, "State", states="PD,R,CG"))

    session = open_sweep(ws, "s")
    (broken,) = session.status().rows
    assert [(a.state, a.cause, a.exit_code) for a in broken.attempts] == [
        ("failed", "timeout", 0),
        ("failed", "timeout", 0),
        ("succeeded", None, 0),  # it was warned too, but reached its last step
    ]
    assert len({attempt.job_id for attempt in broken.attempts}) == 3
    curve = session.curves(broken)["loss"]
    history = json.loads(Path("unbroken/trainer_state.json").read_text())["log_history"]
    reference = [entry["loss"] for entry in history if "loss" in entry]
    assert [step for step, _ in curve] == list(range(1, 31))
    assert [loss for _, loss in curve] == pytest.approx(reference, rel=1e-3)
    assert curve[-1][1] < curve[0][1]
    assert broken.usage.peak_memory_gb > 0.1  # torch alone takes more
    (notice,) = webhook.notices
    assert (notice["event"], notice["counts"]) == ("done", {"succeeded": 1})


LIGHTNING = """\
import os, time
from lightning.pytorch.cli import LightningCLI
from lightning.pytorch.demos.boring_classes import BoringDataModule, BoringModel

class Model(BoringModel):
    def __init__(self, learning_rate: float = 0.1):
        super().__init__()

    def on_train_batch_start(self, *_):
        with open("steps", "a") as file:
            print(self.global_step, file=file)

    def on_train_batch_end(self, *_):
        if self.global_step == 3 and "SLURM_RESTART_COUNT" not in os.environ:
            open("paused", "w").close()
            while not self.trainer.received_sigterm:
                time.sleep(0.05)

LightningCLI(Model, BoringDataModule, trainer_defaults={"max_steps": 6})
"""


def test_lightnings_own_requeue_stays_one_attempt_and_resumes(cluster, cli, ws):
    Path("train.py").write_text(LIGHTNING)
    preset = {
        "extends": "lightning",
        "backend": {"kind": "slurm", "extra": {"signal": "USR1@90"}},
        "resources": {"gpu": "h100", "gpus": 1},
        "params": {"trainer.accelerator": "cpu"},
        "grid": {"model.learning_rate": [0.1]},
        "policy": {"retry": {"cause": "timeout", "times": 3}},  # which must not join in
    }
    Path("s.yaml").write_text(json.dumps(preset))
    cli("submit", "s.yaml", "--yes")
    until(Path("paused").exists, 300)
    ((job,),) = cluster.jobs(ws.home, "JobID")
    cluster.run("scancel", "--batch", "--signal=USR1", job)  # as Slurm does near the limit
    until(lambda: cluster.jobs(ws.home, "JobID", states="PD"))
    cluster.hurry(job)
    cli("wait", "s")

    (row,) = open_sweep(ws, "s").status().rows
    assert [(attempt.state, attempt.job_id) for attempt in row.attempts] == [("succeeded", job)]
    assert Path("steps").read_text().split() == list("012345")
