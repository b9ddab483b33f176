"""What the policies do next. The same situation always gives the same actions."""

from __future__ import annotations

import math

from msgspec import Struct

from ftsweep.engine.policy.pending import Pending, attempts_before_draws, retry_rule
from ftsweep.engine.policy.situation import OpenAttempt, Situation
from ftsweep.store.decisions import Key
from ftsweep.sweep.recipe import Halving, Retry


class Actions(Struct):
    """What a tick should record. It also sends the attempts in `Pending.ready`."""

    stop: dict[Key, str] = {}  # with the reason
    withdraw: list[Key] = []  # queued jobs to take back, since the budget is spent
    retry: dict[Key, Retry] = {}
    complete: list[Key] = []  # timeouts that reached their last step
    release: list[str] = []  # trials whose canary has passed
    draw: int = 0  # how many draws a search makes now


def decide(situation: Situation, pending: Pending) -> Actions:
    """Choose the actions. `pending` is what `find_pending` made of this situation."""
    actions = Actions()
    for attempt in situation.attempts:
        if attempt.state == "waiting":
            if attempt.gate and attempt.gate.passed and not pending.spent:
                actions.release.append(attempt.key[0])
        elif attempt.state == "failed" and attempt.completed:
            actions.complete.append(attempt.key)
        elif attempt.cancelled:
            continue
        elif attempt.state == "failed":
            understood = attempt.settled and not attempt.unexplained
            if understood and not pending.spent and (rule := retry_rule(attempt)):
                actions.retry[attempt.key] = rule
        elif attempt.state == "running" and (reason := _stop_reason(attempt, situation)):
            actions.stop[attempt.key] = reason
        elif attempt.state == "queued" and pending.spent:
            actions.withdraw.append(attempt.key)
    if pending.draws_left:
        actions.draw = _draws_now(situation, pending, retries=len(actions.retry))
    return actions


def _draws_now(situation: Situation, pending: Pending, retries: int) -> int:
    """Enough to fill the search's round, once nothing waits to be sent."""
    attempts = attempts_before_draws(situation, pending)
    if any(attempt.state == "waiting" for attempt in attempts):
        return 0
    under_way = sum(not attempt.settled for attempt in attempts) + retries
    return max(0, min(pending.draws_left, situation.round_size - under_way))


def rung_step(halving: Halving, rung: int) -> float:
    return float(halving.min_steps * halving.eta**rung)


def _stop_reason(attempt: OpenAttempt, situation: Situation) -> str:
    policy = situation.policy
    if attempt.spared:
        return ""
    if policy.stop_diverged and attempt.diverged:
        return "it diverged"
    if policy.halving and attempt.scores:
        rung = len(attempt.scores) - 1
        rivals = situation.rungs[rung]
        place = 1 + sum(score < attempt.scores[rung] for score in rivals)
        kept = math.ceil(len(rivals) / policy.halving.eta)
        if place > kept:
            step = rung_step(policy.halving, rung)
            return f"it ranked {place} of {len(rivals)} at step {step:g}, and only {kept} go on"
    return ""
