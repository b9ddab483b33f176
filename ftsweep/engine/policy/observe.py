"""Describes a sweep to `decide`."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping

from ftsweep.engine.policy.decide import Canary, OpenAttempt, Situation, rung_step
from ftsweep.engine.policy.tpe import draws_left
from ftsweep.engine.state import Tracker
from ftsweep.metrics.cache import MetricCache
from ftsweep.metrics.summary import MetricSummary
from ftsweep.results import gpu_hours
from ftsweep.results.ranking import Ranking, main_ranking
from ftsweep.results.status import TrialStatus
from ftsweep.store.ledger import AttemptRecord, Ledger
from ftsweep.sweep.recipe import Halving, Policy


def needs_logs(tracker: Tracker) -> bool:
    """Whether any policy depends on what jobs print."""
    ledger, recipe = tracker.ledger, tracker.recipe
    retries = any(other.policy.retry for other in ledger.recipes.values())
    stops = recipe.policy.stop_diverged or recipe.policy.halving is not None
    return retries or stops or bool(ledger.gated) or draws_left(ledger, recipe) > 0


class Observer:
    """Remembers each trial's scores, since curves cost more to read than to compare."""

    def __init__(self) -> None:
        self._scores: dict[
            str, tuple[tuple[MetricSummary, Ranking, Halving], tuple[float, ...]]
        ] = {}

    def situation(
        self, tracker: Tracker, rows: Mapping[str, TrialStatus], metric_cache: MetricCache
    ) -> Situation:
        ledger, recipe, now = tracker.ledger, tracker.recipe, time.time()
        policy = recipe.policy
        idle = policy == Policy() and not needs_logs(tracker)
        if idle and all(record.call for record in tracker.open.values()):
            return Situation(policy=policy, seats=())
        scores: dict[str, tuple[float, ...]] = {}
        if policy.halving:
            by = main_ranking(recipe.metric, rows.values())
            for trial, row in rows.items():
                scores[trial] = self._scores_of(row, metric_cache, by, policy.halving)
        depth = max(map(len, scores.values()), default=0)
        records = dict(tracker.open)
        for trial in tracker.failed - ledger.replaced_by.keys():
            records[ledger.trials[trial][-1].key] = ledger.trials[trial][-1]
        canaries = {t: _canary(ledger, rows, t) for t in set(ledger.gated.values())}
        return Situation(
            policy=policy,
            seats=[
                _seat(tracker, record, rows[trial], scores.get(trial, ()), canaries)
                for (trial, _), record in records.items()
            ],
            gpu_hours=gpu_hours.used(rows.values(), now) if policy.max_gpu_hours else 0,
            rungs=[[s[rung] for s in scores.values() if len(s) > rung] for rung in range(depth)],
            draws_left=draws_left(ledger, recipe),
            round_size=policy.max_parallel or (recipe.search.startup if recipe.search else 1),
        )

    def _scores_of(
        self, row: TrialStatus, metric_cache: MetricCache, by: Ranking, halving: Halving
    ) -> tuple[float, ...]:
        """The metric at the first step at or past each rung. The last step is no rung."""
        basis = (row.summary, by, halving)
        known = self._scores.get(row.trial.id)
        if known is None or known[0] != basis:
            scores: list[float] = []
            end = row.summary.total_steps or math.inf
            logged = by.name in row.summary.metrics
            for step, value in (
                metric_cache.curves(row.trial, row.attempts).get(by.name, ()) if logged else ()
            ):
                while rung_step(halving, len(scores)) <= step < end:
                    scores.append(by.signed(value) if math.isfinite(value) else math.inf)
            if row.summary.diverged:  # its loss can read 0
                scores = [math.inf] * len(scores)
            known = self._scores[row.trial.id] = (basis, tuple(scores))
        return known[1]


def _canary(ledger: Ledger, rows: Mapping[str, TrialStatus], trial: str) -> Canary:
    """A retry's change would reach the other trials too, so it counts. A user's does not."""
    row, seen = rows[trial], {trial}
    while row.replaced_by and row.replaced_by not in seen:
        if not ledger.trials[row.replaced_by][0].entry.retried:
            break
        seen.add(row.replaced_by)
        row = rows[row.replaced_by]
    if row.trial.point.changes and not ledger.trials[row.trial.id][-1].entry.retried:
        return Canary(
            row.trial.id, False, f"the canary {row.trial.name} was changed, and they were not"
        )
    sound = row.state == "running" and row.summary.finite_loss and not row.summary.diverged
    why = row.summary.evidence[-1].strip() if row.summary.evidence else row.attempt.note
    ended = "failed" if row.state == "failed" else f"was {row.state}"
    error = f"the canary {row.trial.name} {ended}" + (f": {why}" if why else "")
    return Canary(row.trial.id, sound or row.state == "succeeded", error)


def _seat(
    tracker: Tracker,
    record: AttemptRecord,
    row: TrialStatus,
    scores: tuple[float, ...],
    canaries: Mapping[str, Canary],
) -> OpenAttempt:
    ledger, entry, standing = tracker.ledger, record.entry, tracker.standings[record.key]
    patience = tracker.ws.config.timing.lost
    newest = entry.number == len(row.attempts)
    retriable = newest and not record.declined and not row.replaced_by
    # Until it logs, its figures are the last attempt's. At the end, a stop would save nothing.
    judged = row.summary.step is not None and (row.summary.progress or 0) < 1
    judged = judged and (entry.number == 1 or row.summary.finite_loss)
    return OpenAttempt(
        key=record.key,
        state=standing.state,
        settled=standing.settled,
        cancelled=record.cancel is not None,
        cap=tracker.backend(record).traits.cap,
        batch=record.call.intent.token if record.call else "",
        throttle=record.call.intent.throttle if record.call else None,
        obstacle="" if record.call else tracker.obstacles.get(record.origin.shell, ""),
        blocked=any((entry.id, number) in tracker.open for number in range(1, entry.number)),
        gate=canaries.get(ledger.gated.get(entry.id, "")),
        spared=entry.spared,
        diverged=row.summary.diverged,
        scores=scores if judged else (),
        cause=row.cause,
        unexplained=record.key in tracker.unfetched and time.time() < record.left + patience,
        outdated=record.origin.recipe != ledger.newest_recipe,
        rules=ledger.recipes[record.origin.recipe].policy.retry if retriable else (),
        retried=entry.retried,
    )
