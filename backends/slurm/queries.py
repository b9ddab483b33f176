"""Asking squeue and sacct about jobs, and reading their rows."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from ftsweep.backends.slurm.commands import ask, failure, run

_SEPARATOR = "\x1f"  # nothing is escaped, and a name can hold any printable character
_SQUEUE = (
    *("JobArrayID", "State", "NodeList", "SubmitTime", "StartTime", "EndTime", "exit_code"),
    *("RestartCnt", "PreemptTime", "Reason", "Name"),
)
_SACCT = ("JobID", "State", "NodeList", "Submit", "Start", "End", "ExitCode", "JobName")
_ID = re.compile(r"(\d+)(?:_(\d+)|_\[([\d,:-]+)(?:%\d+)?\])?")
_RANGE = re.compile(r"(\d+)(?:-(\d+)(?::([1-9]\d*))?)?")


class JobRow(Struct, frozen=True, array_like=True):
    """One job or array task. Times are Unix seconds."""

    name: str
    state: str
    node: str = ""
    submitted: float | None = None
    started: float | None = None  # for a pending job, an estimate
    ended: float | None = None  # for a running job, its limit
    status: int = 0
    signal: int = 0
    restarts: int = 0
    preempted: bool = False
    reason: str = ""


Rows = dict[str, JobRow]


def array_of(job_id: str) -> str:
    return job_id.partition("_")[0]


def squeue(deadline: float, *filters: str) -> Rows:
    """All of the user's jobs, with those that ended in the last few minutes.

    It does not ask by id, because one unknown id would fail the whole query.
    """
    columns = ",".join(f"{column}:{_SEPARATOR}" for column in _SQUEUE)
    argv = ["squeue", "--me", "-ahr", "-t", "all", "-O", columns, *filters]
    return parse_squeue(ask(argv, deadline))


def sacct(deadline: float, *filters: str) -> Rows:
    """The jobs that accounting has, which are none where it is off."""
    argv = ["sacct", "-XnP", f"--delimiter={_SEPARATOR}", "-o", ",".join(_SACCT), *filters]
    reply = run(argv, deadline)
    if reply.status != 0 and "accounting storage is disabled" not in reply.stderr:
        raise failure(reply)
    return parse_sacct(reply.stdout)


def parse_squeue(text: str) -> Rows:
    rows: Rows = {}
    for cells in _lines(text, len(_SQUEUE)):
        ids, state, node, submitted, started, ended, code, restarts, preempted, reason, name = cells
        status, signal = _exit(code)
        row = JobRow(
            name,
            state,
            _node(node),
            submitted=_time(submitted),
            started=_time(started),
            ended=_time(ended),
            status=status,
            signal=signal,
            restarts=int(restarts) if restarts.isdigit() else 0,
            preempted=_time(preempted) is not None,
            reason="" if reason == "None" else reason,
        )
        rows |= dict.fromkeys(expand(ids), row)
    return rows


def parse_sacct(text: str) -> Rows:
    rows: Rows = {}
    for ids, state, node, submitted, started, ended, code, name in _lines(text, len(_SACCT)):
        status, signal = _exit(code)
        if name == "allocation":  # cancelled before accounting had heard its name
            name = ""
        row = JobRow(
            name,
            state.partition(" ")[0],
            _node(node),
            submitted=_time(submitted),
            started=_time(started),
            ended=_time(ended),
            status=status,
            signal=signal,
        )
        for job_id in expand(ids):
            if "[" not in ids or job_id not in rows:  # a range goes stale; a task's row does not
                rows[job_id] = row
    return rows


def expand(ids: str) -> list[str]:
    """The jobs that `7`, `7_2` or `7_[1,4-10:2%3]` stands for; none for what is not an id."""
    found = _ID.fullmatch(ids)
    if not found or not found[3]:
        return [ids] if found else []
    return [
        f"{found[1]}_{index}"
        for first, last, step in _RANGE.findall(found[3])
        for index in range(int(first), int(last or first) + 1, int(step or 1))
    ]


def compress(ids: Sequence[str]) -> list[str]:
    """Write ids as one word per array, such as `7_[1,4-10]`. Each word costs Slurm one request."""
    words: list[str] = []
    arrays: dict[str, set[int]] = {}
    for job_id in ids:
        array, _, index = job_id.partition("_")
        if index:
            arrays.setdefault(array, set()).add(int(index))
        else:
            words.append(job_id)
    for array, indexes in arrays.items():
        firsts = sorted(i for i in indexes if i - 1 not in indexes)
        lasts = sorted(i for i in indexes if i + 1 not in indexes)
        ranges = (f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
        words.append(f"{array}_[{','.join(ranges)}]")
    return words


def _lines(text: str, width: int) -> Iterator[list[str]]:
    for line in text.split("\n"):
        cells = line.split(_SEPARATOR)
        if len(cells) >= width:
            yield [cell.strip() for cell in cells[:width]]


def _time(text: str) -> float | None:
    return float(text) if text.isdecimal() and int(text) else None


def _node(text: str) -> str:
    return "" if text in ("None assigned", "(null)", "n/a") else text


def _exit(text: str) -> tuple[int, int]:
    """Status and signal. Before 23.02, squeue prints a raw wait status instead of `1:0`."""
    if found := re.fullmatch(r"(\d+):(\d+)", text):
        return int(found[1]), int(found[2])
    return (int(text) >> 8 & 0xFF, int(text) & 0x7F) if text.isdecimal() else (0, 0)
