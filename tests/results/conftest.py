"""Real local sweeps of the toy trainer, and rows made in memory."""

import json
import sys
from pathlib import Path

import pytest

from ftsweep.engine.open_sweep import open_sweep
from ftsweep.metrics.summary import MetricSummary
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.sweep.attempt import Attempt
from ftsweep.sweep.recipe import Metric, Policy
from ftsweep.sweep.trial import Trial

TRAINER = Path(__file__).parents[1] / "support" / "toy_trainer.py"


@pytest.fixture
def sweep_of(cli, ws):
    """Submit a preset named `toy`, and wait for it unless told not to."""

    def submit(wait=True, params=(), **preset):
        preset = {
            "run": {"command": [sys.executable, "-S", str(TRAINER)]},
            "backend": {"kind": "local", "max_parallel": 4},
            "params": {"output_dir": "${{ trial.dir }}", **dict(params)},
        } | preset
        Path("toy.yaml").write_text(json.dumps(preset))
        done = cli("submit", "toy.yaml", "--yes", *["--wait"] * wait, ok=None)
        assert "Submitted" in done.stdout + done.stderr, done.stderr
        return open_sweep(ws, "toy")

    return submit


@pytest.fixture
def row():
    def make(name, loss=None, state="succeeded", params=(), summary=None, cause=None, **trial):
        params = dict(params)
        trial.setdefault("varying", {key: str(value) for key, value in params.items()})
        return TrialStatus(
            trial=Trial(
                id=name,
                name=name,
                dir=f"/{name}",
                workdir="/",
                kind="local",
                params=params,
                **trial,
            ),
            attempts=(Attempt(trial_id=name, number=1, state=state, cause=cause),),
            summary=summary or MetricSummary(metrics={} if loss is None else {"eval_loss": loss}),
        )

    return make


@pytest.fixture
def status():
    def make(*rows, **metric):
        about = {"name": "made", "created": 0, "workdir": "/", "backend": "local"}
        return SweepStatus(**about, metric=Metric(**metric), policy=Policy(), rows=rows)

    return make
