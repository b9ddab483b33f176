"""Putting the request that would really be sent to `sbatch --test-only`."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from ftsweep.backends.contract import Batch, Job
from ftsweep.backends.slurm import sbatch_errors, script
from ftsweep.backends.slurm.commands import Reply, run
from ftsweep.backends.slurm.options import array_size
from ftsweep.backends.slurm.query_cache import QueryCache
from ftsweep.backends.slurm.sbatch_errors import Verdict
from ftsweep.backends.slurm.site import Site

CALLS_AT_ONCE = 4
_TOKEN = "0" * 12  # as long as a real one, for a site that limits a name's length


class Granted(NamedTuple):
    """What the job would get, after the site's defaults and filters."""

    cpus: int  # on all nodes
    partition: str


def of_jobs(group: Sequence[Job], site: Site, cache: QueryCache) -> Reply:
    """Try the first batch of some jobs of one shape, with its array, name and folders."""
    first = group[0]
    size, cap = array_size(first.trial, site.config.max_array), first.recipe.policy.max_parallel
    batch = Batch(
        token=_TOKEN,
        jobs=tuple(group[:size]),
        throttle=cap if cap and cap < len(group) else None,
        folder=cache.folder,  # the sweep's does not exist yet; this is in FTSWEEP_HOME too
        runner=("RUNNER",),
    )
    return of_script(script.for_batch(batch).script, first, cache)


def of_script(text: str, job: Job, cache: QueryCache) -> Reply:
    workdir = job.trial.workdir if os.path.isdir(job.trial.workdir) else None
    return run(["sbatch", "--test-only"], cache.timing.call, stdin=text, cwd=workdir)


def verdict(reply: Reply) -> Verdict | None:
    """None if the job would be taken."""
    return None if reply.status == 0 else sbatch_errors.verdict(reply)


def granted(reply: Reply) -> Granted | None:
    found = re.search(r"using (\d+) processors on .* in partition (\S+)", reply.stderr)
    return Granted(int(found[1]), found[2]) if found else None
