"""From what Slurm says about a job, in a row or in the job's output file, to a report."""

from __future__ import annotations

import os
import re
from pathlib import Path

from msgspec.structs import replace

from ftsweep import debug
from ftsweep.backends.slurm.pending_reasons import explain
from ftsweep.backends.slurm.queries import JobRow
from ftsweep.sweep.report import Report

CANCELLED = Report("cancelled", left=True, note="cancelled in Slurm")
_TIMEOUT = Report("failed", left=True, cause="timeout", note="reached its time limit")
_PREEMPTED = Report("failed", left=True, cause="preempted", note="preempted by another job")
_NODE_FAILURE = Report("failed", left=True, cause="node_failure", note="its node failed")
_OUT_OF_MEMORY = Report("failed", left=True, cause="host_oom", note="ran out of host memory")
_REQUEUED = Report("queued", note="requeued")
_HELD = Report("queued", note="requeued and held: `scontrol release` it", stuck=True)

STATES = {
    "PENDING": Report("queued"),
    "CONFIGURING": Report("queued", note="its nodes are starting"),
    "REQUEUED": _REQUEUED,
    "REQUEUE_FED": _REQUEUED,
    "EXPEDITING": _REQUEUED,  # and first in line
    "REVOKED": Report(None, note="another cluster of the federation has taken it"),
    "REQUEUE_HOLD": _HELD,
    "SPECIAL_EXIT": _HELD,
    "RESV_DEL_HOLD": Report("queued", note="held: its reservation was deleted", stuck=True),
    "RUNNING": Report("running"),
    "RESIZING": Report("running"),
    "SIGNALING": Report("running"),
    "SUSPENDED": Report("running", note="suspended by Slurm"),
    "STOPPED": Report("running", note="paused by a signal"),
    "COMPLETING": Report("running", note="ending", ending=True),
    "STAGE_OUT": Report("running", note="ending", ending=True),
    "COMPLETED": Report("succeeded", left=True),
    "FAILED": Report("failed", left=True),
    "CANCELLED": CANCELLED,
    "TIMEOUT": _TIMEOUT,
    "DEADLINE": replace(_TIMEOUT, note="could not finish before its deadline"),
    "PREEMPTED": _PREEMPTED,
    "NODE_FAIL": _NODE_FAILURE,
    "BOOT_FAIL": replace(_NODE_FAILURE, note="its node failed to start"),
    "OUT_OF_MEMORY": _OUT_OF_MEMORY,
}

_SIGNALLED = re.compile(r"\*\*\* JOB \d+ ON (\S+) CANCELLED AT \S+(?: DUE (?:TO|to) ([A-Za-z ]+))?")
_SIGNAL_CAUSES = {"TIME LIMIT": _TIMEOUT, "PREEMPTION": _PREEMPTED, "NODE FAILURE": _NODE_FAILURE}
_OOM = re.compile(r"oom[-_]kill event|Exceeded job memory limit|exceeded memory limit")
NO_OUTPUT_FILE = 53  # the "signal" of a job whose output file could not be opened
_CANNOT_WRITE = "could not write its output: can the node see FTSWEEP_HOME, and write to it?"
_TAIL_BYTES = 4096


def from_row(row: JobRow, output: Path, alone: bool = False) -> Report:
    """The report for a row of squeue or sacct.

    The job's `output` file is read only where it can add something. `alone` means that the user
    has no job running.
    """
    report = STATES.get(row.state) or Report(None, note=f"Slurm says {row.state}")
    if row.state == "PENDING":
        note, stuck = explain(row.reason, alone)
        if row.restarts and not stuck:
            earlier = from_messages(read_tail(output) or "")
            why = f" ({earlier.note})" if earlier and earlier.cause else ""
            note = "; ".join(filter(None, (f"requeued{why}", note)))
        report = replace(report, note=note, stuck=stuck)
    elif row.state == "RUNNING" and row.restarts:
        report = replace(report, note="running again after a requeue")
    elif row.state == "COMPLETING" and row.reason == "TimeLimit":
        report = replace(report, cause=_TIMEOUT.cause, note=_TIMEOUT.note)
    elif row.state in ("FAILED", "CANCELLED"):
        report = _explain_end(report, row, read_tail(output) or "")
    ran = report.state not in ("queued", None) and bool(row.node)
    exited = row.state in ("COMPLETED", "FAILED") and row.signal != NO_OUTPUT_FILE
    return replace(
        report,
        exit_code=(-row.signal or row.status) if exited else None,
        node=row.node if ran else "",
        created=row.submitted,
        started=row.started if ran else None,
        finished=row.ended if report.left else None,
    )


def _explain_end(report: Report, row: JobRow, messages: str) -> Report:
    # The file is appended to, so after a requeue it may speak of an earlier run.
    said = None if row.restarts else from_messages(messages)
    if said and said.cause:
        return said
    if row.state == "CANCELLED":
        return report
    if row.preempted:  # it ended during the grace time
        return _PREEMPTED
    if row.signal == NO_OUTPUT_FILE:
        return replace(report, note=_CANNOT_WRITE, unstarted=True)
    return replace(report, note=messages.strip().rpartition("\n")[2][:300])


def from_messages(messages: str) -> Report | None:
    """How Slurm last said that it ended the job, if it did. Works without accounting."""
    signals = _SIGNALLED.findall(messages)
    node, why = signals[-1] if signals else ("", "")
    if report := _SIGNAL_CAUSES.get(why.strip()):
        return replace(report, node=node)
    if _OOM.search(messages):  # without cgroups, Slurm cancels a job that uses too much
        return replace(_OUT_OF_MEMORY, node=node)
    return replace(CANCELLED, node=node) if node and "REQUEUE" not in why else None


def read_tail(output: Path) -> str | None:
    """The end of a job's output file, or None if there is no such file."""
    try:
        with output.open("rb") as file:
            file.seek(max(0, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            return file.read().decode(errors="replace")
    except FileNotFoundError:
        return None
    except OSError as error:
        debug.swallowed(error)
        return ""
