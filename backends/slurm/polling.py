"""One poll: the shared queue first, then accounting for the jobs that have left it."""

from __future__ import annotations

import time
from collections.abc import Sequence

from msgspec.structs import replace

from ftsweep import debug
from ftsweep.backends.contract import Job, Poll
from ftsweep.backends.slurm import background_job, cluster, queries, script, states
from ftsweep.backends.slurm.queries import Rows, array_of
from ftsweep.backends.slurm.query_cache import QueryCache
from ftsweep.errors import BackendError
from ftsweep.sweep.report import Report

QUEUE = "queue"
NODES_WRITE = "nodes-write"  # whether the job that ended last could open its output file
NO_ACCOUNTING = "Slurm's accounting is off: states come from squeue and the jobs' own records."
_NO_NEWS = Report(None)


def poll(jobs: Sequence[Job], max_age: float, cache: QueryCache) -> Poll:
    """Report on the jobs. One that neither Slurm nor its output file knows is left out."""
    began, timing = time.time(), cache.timing
    asked, queue = cache.get(
        QUEUE, Rows, max_age, lambda: queries.squeue(timing.call, *cache.where)
    )
    # A pending reason is stale for a moment after a job ends, so recent ends count as running.
    alone = not any(
        row.node and (row.ended or asked) > asked - 60 and background_job.PREFIX not in row.name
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

    accounting = cluster.config(cache).accounting
    notices = [] if accounting else [NO_ACCOUNTING]
    past: Rows | None = {}
    if gone and accounting:
        try:
            past = _accounts(gone, max_age, cache)
        except BackendError as error:
            debug.swallowed(error)
            past = None
            notices.append(f"Slurm's accounting is not answering. {error}")
    arrays |= _arrays(past or {})
    for job in gone:
        if report := _after_queue(job, past, arrays):
            found[job.id] = report
    rows = (past or {}) | queue
    _note_writing([rows[job.id] for job in jobs if job.id in rows], cache)
    return Poll(asked, _with_gpu_types(found, jobs, cache), tuple(notices))


def _note_writing(rows: list[queries.JobRow], cache: QueryCache) -> None:
    """Remember whether compute nodes can write our files, for the check before a later sweep."""
    if ended := [row for row in rows if row.state in ("COMPLETED", "FAILED")]:
        could = max(ended, key=lambda row: row.ended or 0).signal != states.NO_OUTPUT_FILE
        cache.get(NODES_WRITE, bool, float("inf"), lambda: could, question=str(could))


def _with_gpu_types(
    reports: dict[str, Report], jobs: Sequence[Job], cache: QueryCache
) -> dict[str, Report]:
    """Add what sinfo last said of each job's nodes. One with several GRES types tells nothing."""
    placed = [j.id for j in jobs if j.trial.resources.gpus and reports.get(j.id, _NO_NEWS).node]
    known = cache.last(cluster.PARTITIONS, list[cluster.Partition]) if placed else None
    if not known:
        return reports
    types = {
        node.name: max(node.types, key=len)  # of the features v100 and v100-32g, the latter
        for node in cluster.nodes_of(known[1])
        if node.types and len(node.gpus) <= 1
    }
    for job_id in placed:
        hosts = cluster.expand_hosts(reports[job_id].node)
        kinds = sorted({types[host] for host in hosts if host in types})
        reports[job_id] = replace(reports[job_id], gpu=", ".join(kinds))
    return reports


def is_row_of(job: Job, row: queries.JobRow) -> bool:
    """Whether a row with the job's id is about it. Ids repeat after a reset, or across clusters."""
    return job.token in row.name or not row.name


def _arrays(rows: Rows) -> dict[str, queries.JobRow]:
    """One row of each array, by the array's id."""
    return {array_of(job_id): row for job_id, row in rows.items()}


def _has_array(job: Job, arrays: dict[str, queries.JobRow]) -> bool:
    """Whether Slurm lists any task of the job's array."""
    sibling = arrays.get(array_of(job.id))
    return sibling is not None and is_row_of(job, sibling)


def _accounts(jobs: list[Job], max_age: float, cache: QueryCache) -> Rows:
    """Accounting's rows, asked for by array: a task that never started has none of its own."""
    arrays = ",".join(sorted({array_of(job.id) for job in jobs}))

    def query() -> Rows:
        return queries.sacct(cache.timing.call, *cache.where, "-j", arrays)

    return cache.get("accounts", Rows, max_age, query, question=arrays)[1]


def _after_queue(job: Job, past: Rows | None, arrays: dict[str, queries.JobRow]) -> Report | None:
    """Report on a job that has left the queue. `past` is None while accounting is down."""
    output = script.output_of(job)
    row = (past or {}).get(job.id)
    if row and is_row_of(job, row) and (report := states.from_row(row, output)).left:
        return report
    messages = states.read_tail(output)
    if messages is None and _has_array(job, arrays):
        return states.CANCELLED  # a pending task that is cancelled leaves no row anywhere
    if ending := states.from_messages(messages or ""):
        return ending
    return _NO_NEWS if past is None else None
