"""Cancelling, resubmitting and releasing. Each names the attempts that the user saw."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ftsweep.conventions.secrets import is_secret
from ftsweep.engine import code_snapshot as codes
from ftsweep.engine.approval import Origins
from ftsweep.engine.environment import current_shell
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.engine.policy.tpe import draws_left
from ftsweep.engine.polling import cancel_jobs, enforce_cancels
from ftsweep.engine.revisions import Revisions
from ftsweep.engine.sending import look_up
from ftsweep.engine.tick import advance
from ftsweep.errors import BackendError, InputError, Problem
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.store import decisions as d
from ftsweep.store.ledger import AttemptRecord
from ftsweep.sweep.phrases import counted, some
from ftsweep.sweep.states import ENDED
from ftsweep.sweep.trial import Trial


def _is_live(sweep: OpenSweep, record: AttemptRecord) -> bool:
    return record.cancel is None and sweep.standings[record.key].state not in ENDED


def _names(records: Sequence[AttemptRecord]) -> str:
    return some([record.trial.name for record in records])


def _chosen(sweep: OpenSweep, rows: Sequence[TrialStatus] | None) -> list[AttemptRecord]:
    """The newest attempts of these trials, and of any that have since replaced them."""
    ledger = sweep.ledger
    trials = list(ledger.trials) if rows is None else [row.trial.id for row in rows]
    known = set(trials) | {row.replaced_by for row in rows or ()}
    for trial in trials:
        if (new := ledger.replaced_by.get(trial)) and new not in known:
            known.add(new)
            trials.append(new)
    return [ledger.trials[trial][-1] for trial in trials]


def cancel(sweep: OpenSweep, rows: Sequence[TrialStatus] | None) -> str:
    """Cancel these trials, or with None all. Leaving none open also ends a search."""
    live: list[AttemptRecord] = []

    def choose() -> list[d.Change]:
        sweep.status(logs=False)
        newest = _chosen(sweep, rows)
        live[:] = [record for record in newest if _is_live(sweep, record)]
        keys = {record.key: None for record in live}
        changes: list[d.Change] = []
        if live:
            changes += [d.Cancelled(tuple(keys)), d.Noted(f"You cancelled {_names(live)}.")]
        failed = [r.key for r in newest if r.trial.id in sweep.failed and not r.declined]
        if failed and sweep.plan.retries_due:
            changes.append(d.Declined(tuple(failed)))
        others = any(key not in keys and _is_live(sweep, r) for key, r in sweep.open.items())
        if draws_left(sweep.ledger, sweep.recipe) and not others:
            changes += [d.Halted(), d.Noted("The search ended: you cancelled all of its trials.")]
        return changes

    halted = sweep.ledger.halted
    sweep.decide(choose)
    ended = " The search has ended; submitting again resumes it." * (sweep.ledger.halted > halted)
    if not live:
        return ended.strip() or "Nothing to cancel: already ended or stopping."
    return f"Cancelled {counted(len(live))}.{ended}{_end_jobs(sweep, live)}"


def _end_jobs(sweep: OpenSweep, records: Sequence[AttemptRecord]) -> str:
    """Return a remark if a backend could not be told."""
    enforce_cancels(sweep)
    try:
        for kind in {record.trial.kind for record in records}:
            sent = [r for r in records if r.trial.kind == kind and r.key in sweep.ledger.in_backend]
            cancel_jobs(sweep, sweep.ws.backend(kind), sent)
    except BackendError as error:
        return f" The backend could not be told, and will be on a later tick: {error}"
    return ""


def resubmit(
    sweep: OpenSweep,
    rows: Sequence[TrialStatus],
    changes: Sequence[str] = (),
    fresh: bool = False,
    current_code: bool = False,
) -> str:
    """A new attempt for each row, or a linked new trial where `changes` alter its identity.

    A row that someone else has resubmitted since it was read, or that has since succeeded, is
    left alone. Raises InputError or BackendError before anything is cancelled.
    """
    ledger, shell = sweep.ledger, current_shell(sweep.ws, [row.trial for row in rows])
    for key, _, value in (change.partition("=") for change in changes):
        if is_secret(key[4:] if key.startswith("env.") else "", value):
            remedy = "Export it in this shell and resubmit without it; jobs get it from there."
            raise InputError(Problem("this secret would be written down", remedy, key))
    with sweep.lock:
        sweep.refresh()
        records = [ledger.record((row.trial.id, row.attempt.number)) for row in rows]
        revisions = Revisions(sweep)
        revised = [revisions.revise(record, changes) for record in records]
    # A local job gets this shell's devices, which may be fewer.
    ask = changes or any(sweep.backend(record).direct for record in records)
    trials = _checked(sweep, records, revised) if ask else revised
    for record in records:
        if record.call and record.call.outcome == "abandoned" and not record.job_id:
            look_up(sweep, record.call)  # a last look, since a hosted job has no start claim
    code_for = functools.cache(lambda key, outputs: _code(sweep, key, outputs, current_code))
    again: list[AttemptRecord] = []
    live: list[AttemptRecord] = []

    def choose() -> list[d.Change]:
        origins, revisions = Origins(ledger, shell), Revisions(sweep)
        origin_of = functools.cache(lambda recipe, code: origins.of(ledger.recipes[recipe], code))
        again.clear()
        for row, record, trial in zip(rows, records, trials, strict=True):
            if record is not ledger.trials[record.trial.id][-1]:
                continue
            finished = sweep.standings[record.key].state == "succeeded"
            if finished and row.state not in ENDED and trial.id == record.trial.id:
                continue
            code = code_for(record.origin.code, Path(record.trial.dir).parent)
            spared = record.entry.spared or sweep.standings[record.key].state == "stopped"
            entry = d.Entry("", fresh=fresh, spared=spared)
            if revisions.add(record, trial, origin_of(record.origin.recipe, code), entry):
                again.append(record)
        live[:] = [record for record in again if _is_live(sweep, record)]
        if not again:
            return revisions.changes()
        how = (f" with {'; '.join(changes)}" if changes else "") + (", fresh" if fresh else "")
        return [
            origins.defined,
            d.Cancelled(tuple(record.key for record in live)),
            *revisions.changes(),
            d.Noted(f"You resubmitted {_names(again)}{how}."),
        ]

    sweep.decide(choose)
    remark = _end_jobs(sweep, live)
    advance(sweep, now=True)
    if left := len(rows) - len(again):
        remark += f" {left:,} had already been resubmitted, or had run with those values."
    return f"Resubmitted {counted(len(again))}.{remark}"


def doubts(sweep: OpenSweep, rows: Sequence[TrialStatus], changes: Sequence[str]) -> list[str]:
    """What the user should hear before `resubmit` with these changes. Raises InputError."""
    if not changes:
        return []
    from ftsweep.checks.keys import new_parameter
    from ftsweep.expansion.flags import flag_values

    with sweep.lock:
        revisions = Revisions(sweep)
        records = [sweep.ledger.record((row.trial.id, row.attempt.number)) for row in rows]
        pairs = [(r.trial, revisions.revise(r, changes)) for r in records]
        changed = {new.id: new for old, new in pairs if new.id != old.id}
        known = [new.name for new in changed.values() if new.id in sweep.attempts]
    keys = {k for old, _ in pairs for k in (*old.params, *old.labels, *flag_values(old.argv))}
    names = (change.partition("=")[0].strip() for change in changes)
    found = [f"{n}: {p.message}. {p.remedy}" for n in names for p in new_parameter(n, keys)]
    if len(changed) < (count := sum(old.id != new.id for old, new in pairs)):
        found.append(f"With these values {count:,} trials become {len(changed):,}.")
    if known:
        found.append(
            f"The sweep already has these values in {some(known)}, which will not run again"
            " if it has succeeded or is under way."
        )
    return found


def backends(rows: Sequence[TrialStatus]) -> str:
    """Where these trials run again: each on its own backend, not the sweep's newest."""
    return " and ".join(sorted({row.attempt.backend for row in rows}))


def _checked(
    sweep: OpenSweep, records: Sequence[AttemptRecord], trials: Sequence[Trial]
) -> list[Trial]:
    """The changed trials, completed by their backends, which have agreed to take them."""
    checked = list(trials)
    for kind in {trial.kind for trial in trials}:
        backend = sweep.ws.backend(kind)
        places = [index for index, trial in enumerate(trials) if trial.kind == kind]
        jobs = []
        for index, trial in zip(places, backend.complete([trials[i] for i in places]), strict=True):
            checked[index] = trial
            jobs.append(replace(sweep.job(records[index]), trial=trial))
            backend.plan(jobs[-1])
        if refusals := backend.check(jobs).refusals:
            raise BackendError(*refusals)
    return checked


def _code(sweep: OpenSweep, key: str, outputs: Path, current: bool) -> d.Code:
    old = sweep.ledger.codes[key]
    if old.snapshot and not current:
        if not Path(old.snapshot).is_dir():
            remedy = "Resubmit with the current code (--current-code)."
            raise InputError(Problem("the frozen code is gone", remedy, file=old.snapshot))
        return old
    code = codes.current_code(old.root)
    return codes.freeze(code, outputs, sweep.ws.home) if old.snapshot else code


def held_rows(status: SweepStatus) -> list[TrialStatus]:
    """The trials behind a canary that failed."""
    return [row for row in status.rows if row.attempt.stuck and row.attempt.note.startswith("held")]


def release(sweep: OpenSweep) -> str:
    """Let the trials go that wait for a canary."""
    released = 0

    def choose() -> list[d.Change]:
        nonlocal released
        released = len(sweep.ledger.gated)
        note = d.Noted(f"You released {counted(released)}.")
        return [d.Released(tuple(sweep.ledger.gated)), note] if released else []

    sweep.decide(choose)
    advance(sweep, now=True)
    return f"Released {counted(released)}." if released else "No trial waits for a canary."
