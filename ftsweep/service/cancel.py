"""Cancelling trials."""

from __future__ import annotations

from collections.abc import Sequence

from ftsweep import debug
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.engine.policy.tpe import draws_left
from ftsweep.engine.polling import cancel_jobs, enforce_cancels
from ftsweep.errors import BackendError
from ftsweep.service.outcomes import Cancelled
from ftsweep.service.selection import Selection
from ftsweep.store import decisions as d
from ftsweep.store.ledger import AttemptRecord
from ftsweep.sweep.phrases import some
from ftsweep.sweep.states import ENDED


def cancel(sweep: OpenSweep, selection: Selection) -> Cancelled:
    """Cancel the selected trials. Leaving none open also ends a search."""
    if not (selection.rows or selection.whole_sweep):
        return Cancelled()
    live: list[AttemptRecord] = []

    def choose() -> list[d.Change]:
        sweep.status(logs=False)
        newest = _newest_attempts(sweep, selection)
        live[:] = [record for record in newest if is_live(sweep, record)]
        keys = {record.key: None for record in live}
        changes: list[d.Change] = []
        if live:
            changes += [d.Cancelled(tuple(keys)), d.Noted(f"You cancelled {trial_names(live)}.")]
        failed = [r.key for r in newest if r.trial.id in sweep.failed and not r.declined]
        if failed and sweep.plan.retries_due:
            changes.append(d.Declined(tuple(failed)))
        others = any(key not in keys and is_live(sweep, r) for key, r in sweep.open.items())
        if draws_left(sweep.ledger, sweep.recipe) and not others:
            changes += [d.Halted(), d.Noted("The search ended: you cancelled all of its trials.")]
        return changes

    was_halted = sweep.ledger.halted
    sweep.decide(choose)
    return Cancelled(
        count=len(live),
        ended_search=sweep.ledger.halted and not was_halted,
        unreachable=end_jobs(sweep, live) if live else "",
    )


def _newest_attempts(sweep: OpenSweep, selection: Selection) -> list[AttemptRecord]:
    """The newest attempts of these trials, and of any that have since replaced them."""
    ledger = sweep.ledger
    if selection.whole_sweep:
        return [attempts[-1] for attempts in ledger.trials.values()]
    trials = [row.trial.id for row in selection.rows]
    known = set(trials) | {row.replaced_by for row in selection.rows}
    for trial in trials:
        if (new := ledger.replaced_by.get(trial)) and new not in known:
            known.add(new)
            trials.append(new)
    return [ledger.trials[trial][-1] for trial in trials]


def is_live(sweep: OpenSweep, record: AttemptRecord) -> bool:
    """Whether the attempt has neither ended nor been cancelled."""
    return record.cancel is None and sweep.standings[record.key].state not in ENDED


def trial_names(records: Sequence[AttemptRecord]) -> str:
    """The first few names, for a line of history."""
    return some([record.trial.name for record in records])


def end_jobs(sweep: OpenSweep, records: Sequence[AttemptRecord]) -> str:
    """Tell the backends of cancelled attempts. Return why one could not be told, if so."""
    enforce_cancels(sweep)
    try:
        for kind in {record.trial.kind for record in records}:
            sent = [r for r in records if r.trial.kind == kind and r.key in sweep.ledger.in_backend]
            cancel_jobs(sweep, sweep.ws.backend(kind), sent)
    except BackendError as error:
        debug.swallowed(error)
        return str(error)
    return ""
