"""The fault harness's long run: 2,000 kills on each backend, on a network file system.

`python -m benchmarks.faults BACKEND SEED KILLS` repeats one storm and prints what it broke.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator

from benchmarks.figure import Figure
from tests.support.faults.places import NetworkHome
from tests.support.faults.storm import storm
from tests.support.faults.tally import Tally
from tests.support.faults.world import World
from tests.support.ordinary_user import ReadableInstallation, readable_folder

KILLS = 2000
SEED = 3


def _storm(backend: str, seed: int, kills: int) -> Tally:
    with readable_folder() as folder, contextlib.ExitStack() as stack:
        place = NetworkHome(ReadableInstallation(folder), stack)
        world = World(place, backend, clusters=2 if backend == "slurm" else 0, stack=stack)
        return storm(world, seed, kills, lambda tally: print(backend, tally, file=sys.stderr))


def run() -> Iterator[Figure]:
    if os.geteuid() != 0:
        print("faults: left out; its file system and clusters need root.", file=sys.stderr)
        return
    for backend in ("local", "slurm"):
        tally = _storm(backend, SEED, KILLS)
        broken = sum(map(len, tally.broken.values()))
        yield Figure(
            f"Promises broken on {backend}, over {tally.work['trials']:,} trials",
            broken,
            "times",
            tally.kills.total() + tally.outages.total(),
            "faults",
            "none",
            met=broken == 0,
        )


if __name__ == "__main__":
    sys.exit(bool(_storm(sys.argv[1], int(sys.argv[2]), int(sys.argv[3])).broken))
