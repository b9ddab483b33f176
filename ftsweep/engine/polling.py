"""Asking backends about open jobs, politely, and recording those that have left."""

from __future__ import annotations

import time
from collections.abc import Sequence

from msgspec.structs import replace

from ftsweep.backends.contract import Backend, Poll, Timing
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.engine.protocols.hosted import fetch_logs
from ftsweep.engine.state import Polled
from ftsweep.errors import BackendError
from ftsweep.store.attempt_state import Seen
from ftsweep.store.decisions import Ended, Key
from ftsweep.store.job_records import ask_to_stop, void
from ftsweep.store.ledger import AttemptRecord
from ftsweep.sweep.report import Report

_SOONEST = 2.0
_RUNNERS_SECONDS = 5.0


def patience(age: float, timing: Timing) -> float:
    """How long to wait between questions about something that began `age` seconds ago."""
    return min(timing.poll, max(_SOONEST, age / 2))


def enforce_cancels(sweep: OpenSweep) -> None:
    """Keep cancelled attempts from starting, and ask the runners of started ones to stop."""
    with sweep.lock:
        sweep.refresh()
        keys = [k for k, r in sweep.cancelling.items() if not sweep.backend(r).traits.hosted]
        if keys:
            void(sweep.folder, [key for key in keys if not sweep.facts.get(key).claim])
            sweep.refresh()
            ask_to_stop(sweep.folder, [key for key in keys if not sweep.facts.get(key).void])


def poll(sweep: OpenSweep, fresh: bool = False) -> None:
    with sweep.lock:
        kinds = {recipe.kind for recipe in sweep.ledger.recipes.values()}
    for kind in kinds:
        backend, last = sweep.ws.backend(kind), sweep.polls.get(kind, Polled())
        if not (fresh or sweep.due(("poll", kind), _look_every(sweep, backend))):
            continue
        with sweep.lock:
            asked = sweep.running if backend.direct else sweep.ledger.in_backend
            records = [record for record in asked.values() if record.trial.kind == kind]
            unfetched = any(record.trial.kind == kind for record in sweep.unfetched.values())
        if backend.direct and records:
            answer = backend.poll([sweep.job(record) for record in records], 0)
            _record_endings(sweep, records, answer, {})
        elif records or unfetched:
            interval = 0 if fresh else _interval(sweep, records, last)
            if not 0 <= time.time() - last.asked < interval:
                _ask(sweep, backend, records, last, max_age=0.9 * interval)


def _look_every(sweep: OpenSweep, backend: Backend) -> float:
    """Even working out whether a poll is due takes time in a large sweep."""
    if backend.direct:  # only a killed runner needs it, since exits are in the records
        return min(sweep.ws.config.timing.poll, _RUNNERS_SECONDS)
    return min(sweep.ws.config.timing.poll / 4, len(sweep.open) / 2000)


def _interval(sweep: OpenSweep, records: Sequence[AttemptRecord], last: Polled) -> float:
    """Shorter for a while after something happened that only the backend can explain."""
    timing = sweep.ws.config.timing
    if last.failures:
        return float(timing.poll * 2 ** min(last.failures - 1, 3))
    if time.time() - last.asked < min(_SOONEST, timing.poll):
        return timing.poll
    newest = 0.0
    with sweep.lock:
        for record in records:
            end, attempts = sweep.facts.get(record.key).exit, sweep.ledger.trials[record.entry.id]
            newest = max(newest, record.cancelled)
            if record is not attempts[-1]:
                newest = max(newest, attempts[-1].approved)
            elif end and sweep.standings[record.key].state != "queued":
                awaited = sweep.plan.holds or sweep.plan.retries_due or sweep.plan.draws_left
                if awaited or sweep.standings[record.key].state == "running":
                    newest = max(newest, end.time)
            elif record.call and record.call.answered > last.asked:
                newest = max(newest, record.call.answered)
    return patience(time.time() - newest, timing)


def cancel_jobs(sweep: OpenSweep, backend: Backend, records: Sequence[AttemptRecord]) -> None:
    """End those jobs that are cancelled or void, which is repeated until they leave."""
    with sweep.lock:
        jobs = [sweep.job(r) for r in records if r.cancel or sweep.facts.get(r.key).void]
    if jobs:
        backend.cancel(jobs)


def _ask(
    sweep: OpenSweep,
    backend: Backend,
    records: Sequence[AttemptRecord],
    last: Polled,
    max_age: float,
) -> None:
    kind, now = backend.traits.kind, time.time()
    try:
        answer = backend.poll([sweep.job(r) for r in records], max_age) if records else Poll(now)
    except BackendError as error:
        sweep.save_poll(
            kind, replace(last, asked=now, error=str(error), failures=last.failures + 1)
        )
        return
    seen, absent = {}, {}
    for record in records:
        report, before = answer.reports.get(record.job_id), last.seen.get(record.job_id)
        if report is None and record.call and answer.time > record.call.answered:
            absent[record.job_id] = last.absent.get(record.job_id, answer.time)
        if report and (report.state or not before):
            seen[record.job_id] = Seen(report, answer.time)
        elif before:
            seen[record.job_id] = (
                Seen(replace(before.report, note=report.note), before.time) if report else before
            )
    asked = max(answer.time, last.asked + 1e-3)
    sweep.save_poll(
        kind, Polled(asked, answer.time, seen=seen, absent=absent, notices=answer.notices)
    )
    ended = _record_endings(sweep, records, answer, absent)
    try:
        cancel_jobs(sweep, backend, [record for record in records if record.key not in ended])
        sweep.notices.pop("cancelling", None)
    except BackendError as error:
        sweep.notices["cancelling"] = str(error)
    if backend.traits.hosted:
        fetch_logs(sweep, backend)


def _record_endings(
    sweep: OpenSweep, records: Sequence[AttemptRecord], answer: Poll, absent: dict[str, float]
) -> set[Key]:
    endings: dict[Key, Report] = {}
    with sweep.lock:
        sweep.refresh()
        for record in records:
            report = answer.reports.get(record.job_id)
            if report is None and (sweep.backend(record).direct or record.job_id in absent):
                report = _when_absent(sweep, record, answer.time, absent.get(record.job_id, 0))
            if report and report.left:
                endings[record.key] = report
        unstarted = [
            key
            for key, report in endings.items()
            if report.state == "lost" and not sweep.facts.get(key).claim
            if not sweep.backend(sweep.ledger.record(key)).traits.hosted
        ]
        void(sweep.folder, unstarted)  # so that it stays true

    def choose() -> list[Ended]:
        new = tuple((*key, r) for key, r in endings.items() if not sweep.ledger.record(key).ended)
        return [Ended(new)] if new else []

    if endings:
        sweep.decide(choose)
    return set(endings)


def _when_absent(
    sweep: OpenSweep, record: AttemptRecord, now: float, since: float
) -> Report | None:
    """What to make of a job that a good query did not show."""
    facts = sweep.facts.get(record.key)
    if facts.void or facts.exit:
        return None if sweep.backend(record).direct else Report(None, left=True)
    last_sign = sweep.facts.last_sign(record.key)
    if now - max(since, last_sign) <= sweep.ws.config.timing.lost:
        return None
    note = "the backend does not know this job, and it left no exit record"
    return Report("lost", left=True, note=note, finished=last_sign or None)
