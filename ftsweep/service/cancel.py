"""Cancelling trials."""

from __future__ import annotations

from collections.abc import Sequence

from ftsweep import debug
from ftsweep.engine.approval import trial_names
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.engine.policy.tpe import draws_left
from ftsweep.engine.polling import cancel_jobs, enforce_cancels
from ftsweep.errors import BackendError
from ftsweep.service.outcomes import Cancelled
from ftsweep.service.selection import Selection
from ftsweep.store import decisions as d
from ftsweep.store.ledger import AttemptRecord


def cancel(sweep: OpenSweep, selection: Selection) -> Cancelled:
    """Cancel the selected trials. Leaving none open also ends a search."""
    if not (selection.rows or selection.whole_sweep):
        return Cancelled()
    live: list[AttemptRecord] = []

    def choose() -> list[d.Change]:
        sweep.observe()
        newest = _newest_attempts(sweep, selection)
        live[:] = [record for record in newest if sweep.is_live(record)]
        keys = {record.key: None for record in live}
        changes: list[d.Change] = []
        if live:
            changes += [d.Cancelled(tuple(keys)), d.Noted(f"You cancelled {trial_names(live)}.")]
        failed = [r.key for r in newest if r.trial.id in sweep.failed and not r.declined]
        if failed and sweep.pending.retries_due:
            changes.append(d.Declined(tuple(failed)))
        others = any(key not in keys and sweep.is_live(r) for key, r in sweep.open.items())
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
        return [ledger.newest(trial) for trial in ledger.trial_ids()]
    trials = [row.trial.id for row in selection.rows]
    known = set(trials) | {row.replaced_by for row in selection.rows}
    for trial in trials:
        if (new := ledger.replaced_by.get(trial)) and new not in known:
            known.add(new)
            trials.append(new)
    return [ledger.newest(trial) for trial in trials]


def end_jobs(sweep: OpenSweep, records: Sequence[AttemptRecord]) -> str:
    """Tell the backends of cancelled attempts. Return why one could not be told, if so."""
    enforce_cancels(sweep)
    try:
        for kind in {record.kind for record in records}:
            sent = [r for r in records if r.kind == kind and r.key in sweep.ledger.in_backend]
            cancel_jobs(sweep, kind, sent)
    except BackendError as error:
        debug.swallowed(error)
        return str(error)
    return ""
