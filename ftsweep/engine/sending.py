"""The submission protocol: record the intent, submit once, record the answer or find it."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ftsweep.backends.contract import Answer, Backend, Batch
from ftsweep.backends.runner_spec import runner_spec
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.engine.policy.decide import share
from ftsweep.engine.polling import patience
from ftsweep.errors import BackendError, FtsweepError, StoreError
from ftsweep.store import decisions as d
from ftsweep.store.job_records import void
from ftsweep.store.ledger import AttemptRecord, Call
from ftsweep.store.runner_archive import runner_command, write_jobs
from ftsweep.sweep.phrases import counted
from ftsweep.threads import each


def send(sweep: OpenSweep, sent: Callable[[int], None] | None = None, now: bool = False) -> None:
    """Send whatever may go. After a deferral that waits a while, unless it must be `now`."""
    with sweep.lock:
        ledger, size = sweep.ledger, None
        if ledger.deferral and not now:
            rest = sweep.ws.config.timing.poll * (1 if ledger.ended_since_deferral else 4)
            if time.time() - ledger.deferral.answered < rest:
                return
            size = max(1, ledger.ended_since_deferral)
    while wave := _record_intents(sweep, size):
        answers = _submit(sweep, *wave)
        sweep.record(*(d.Sent(b.token, a.outcome, a.ids, a.message) for b, a in answers))
        for batch, answer in answers:
            if answer.outcome == "unknown" and wave[0].traits.hosted:
                with contextlib.suppress(BackendError):  # a later tick looks again
                    look_up(sweep, ledger.calls[batch.token])
        if sent:
            sent(sum(len(b.jobs) for b, answer in answers if answer.outcome != "deferred"))
        deferred = next(((b, a) for b, a in answers if a.outcome == "deferred"), None)
        if deferred:
            tried, hint = len(deferred[0].jobs), deferred[1].retry_size
            size = tried // 2 if hint is None else min(hint, tried - 1)
            if size <= 0:
                return
        elif size:
            size *= 2


def _record_intents(sweep: OpenSweep, size: int | None) -> tuple[Backend, list[Batch]] | None:
    while True:
        with sweep.lock:
            sweep.status(logs=False)
            ready = [r for r in map(sweep.ledger.record, sweep.plan.send) if _may_send(sweep, r)]
            if not ready:
                return None
            first, room, length = ready[0], sweep.plan.room, sweep.ledger.length
            backend, alike = sweep.backend(first), (first.origin, first.trial.kind)
            ready = [record for record in ready if (record.origin, record.trial.kind) == alike]
            # A hosted job has no start claim, so few are put in doubt at a time.
            ready = ready[: backend.parallel_calls if backend.traits.hosted else size]
            jobs = [sweep.job(record) for record in ready]
        try:
            groups = [
                [(job.trial.id, job.attempt) for job in group] for group in backend.group(jobs)
            ]
        except BackendError as error:
            sweep.notices["sending"] = str(error)
            return None
        sweep.notices.pop("sending", None)
        throttles: Sequence[int | None] = [None] * len(groups)
        if room is not None and backend.traits.cap == "throttle" and len(ready) > room:
            throttles = share(room, list(map(len, groups)))
        intents = tuple(
            d.Intent(os.urandom(6).hex(), tuple(group), throttle)
            for group, throttle in zip(groups, throttles, strict=True)
            if throttle != 0
        )
        with sweep.lock:
            if sweep.ledger.length == length and sweep.journal.publish([d.Sending(intents)]):
                return backend, [_batch(sweep, intent) for intent in intents]


def _may_send(sweep: OpenSweep, record: AttemptRecord) -> bool:
    """A keeper has one shell's secrets, and must not pass them off as another's."""
    shell = record.origin.shell
    secret = sweep.ledger.shells[shell].secrets and not sweep.backend(record).direct
    return not secret or sweep.keeper_of in (None, shell)


def _batch(sweep: OpenSweep, intent: d.Intent) -> Batch:
    members = [sweep.ledger.record(key) for key in intent.members]
    return sweep.batch(intent.token, members, intent.throttle)


def _submit(sweep: OpenSweep, backend: Backend, wave: list[Batch]) -> list[tuple[Batch, Answer]]:
    put_off: list[Answer] = []

    def submit(batch: Batch) -> tuple[Batch, Answer]:
        if put_off:
            return batch, put_off[0]
        if not backend.traits.hosted and not backend.direct:
            specs = (runner_spec(job, backend.host.timing) for job in batch.jobs)
            try:
                jobs = write_jobs(sweep.folder, batch.token, specs)
                batch = replace(batch, runner=(*runner_command(sweep.folder), jobs))
            except StoreError as error:
                return batch, Answer("deferred", message=str(error), retry_size=0)
        try:
            answer = backend.submit(batch)
        except (FtsweepError, OSError) as error:
            answer = Answer("unknown", message=str(error))
        if answer.outcome == "deferred":
            put_off.append(answer)
        return batch, answer

    return each(submit, wave, backend.parallel_calls)


def reconcile(sweep: OpenSweep, fresh: bool = False) -> None:
    """Look for the jobs of calls that have no answer."""
    timing = sweep.ws.config.timing
    with sweep.lock:
        calls = list(sweep.ledger.unanswered.values())
    sweep.notices.pop("finding", None)
    for call in calls:
        age = time.time() - call.time
        backend = sweep.backend(sweep.ledger.record(call.intent.members[0]))
        pause = patience(age, timing)
        in_flight = call.outcome is None and age < pause
        if not (fresh or backend.direct or (not in_flight and sweep.due(call.intent.token, pause))):
            continue
        try:
            if not look_up(sweep, call) and age > timing.grace:
                _abandon(sweep, call, backend)
        except BackendError as error:
            sweep.notices["finding"] = str(error)
            return


def look_up(sweep: OpenSweep, call: Call) -> bool:
    """Adopt the call's jobs if the backend has them."""
    with sweep.lock:
        members = [sweep.ledger.record(key) for key in call.intent.members]
        batch = sweep.batch(call.intent.token, members)
    ids = sweep.backend(members[0]).find(batch)
    if ids is not None:
        found = [d.Sent(call.intent.token, "accepted", ids)]
        sweep.decide(lambda: [] if any(record.job_id for record in members) else found)
    return ids is not None


def _abandon(sweep: OpenSweep, call: Call, backend: Backend) -> None:
    token, ledger, hosted = call.intent.token, sweep.ledger, backend.traits.hosted

    def choose() -> list[d.Change]:
        if token not in ledger.unanswered:
            return []
        if hosted:
            why = f" ({call.message})" if call.message else ""
            doubt = f"{backend.traits.title} gave no answer{why} and does not list this job"
            return [
                d.Sent(token, "abandoned", message=f"{doubt}; check there, then resubmit or cancel")
            ]
        void(sweep.folder, call.intent.members)
        sweep.refresh()
        facts = [sweep.facts.get(key) for key in call.intent.members]
        if token not in ledger.unanswered or not all(fact.claim for fact in facts):
            return []  # a job's claim exists, and this host cannot see it yet
        members = [ledger.record(key) for key in call.intent.members]
        again = [r for r, fact in zip(members, facts, strict=True) if fact.void and not r.cancel]
        ids = tuple(fact.start.job if fact.start else "" for fact in facts)
        changes: list[d.Change] = [d.Sent(token, "abandoned", ids)]
        if again := [r for r in again if r is ledger.trials[r.entry.id][-1]]:
            note = f"Sent {counted(len(again))} again: the submission never reached the backend."
            changes += [*next_attempts(again), d.Noted(note)]
        return changes

    sweep.decide(choose)


def next_attempts(records: Sequence[AttemptRecord]) -> list[d.Change]:
    """Approve the same again, for attempts that never got to run."""
    entries: dict[d.Origin, list[d.Entry]] = {}
    for record in records:
        entry = replace(record.entry, number=record.entry.number + 1, trial=None, gated=False)
        entries.setdefault(record.origin, []).append(entry)
    return [d.Approved(origin, tuple(group)) for origin, group in entries.items()]
