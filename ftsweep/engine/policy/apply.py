"""Turns a plan into one decision, with a line of history for each thing that it does."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean

from msgspec.structs import replace

from ftsweep.backends.contract import Check
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.engine.policy.tpe import ask, recorded_draws, search_key
from ftsweep.engine.revisions import Revisions, grid_of
from ftsweep.engine.sending import next_attempts
from ftsweep.errors import BackendError, InputError
from ftsweep.results.ranking import main_ranking
from ftsweep.results.status import TrialStatus
from ftsweep.store import decisions as d
from ftsweep.sweep.phrases import counted, some
from ftsweep.sweep.states import CAUSES, ENDED
from ftsweep.sweep.trial import Trial


def enact(sweep: OpenSweep) -> bool:
    """Two tickers cannot both do a thing: the second loses the decision's number."""

    def choose() -> list[d.Change]:
        sweep.status(logs=False)
        changes = [*_canary(sweep), *_stops(sweep), *_withdrawals(sweep), *_retries(sweep)]
        return changes or list(_draws(sweep))

    acted = False
    while sweep.decide(choose):
        acted = True
    return acted


def _canary(sweep: OpenSweep) -> Iterator[d.Change]:
    plan, ledger = sweep.plan, sweep.ledger
    if plan.release:
        yield d.Released(tuple(plan.release))
        yield d.Noted(f"Released {counted(len(plan.release))}: the canary is sound.")
    elif plan.held:
        why = next(
            hold.note for key, hold in plan.holds.items() if key[0] in ledger.gated and hold.stuck
        )
        note = f"The other trials are {why}"
        if all(text != note for _, text in ledger.history):
            yield d.Noted(note)


def _stops(sweep: OpenSweep) -> Iterator[d.Change]:
    for key, reason in sweep.plan.stop.items():
        yield d.Cancelled((key,), by_policy=True, reason=reason)
        yield d.Noted(f"Stopped {sweep.rows[key[0]].trial.name}: {reason}.")


def _withdrawals(sweep: OpenSweep) -> Iterator[d.Change]:
    budget, keys = sweep.recipe.policy.max_gpu_hours, sweep.plan.withdraw
    if not sweep.plan.spent:
        return
    reason = f"the budget of {budget:g} GPU hours is spent"
    if keys:
        yield d.Cancelled(tuple(keys), by_policy=True, reason=reason)
        yield from next_attempts([sweep.ledger.record(key) for key in keys])
    note = f"Nothing new starts: {reason}."
    if all(text != note for _, text in sweep.ledger.history):
        yield d.Noted(note)


def _shape(trial: Trial) -> str:
    return repr((trial.resources, trial.settings))


def _retries(sweep: OpenSweep) -> Iterator[d.Change]:
    revisions = Revisions(sweep)
    checks: dict[str, Check] = {}
    for key, rule in sweep.plan.retry.items():
        record, cause = sweep.ledger.record(key), sweep.rows[key[0]].cause or "error"
        name, retried = record.trial.name, (*record.entry.retried, cause)
        try:
            (trial,) = sweep.backend(record).complete([revisions.revise(record, rule.changes)])
            backend, job = sweep.backend(record), replace(sweep.job(record), trial=trial)
            backend.plan(job)
            # Not a direct backend's check: it would judge by the devices of whoever ticks.
            if not backend.direct and _shape(trial) != _shape(record.trial):
                if _shape(trial) not in checks:
                    checks[_shape(trial)] = backend.check([job])
                if refusals := checks[_shape(trial)].refusals:
                    raise InputError(*refusals)
            entry = d.Entry("", fresh=not rule.resume, retried=retried)
            added = revisions.add(record, trial, record.origin, entry)
            why_not = "" if added else f"{trial.name} already has those values"
        except InputError as error:
            why_not = str(error)
        except BackendError:  # it cannot be asked now, so a later tick retries
            continue
        if why_not:
            yield d.Declined((key,))
            yield d.Noted(f"Did not retry {name}: {why_not}")
        else:
            renamed = f" as {trial.name}" if trial.name != name else ""
            changed = f" with {'; '.join(rule.changes)}" if rule.changes else ""
            yield d.Noted(f"Retried {name}{renamed}{changed}: {CAUSES.get(cause, cause)}.")
    yield from revisions.changes()


def _draws(sweep: OpenSweep) -> Iterator[d.Change]:
    ledger, recipe = sweep.ledger, sweep.recipe
    if not sweep.plan.draw or recipe.search is None or ledger.current is None:
        return
    earlier = recorded_draws(ledger, recipe) or []
    try:
        scores = _scores(sweep)
        draws = ask(recipe.search, earlier, scores, sweep.plan.draw)
        fresh = [trial for trial in grid_of(sweep, recipe, draws) if trial.id not in ledger.trials]
    except (ImportError, InputError) as error:
        yield d.Halted()
        yield d.Noted(f"The search ended early: {error}")
        return
    trials = sweep.ws.backend(recipe.kind).complete(fresh)
    yield d.Drawn(search_key(recipe.search), tuple(draws))
    origin = ledger.current
    if ledger.shells[origin.shell].secrets and sweep.keeper_of in ledger.shells:
        origin = replace(origin, shell=sweep.keeper_of)  # the only secrets that it can pass on
    yield d.Approved(origin, tuple(d.Entry(trial.id, trial=trial) for trial in trials))
    names = some([trial.name for trial in trials]) or "values that have already run"
    results = sum(score is not None for score in scores.values())
    yield d.Noted(f"The search chose {names}, from {counted(results, 'result')}.")


def _scores(sweep: OpenSweep) -> dict[int, float | None]:
    """For each draw whose trials have all ended, their mean; lower is better."""
    recipe, ledger = sweep.recipe, sweep.ledger
    assert recipe.search is not None
    by = main_ranking(recipe.metric, sweep.rows.values())
    space = search_key(recipe.search)
    ours = {key for key, r in ledger.recipes.items() if r.search and search_key(r.search) == space}
    by_draw: dict[int, list[TrialStatus]] = {}
    for trial, row in sweep.rows.items():
        searched = ledger.trials[trial][-1].origin.recipe in ours and not row.replaced_by
        if searched and row.trial.point.draw is not None:
            by_draw.setdefault(row.trial.point.draw, []).append(row)
    scores: dict[int, float | None] = {}
    for draw, rows in by_draw.items():
        if all(row.state in ENDED for row in rows):
            ended = (by.score(row) for row in rows if row.state in ("succeeded", "stopped"))
            values = [value for value in ended if value is not None]
            scores[draw] = by.signed(fmean(values)) if values else None
    return scores
