"""The runner's command line: `JOBS INDEX` under a scheduler, `--node` under srun, or `--serve`."""

from __future__ import annotations

import itertools
import json
import os
import signal
import sys

from ftsweep.runner.command import node_command
from ftsweep.runner.job import run_job
from ftsweep.runner.starter import serve


def main() -> int:
    if sys.argv[1] == "--serve":
        return serve()
    if sys.argv[1] == "--node":
        argv = node_command()
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(argv[0], argv)
    with open(sys.argv[1], "rb") as jobs:
        spec = json.loads(next(itertools.islice(jobs, int(sys.argv[2]), None)))
    return run_job(spec, _job_id(), int(os.environ.get("SLURM_RESTART_COUNT", 0)))


def _job_id() -> str:
    env = os.environ
    if "SLURM_ARRAY_JOB_ID" in env:
        return f"{env['SLURM_ARRAY_JOB_ID']}_{env['SLURM_ARRAY_TASK_ID']}"
    return env.get("SLURM_JOB_ID") or f"{os.uname().nodename}-{os.getpid()}"
