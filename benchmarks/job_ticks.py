"""How many ticks it takes when many jobs of a real Slurm end together, and each needs a retry."""

from __future__ import annotations

import fcntl
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.sandbox import sandbox
from tests.support.cluster import temporary_cluster
from tests.support.waiting import until

JOBS = 100

# Each first attempt waits for one lock and then fails. The retries are sent, but never start.
PRESET = f"""\
backend: slurm
run: {{command: [sh, -c, "touch started/$I; flock -s gate false"], flags: none}}
resources: {{mem: 100M}}
env: {{I: "${{{{ i }}}}"}}
grid: {{i: {list(range(JOBS))}}}
policy: {{retry: {{times: 1}}}}
"""


def _count_ticks(command_file: Path, log: Path) -> None:
    """Have each tick add a line to the log first."""
    record = json.loads(command_file.read_text())
    record["argv"] = ["/bin/sh", "-c", 'echo >>"$0"; exec "$@"', str(log), *record["argv"]]
    command_file.write_text(json.dumps(record))


def run() -> Iterator[Figure]:
    if os.geteuid() != 0 or not shutil.which("sbatch"):
        print("job_ticks is left out; it needs root and Slurm's packages.", file=sys.stderr)
        return
    with temporary_cluster() as cluster, sandbox() as box:
        folder, home = box.folder, box.env["FTSWEEP_HOME"]
        box.env["SLURM_CONF"] = cluster.conf
        (folder / "s.yaml").write_text(PRESET)
        (folder / "started").mkdir()
        with open(folder / "gate", "w") as gate:
            fcntl.flock(gate, fcntl.LOCK_EX)
            box.seconds("ftsweep", "submit", "s.yaml", "--yes")
            until(lambda: len(os.listdir(folder / "started")) == JOBS, 600)
            _count_ticks(Path(home, "sweeps/s/ticks/command.json"), folder / "ticks")
            cluster.run("scontrol", "update", "PartitionName=debug", "State=DOWN")
        until(lambda: not cluster.jobs(home, "State", states="R,CG"), 600)
        retries = cluster.jobs(home, "ArrayJobID", states="PD")
        assert len(retries) == JOBS, f"{len(retries)} retries were sent"
        cluster.run("scancel", *{row[0] for row in retries})
        ticks = len((folder / "ticks").read_text())
    yield Figure(
        f"Ticks that send the retries of {JOBS} Slurm jobs that end together",
        ticks,
        "ticks",
        JOBS,
        "one for each job",
    )
