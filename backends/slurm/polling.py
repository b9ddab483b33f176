"""One poll: the shared queue first, then accounting for the jobs that have left it."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ftsweep.backends.contract import Job, Poll
from ftsweep.backends.slurm import background_job, cluster, queries, script, states
from ftsweep.backends.slurm.queries import Rows, array_of
from ftsweep.backends.slurm.query_cache import Shared
from ftsweep.errors import BackendError
from ftsweep.sweep.report import Report

QUEUE = "queue"
NO_ACCOUNTING = "Slurm's accounting is off: states come from squeue and the jobs' own records."
_NO_NEWS = Report(None)


def poll(jobs: Sequence[Job], max_age: float, shared: Shared) -> Poll:
    began, timing = time.time(), shared.timing
    asked, queue = shared.get(QUEUE, Rows, max_age, lambda: queries.squeue(timing.call))
    # A pending reason is stale for a moment after a job ends, so recent ends count as running.
    alone = not any(
        row.node
        and (row.ended or asked) > asked - 60
        and not row.name.startswith(background_job.PREFIX)
        for row in queue.values()
    )
    arrays = _arrays(queue)
    found: dict[str, Report] = {}
    gone = []
    for job in jobs:
        if (row := queue.get(job.id)) and is_row_of(job, row):
            found[job.id] = states.from_row(row, script.output_of(job), alone)
        elif (
            asked >= began
            or asked > job.sent + timing.call + timing.grace
            or _has_array(job, arrays)
        ):
            gone.append(job)
        else:  # someone else may have asked between the job's intent and its sbatch
            found[job.id] = _NO_NEWS

    accounting = cluster.config(shared).accounting
    notices = [] if accounting else [NO_ACCOUNTING]
    past: Rows | None = {}
    if gone and accounting:
        try:
            past = _accounts(gone, max_age, shared)
        except BackendError as error:
            past = None
            notices.append(f"Slurm's accounting is not answering. {error}")
    arrays |= _arrays(past or {})
    for job in gone:
        if report := _after_queue(job, past, arrays):
            found[job.id] = report
    return Poll(asked, found, tuple(notices))


def is_row_of(job: Job, row: queries.JobRow) -> bool:
    """Ids start again after a reset, and another cluster has its own, so the name counts too."""
    return job.token in row.name or not row.name


def _arrays(rows: Rows) -> dict[str, queries.JobRow]:
    return {array_of(job_id): row for job_id, row in rows.items()}


def _has_array(job: Job, arrays: dict[str, queries.JobRow]) -> bool:
    sibling = arrays.get(array_of(job.id))
    return sibling is not None and is_row_of(job, sibling)


def _accounts(jobs: list[Job], max_age: float, shared: Shared) -> Rows:
    # By array: a task that never started has no record of its own.
    arrays = ",".join(sorted({array_of(job.id) for job in jobs}))

    def query() -> Rows:
        return queries.sacct(shared.timing.call, "-j", arrays)

    return shared.get("accounts", Rows, max_age, query, question=arrays)[1]


def _after_queue(job: Job, past: Rows | None, arrays: dict[str, queries.JobRow]) -> Report | None:
    """For a job that is certainly not in the queue. `past` is None while accounting is down."""
    output = script.output_of(job)
    row = (past or {}).get(job.id)
    if row and is_row_of(job, row) and (report := states.from_row(row, output)).left:
        return report
    messages = states.read_tail(output)
    if messages is None and _has_array(job, arrays):
        return states.CANCELLED  # a pending task that is cancelled leaves no row anywhere
    return states.from_messages(messages or "") or (_NO_NEWS if past is None else None)
