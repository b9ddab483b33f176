"""Asking backends about open jobs, politely, and recording those that have left."""

from __future__ import annotations

import time
from collections.abc import Sequence

from msgspec.structs import replace

from ftsweep.backends.contract import Poll, Timing
from ftsweep.engine.log_sync import fetch_logs
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.engine.state import Polled
from ftsweep.errors import BackendError
from ftsweep.store.attempt_state import Seen
from ftsweep.store.decisions import Ended, Key
from ftsweep.store.ledger import AttemptRecord
from ftsweep.sweep.report import Report

_SOONEST = 2.0
_RUNNERS_SECONDS = 5.0


def patience(age: float, timing: Timing) -> float:
    """How long to wait between questions about something that began `age` seconds ago."""
    return min(timing.poll, max(_SOONEST, age / 2))


def enforce_cancels(sweep: OpenSweep) -> None:
    """Do what can be done for the cancelled attempts without asking a backend."""
    with sweep.lock:
        sweep.refresh()
        by_kind: dict[str, list[Key]] = {}
        for key, record in sweep.cancelling.items():
            by_kind.setdefault(record.kind, []).append(key)
        for kind, keys in by_kind.items():
            sweep.protocol(kind).enforce_cancel(keys)


def cancel_jobs(sweep: OpenSweep, kind: str, records: Sequence[AttemptRecord]) -> None:
    """Ask the backend to end those jobs that are cancelled or void. Raises BackendError."""
    with sweep.lock:
        jobs = [sweep.job(r) for r in records if r.cancel or sweep.job_records.get(r.key).void]
    if jobs:
        sweep.protocol(kind).backend.cancel(jobs)


def poll(sweep: OpenSweep, fresh: bool = False) -> None:
    """Ask each of the sweep's backends about its jobs, if that is due or must be `fresh`."""
    with sweep.lock:
        kinds = {recipe.kind for recipe in sweep.ledger.recipes.values()}
    sweep.notices.pop("adapter", None)
    for kind in kinds:
        protocol = sweep.protocol(kind)
        if not protocol.has_adapter:
            _note_missing_adapter(sweep, kind)
        elif protocol.asking_is_free:
            _poll_runners(sweep, kind, fresh)
        else:
            _poll_when_due(sweep, kind, fresh)


def _note_missing_adapter(sweep: OpenSweep, kind: str) -> None:
    """Not saved as a failed poll, which would slow down the processes that have the adapter."""
    with sweep.lock:
        if any(record.kind == kind for record in sweep.open.values()):
            sweep.notices["adapter"] = (
                f"The {kind} backend cannot be loaded, so its jobs are shown from their files"
                " alone. Install its plug-in."
            )


def _poll_runners(sweep: OpenSweep, kind: str, fresh: bool) -> None:
    """Look for runners that were killed. Every other ending is in the job records."""
    if not (fresh or sweep.due(("poll", kind), min(sweep.ws.config.timing.poll, _RUNNERS_SECONDS))):
        return
    with sweep.lock:
        records = [record for record in sweep.running.values() if record.kind == kind]
    if records:
        answer = sweep.protocol(kind).backend.poll([sweep.job(record) for record in records], 0)
        _record_endings(sweep, kind, records, answer, absent={})


def _poll_when_due(sweep: OpenSweep, kind: str, fresh: bool) -> None:
    # Even working out whether a poll is due takes time in a large sweep.
    look_every = min(sweep.ws.config.timing.poll / 4, len(sweep.open) / 2000)
    if not (fresh or sweep.due(("poll", kind), look_every)):
        return
    last = sweep.polls.get(kind, Polled())
    with sweep.lock:
        records = [record for record in sweep.ledger.in_backend.values() if record.kind == kind]
        unfetched = any(record.kind == kind for record in sweep.unfetched.values())
    if records or unfetched:
        interval = 0 if fresh else _interval(sweep, records, last)
        if not 0 <= time.time() - last.asked < interval:
            _ask(sweep, kind, records, last, max_age=0.9 * interval)


def _interval(sweep: OpenSweep, records: Sequence[AttemptRecord], last: Polled) -> float:
    """Seconds between polls: more after errors, fewer after what only the backend can explain."""
    timing = sweep.ws.config.timing
    if last.failures:
        return float(timing.poll * 2 ** min(last.failures - 1, 3))
    if time.time() - last.asked < min(_SOONEST, timing.poll):
        return timing.poll
    newest = 0.0
    with sweep.lock:
        awaited = sweep.pending.holds or sweep.pending.retries_due or sweep.pending.draws_left
        for record in records:
            end, state = sweep.job_records.get(record.key).exit, sweep.states[record.key].state
            newest = max(newest, record.cancelled)
            if not sweep.ledger.is_newest(record):
                newest = max(newest, sweep.ledger.newest(record.entry.id).approved)
            elif end and state != "queued":
                if awaited or state == "running":
                    newest = max(newest, end.time)
            elif record.call and record.call.answered > last.asked:
                newest = max(newest, record.call.answered)
    return patience(time.time() - newest, timing)


def _ask(
    sweep: OpenSweep, kind: str, records: Sequence[AttemptRecord], last: Polled, max_age: float
) -> None:
    """Poll once and share the answer. Then repeat the cancels, and copy the logs."""
    protocol, now = sweep.protocol(kind), time.time()
    try:
        jobs = [sweep.job(record) for record in records]
        answer = protocol.backend.poll(jobs, max_age) if jobs else Poll(now)
    except BackendError as error:
        failed = replace(last, asked=now, error=str(error), failures=last.failures + 1)
        sweep.save_poll(kind, failed)
        return
    polled = _merge(last, answer, records)
    sweep.save_poll(kind, polled)
    ended = _record_endings(sweep, kind, records, answer, polled.absent)
    try:
        cancel_jobs(sweep, kind, [record for record in records if record.key not in ended])
        sweep.notices.pop("cancelling", None)
    except BackendError as error:
        sweep.notices["cancelling"] = str(error)
    if protocol.copies_logs:
        fetch_logs(sweep, kind)


def _merge(last: Polled, answer: Poll, records: Sequence[AttemptRecord]) -> Polled:
    """The last poll, brought up to date. A job of which nothing is said keeps its report."""
    seen, absent = {}, {}
    for record in records:
        job = record.job_id
        report, before = answer.reports.get(job), last.seen.get(job)
        if report is None and record.call and answer.time > record.call.answered:
            absent[job] = last.absent.get(job, answer.time)
        if report and (report.state or not before):
            seen[job] = Seen(report, answer.time)
        elif report and before:
            seen[job] = Seen(replace(before.report, note=report.note), before.time)
        elif before:
            seen[job] = before
    asked = max(answer.time, last.asked + 1e-3)
    return Polled(asked, answer.time, seen=seen, absent=absent, notices=answer.notices)


def _record_endings(
    sweep: OpenSweep,
    kind: str,
    records: Sequence[AttemptRecord],
    answer: Poll,
    absent: dict[str, float],
) -> set[Key]:
    """Record the final reports of the jobs that have left, and return their attempts."""
    protocol = sweep.protocol(kind)
    endings: dict[Key, Report] = {}
    with sweep.lock:
        sweep.refresh()
        for record in records:
            report = answer.reports.get(record.job_id)
            if report is None:
                report = protocol.when_absent(record, answer.time, absent.get(record.job_id))
            if report and report.left:
                endings[record.key] = report
        protocol.give_up([key for key, report in endings.items() if report.state == "lost"])

    def choose() -> list[Ended]:
        new = tuple((*key, r) for key, r in endings.items() if not sweep.ledger.record(key).ended)
        return [Ended(new)] if new else []

    if endings:
        sweep.decide(choose)
    return set(endings)
