"""The fault harness's long run: 1,000 kills on each backend.

`python -m benchmarks.faults BACKEND SEED KILLS` repeats one storm and prints what it broke.
"""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figure import Figure
from tests.support.faults import Tally, storm

KILLS = 1000
SEED = 1


def _storm(backend: str, seed: int, kills: int) -> Tally:
    with tempfile.TemporaryDirectory(prefix="ftsweep-faults-") as root:
        return storm(Path(root), backend, seed, kills)


def run() -> Iterator[Figure]:
    with_slurm = os.geteuid() == 0 and shutil.which("sbatch")
    if not with_slurm:
        print("faults: Slurm is left out; it needs root and Slurm's packages.", file=sys.stderr)
    for backend in ("local", "slurm") if with_slurm else ("local",):
        tally = _storm(backend, SEED, KILLS)
        print(f"faults on {backend}: {tally}", file=sys.stderr)
        broken = sum(map(len, tally.broken.values()))
        yield Figure(
            f"Promises broken on {backend}, over {tally.trials:,} trials and "
            f"{tally.starts:,} starts",
            broken,
            "times",
            tally.kills.total(),
            "processes killed",
            "none",
            met=broken == 0,
        )


if __name__ == "__main__":
    print(_storm(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])))
