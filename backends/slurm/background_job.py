"""Small CPU jobs that tick a sweep while nobody is logged in: the watcher, and a single tick."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ftsweep.backends.contract import Batch, Job
from ftsweep.backends.slurm import cluster, queries, script, states
from ftsweep.backends.slurm.cluster import Partition
from ftsweep.backends.slurm.options import (
    Options,
    cluster_option,
    extra_options,
    job_name,
    named_options,
)
from ftsweep.backends.slurm.query_cache import QueryCache
from ftsweep.errors import BackendError, InputError
from ftsweep.language.units import format_clock

if TYPE_CHECKING:
    from ftsweep.backends.slurm.executor import Executor

PREFIX = "watch-"  # in its job's name, before the sweep's
_TERM_SECONDS = 12 * 3600  # how long it runs before it goes back into the queue
_POLLS_BETWEEN_LOOKS = 10
_TICK_PREFIX, _TICK_SECONDS = "tick-", 600


def ensure(batch: Batch, command: Sequence[str], cache: QueryCache) -> None:
    """Submit the watcher unless it is in the queue. Asks rarely, and again after new attempts."""
    deadline = cache.timing.call

    def find_or_submit() -> str:
        rows = queries.squeue(deadline, *cache.where, f"--name={_name(batch)}")
        for job_id, row in rows.items():
            if _is_alive(row):
                return job_id
        try:
            executor = _executor(batch, command, cluster.list_partitions(cache, cache.timing.poll))
        except InputError as error:
            raise BackendError(*error.problems) from None
        reply = executor.send(script.files(batch.folder) / "watcher.sh", batch, deadline)
        if submitted := executor.job_id(reply):
            return submitted
        raise BackendError(f"The watcher's job was not submitted: {reply.complaint}")

    # The question changes with each new attempt, which makes the cached answer stale.
    newest = max(job.sent for job in batch.jobs)
    unsent = sum(not job.token for job in batch.jobs)
    max_age = _POLLS_BETWEEN_LOOKS * cache.timing.poll
    cache.get(f"watcher-{batch.token}", str, max_age, find_or_submit, question=f"{newest} {unsent}")


def is_known(batch: Batch, cache: QueryCache, queue: tuple[float, queries.Rows] | None) -> bool:
    """Whether the watcher is in the queue, going by cached answers alone."""
    seen = cache.last(f"watcher-{batch.token}", str)
    if seen is None:
        return False
    seen_at, job_id = seen
    listed_at, rows = queue or (0, {})
    if listed_at < seen_at + cache.timing.call:  # that listing may be older than the watcher
        return True
    row = rows.get(job_id)
    return row is not None and _is_alive(row)


def for_preview(job: Job, partitions: list[Partition]) -> Executor:
    """The watcher's script, with capitals for what exists only after approval."""
    batch = Batch(token="TOKEN", jobs=(job,), folder=Path("SWEEP_FOLDER"))
    return _executor(batch, ("COMMAND",), partitions)


def after_this_job(job: Job) -> tuple[str, ...]:
    """The command with which a job queues one tick for after its end; see `Scheduler`."""
    settings = job.trial.settings
    options: Options = {
        "cpus-per-task": "1",
        "mem": "1G",
        **named_options(settings, "account"),
        **cluster_option(settings),
        **extra_options(settings, "watcher_extra", allow="time"),
        "time": format_clock(_TICK_SECONDS),
        "job-name": job_name(settings, job.sweep, "once", _TICK_PREFIX),
        "output": "/dev/null",
    }
    words = (
        f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()
    )
    plain = (word.replace("$", "$$") for word in words)
    return ("sbatch", *plain, "--begin=now+$DELAY", "--dependency=afterany:$SLURM_JOB_ID")


def _is_alive(row: queries.JobRow) -> bool:
    known = states.STATES.get(row.state)
    return row.state != "COMPLETING" and not (known and known.left)


def _name(batch: Batch) -> str:
    first = batch.jobs[0]
    return job_name(first.trial.settings, first.sweep, batch.token, PREFIX)


def _executor(batch: Batch, command: Sequence[str], partitions: list[Partition]) -> Executor:
    from ftsweep.backends.slurm.executor import Executor  # late: submitit is slow to import

    settings = batch.jobs[0].trial.settings
    extra = extra_options(settings, "watcher_extra", allow="time")
    targets = cluster.select_partitions(str(extra.get("partition", "")), partitions)
    limits = [partition.seconds for partition in targets if partition.seconds]
    options: Options = {
        "cpus-per-task": "1",
        "mem": "1G",
        "time": format_clock(min([_TERM_SECONDS, *limits])),
        "signal": "B:USR1@60",
        **named_options(settings, "account"),
        **cluster_option(settings),
        **extra,
        "job-name": _name(batch),
        "output": script.output_pattern(batch.folder, "watcher"),
        "requeue": True,
        "dependency": "singleton",  # of two that race into the queue, only one runs
    }
    setup = (
        "export FTSWEEP_IN_JOB=1",
        f'scancel --quiet --user="$UID" --state=PENDING --name={shlex.quote(_name(batch))}',
        # Going back into the queue keeps its id and its place under a limit on submitted jobs.
        "trap 'scontrol requeue \"$SLURM_JOB_ID\"; wait' USR1",
    )
    return Executor(options, f"{shlex.join(command)} &\nwait $!", setup)
