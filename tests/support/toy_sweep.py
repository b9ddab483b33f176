"""A fixture for real local sweeps of the toy trainer."""

import json
import sys
from pathlib import Path

import pytest

TRAINER = Path(__file__).with_name("toy_trainer.py")


@pytest.fixture
def sweep_of(cli, ws):
    """Submit a preset named `toy`, and wait for it unless told not to."""
    from ftsweep.engine.open_sweep import open_sweep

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
