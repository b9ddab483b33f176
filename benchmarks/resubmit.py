"""`resubmit --set` of 1,000 failed trials against 100, each as a whole command."""

from __future__ import annotations

import json
from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.sandbox import sandbox

CHANGES = {"one value for all": "batch_size=8", "a value for each": "lr=${{ lr / 2 }}"}


def _seconds(size: int, change: str) -> float:
    with sandbox() as box:
        preset = {
            "run": {"command": ["false"]},
            "params": {"batch_size": 16},
            "grid": {"lr": [n + 1 for n in range(size // 10)], "seed": list(range(10))},
        }
        (box.folder / "failing.yaml").write_text(json.dumps(preset))
        box.seconds("ftsweep", "submit", "failing.yaml", "--yes", "--wait", status=1)
        took = box.seconds("ftsweep", "resubmit", "failing", "--failed", "--set", change, "--yes")
        box.seconds("ftsweep", "wait", "failing", status=1)
        return took


def run() -> Iterator[Figure]:
    for title, change in CHANGES.items():
        small, large = _seconds(100, change), _seconds(1000, change)
        name = f"`resubmit --set`, 1,000 trials, {title}"
        yield Figure(name, large, "s", small, "100 trials", "at most 10 times", large <= 10 * small)
