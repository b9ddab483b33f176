"""The small CPU job that runs a sweep's policies while nobody is logged in."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ftsweep.backends.contract import Batch, Job
from ftsweep.backends.slurm import cluster, queries, script, states
from ftsweep.backends.slurm.cluster import Partition
from ftsweep.backends.slurm.options import Options, clock, extra_options, job_name, named_options
from ftsweep.backends.slurm.query_cache import Shared
from ftsweep.errors import BackendError, InputError

if TYPE_CHECKING:
    from ftsweep.backends.slurm.executor import Executor

PREFIX = "watch-"  # of its job's name
_TERM = 12 * 3600  # how long it runs before it goes back into the queue
_LOOK_EVERY = 10  # polls


def ensure(batch: Batch, command: Sequence[str], shared: Shared) -> None:
    """Submit the watcher unless it is in the queue. Asks rarely, and again after new attempts."""
    deadline = shared.timing.call

    def look() -> str:
        rows = queries.squeue(deadline, f"--name={_name(batch)}")
        for job_id, row in rows.items():
            if _is_alive(row):
                return job_id
        try:
            executor = _executor(batch, command, cluster.partitions(shared, shared.timing.poll))
        except InputError as error:
            raise BackendError(*error.problems) from None
        done = executor.send(script.files(batch.folder) / "watcher.sh", batch, deadline)
        if submitted := executor.job_id(done):
            return submitted
        raise BackendError(f"The watcher's job was not submitted: {done.words}")

    newest = max(job.sent for job in batch.jobs)
    question = f"{newest} {sum(not job.token for job in batch.jobs)}"
    shared.get(f"watcher-{batch.token}", str, _LOOK_EVERY * shared.timing.poll, look, question)


def is_known(batch: Batch, shared: Shared, queue: tuple[float, queries.Rows] | None) -> bool:
    """Whether the latest answers, this module's and the shared queue's, show it there."""
    looked = shared.last(f"watcher-{batch.token}", str)
    if looked is None or queue is None or queue[0] < looked[0] + shared.timing.call:
        return looked is not None
    row = queue[1].get(looked[1])
    return row is not None and _is_alive(row)


def for_preview(job: Job, among: list[Partition]) -> Executor:
    batch = Batch(token="TOKEN", jobs=(job,), folder=Path("SWEEP_FOLDER"))
    return _executor(batch, ("COMMAND",), among)


def _is_alive(row: queries.JobRow) -> bool:
    known = states.STATES.get(row.state)
    return row.state != "COMPLETING" and not (known and known.left)


def _name(batch: Batch) -> str:
    return job_name(PREFIX + batch.jobs[0].sweep, batch.token)


def _executor(batch: Batch, command: Sequence[str], among: list[Partition]) -> Executor:
    from ftsweep.backends.slurm.executor import Executor

    settings = batch.jobs[0].trial.settings
    extra = extra_options(settings, "watcher_extra", allow="time")
    names = str(extra.get("partition", "")).split(",")
    chosen = [p for p in among if (p.name in names if "partition" in extra else p.default)]
    options: Options = {
        "cpus-per-task": "1",
        "mem": "1G",
        "time": clock(min([_TERM, *(p.seconds for p in chosen if p.seconds)])),
        "signal": "B:USR1@60",
        **named_options(settings, "account"),
        **extra,
        "job-name": _name(batch),
        "output": script.output_pattern(batch.folder, "watcher"),
        "requeue": True,
        "dependency": "singleton",  # of two that race into the queue, only one runs
    }
    setup = (
        f'scancel --quiet --user="$UID" --state=PENDING --name={shlex.quote(_name(batch))}',
        # Going back into the queue keeps its id and its place under a limit on submitted jobs.
        "trap 'scontrol requeue \"$SLURM_JOB_ID\"; wait' USR1",
    )
    return Executor(options, f"{shlex.join(command)} &\nwait $!", setup)
