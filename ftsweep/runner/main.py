"""The command line: `JOBS INDEX` under a scheduler, `--node` on each node, or `--serve`."""

from __future__ import annotations

import itertools
import json
import os
import signal
import sys

from ftsweep.runner.command import NODE_FLAG, node_command
from ftsweep.runner.job import run_job
from ftsweep.runner.relay import listen_on_node
from ftsweep.runner.spec import Spec, scheduler_of
from ftsweep.runner.starter import serve


def main() -> int:
    if sys.argv[1] == "--serve":
        return serve()
    if sys.argv[1] == NODE_FLAG:
        argv = node_command()
        listen_on_node()
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execvp(argv[0], argv)
    with open(sys.argv[1], "rb") as jobs:
        spec: Spec = json.loads(next(itertools.islice(jobs, int(sys.argv[2]), None)))
    scheduler = scheduler_of(spec)
    job = scheduler.job_id_in(os.environ) or f"{os.uname().nodename}-{os.getpid()}"
    return run_job(spec, job, int(os.environ.get(scheduler.restart_count) or 0))
