"""What successive halving saves on real fine-tunes, and whether it keeps the best trial.

Each seed runs one sweep twice through `ftsweep submit --wait`, with and without the policy. The
seed sets the training and the order of the trials, on which asynchronous halving depends.
"""

from __future__ import annotations

import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from benchmarks.figure import Figure

RATES = (3e-5, 1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
RANKS = (4, 16)
SEEDS = (0, 1, 2)
STEPS = 32
FIRST_RUNG = 4

Trials = list[dict[str, Any]]


def preset(settings: Sequence[tuple[float, int]], seed: int, steps: int) -> dict[str, Any]:
    rates, ranks = zip(*random.Random(seed).sample(list(settings), len(settings)), strict=True)
    return {
        "extends": "demo",
        "params": {
            "model": "distilbert/distilgpt2",
            "seed": seed,
            "max_steps": steps,
            "per_device_train_batch_size": 2,
            "eval_rows": 8,
            "eval_steps": FIRST_RUNG,
            "save_strategy": "no",
        },
        "zip": [{"learning_rate": rates, "lora_r": ranks}],
    }


def sweep(folder: Path, name: str, content: dict[str, Any]) -> Trials:
    """Run a preset to its end, and return its trials, best first."""
    Path(folder, f"{name}.yaml").write_text(json.dumps({**content, "name": name}))
    private = {"FTSWEEP_HOME": str(folder / "state"), "FTSWEEP_CONFIG": str(folder / "none.toml")}

    def ftsweep(*arguments: str) -> str:
        done = subprocess.run(
            [str(Path(sys.executable).with_name("ftsweep")), *arguments],
            cwd=folder,
            env=os.environ | private,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"ftsweep {' '.join(arguments)}: {done.stdout}{done.stderr}")
        return done.stdout

    ftsweep("submit", f"{name}.yaml", "--yes", "--wait")
    trials: Trials = json.loads(ftsweep("results", name, "--format", "json"))["trials"]
    return trials


def seconds(trials: Trials, start: str, end: str) -> float:
    moments = (trial["timeline"] for trial in trials)
    spans = (datetime.fromisoformat(at[end]) - datetime.fromisoformat(at[start]) for at in moments)
    return sum(span.total_seconds() for span in spans)


def best(trials: Trials) -> dict[str, Any]:
    return next(trial for trial in trials if trial["state"] == "succeeded")


def compare(
    settings: Sequence[tuple[float, int]], seeds: Sequence[int], steps: int
) -> Iterator[Figure]:
    from huggingface_hub import snapshot_download

    snapshot_download("distilbert/distilgpt2", allow_patterns=["*.json", "*.txt", "*.safetensors"])
    policy = {"policy": {"stop": {"asha": {"min_steps": FIRST_RUNG, "eta": 3}}}}
    whole: Trials = []
    halved: Trials = []
    kept = 0
    with tempfile.TemporaryDirectory() as folder:
        for seed in seeds:
            content = preset(settings, seed, steps)
            plain = sweep(Path(folder), f"whole-{seed}", content)
            stopping = sweep(Path(folder), f"halved-{seed}", content | policy)
            whole += plain
            halved += stopping
            kept += any(t["id"] == best(plain)["id"] and t["state"] != "stopped" for t in stopping)
            yield Figure(
                f"Early stopping, seed {seed}: best finished trial",
                best(stopping)["metrics"]["eval_loss"],
                "eval loss",
                best(plain)["metrics"]["eval_loss"],
                "no stopping",
            )
    size = f"{len(settings)} trials x {len(seeds)} seeds"
    spent, full = (seconds(trials, "first_loss", "last_log") for trials in (halved, whole))
    name = f"Early stopping, {size}: training time"
    yield Figure(name, spent, "s", full, "no stopping", "half", spent <= full / 2)
    spent, full = (seconds(trials, "started", "finished") for trials in (halved, whole))
    yield Figure("Early stopping: job time, start-up included", spent, "s", full, "no stopping")
    stopped = sum(trial["state"] == "stopped" for trial in halved)
    yield Figure("Early stopping: stopped", stopped, "trials", len(halved), "all")
    name = "Early stopping: the best trial was kept"
    yield Figure(name, kept, "seeds", len(seeds), "all")


def run() -> Iterator[Figure]:
    yield from compare([(rate, rank) for rate in RATES for rank in RANKS], SEEDS, STEPS)
