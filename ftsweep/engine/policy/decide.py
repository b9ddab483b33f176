"""What should happen next in a sweep. Pure: the same situation gives the same plan."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from ftsweep.store.decisions import Key
from ftsweep.sweep.attempt import HoldReason
from ftsweep.sweep.recipe import Halving, Policy, Retry
from ftsweep.sweep.states import State

SPENT = "the GPU-hour budget is spent; raise policy.max_gpu_hours and submit again"


class Canary(Struct, frozen=True):
    trial: str
    passed: bool = False
    error: str = ""  # what to say if it has ended without passing


class OpenAttempt(Struct, frozen=True, kw_only=True):
    """An attempt that is still open, or that failed and might be retried."""

    key: Key
    state: State
    settled: bool = False
    cancelled: bool = False
    cap: str = "hold"  # its backend's; see Traits
    batch: str = ""
    throttle: int | None = None
    obstacle: str = ""  # what this process lacks to send it
    blocked: bool = False  # the trial's previous job has not left the backend
    gate: Canary | None = None  # what it waits for
    spared: bool = False
    diverged: bool = False
    scores: tuple[float, ...] = ()  # at each rung that it has passed; lower is better
    cause: str | None = None
    unexplained: bool = False  # its log is still being fetched, and may show another cause
    outdated: bool = False  # trials of an edited preset have been approved since
    rules: tuple[Retry, ...] = ()
    retried: tuple[str, ...] = ()


class Situation(Struct, frozen=True, kw_only=True):
    policy: Policy
    seats: Sequence[OpenAttempt]
    gpu_hours: float = 0
    rungs: Sequence[Sequence[float]] = ()  # every trial's score at each rung
    draws_left: int = 0
    round_size: int = 1  # how many trials a search keeps open


class Hold(Struct, frozen=True):
    """Why an attempt waits."""

    reason: HoldReason
    note: str
    stuck: bool = False


class Actions(Struct):
    stop: dict[Key, str] = {}  # with the reason
    withdraw: list[Key] = []  # queued jobs to take back, since the budget is spent
    retry: dict[Key, Retry] = {}
    retries_due: int = 0  # those too whose job has yet to leave
    spent: bool = False  # the budget
    release: list[str] = []  # trials whose canary has passed
    held: int = 0  # behind a canary that failed
    draw: int = 0
    draws_left: int = 0
    draws_held: int = 0  # by the budget
    send: list[Key] = []
    room: int | None = None  # how many of those may run at once
    holds: dict[Key, Hold] = {}


def decide(situation: Situation) -> Actions:
    policy, plan = situation.policy, Actions()
    spent = policy.max_gpu_hours is not None and situation.gpu_hours >= policy.max_gpu_hours
    plan.spent = spent
    alive = set()
    for seat in situation.seats:
        rule = None if spent else retry_rule(seat)
        unsure = seat.unexplained and seat.state == "failed" and bool(seat.rules) and not spent
        if rule or unsure or not seat.settled:
            alive.add(seat.key[0])
        if rule or unsure:
            plan.retries_due += 1
            if rule and seat.settled and not unsure:
                plan.retry[seat.key] = rule
        elif seat.cancelled:
            continue
        elif seat.state == "running" and (reason := _stop_reason(seat, situation)):
            plan.stop[seat.key] = reason
        elif seat.state == "queued" and spent:
            plan.withdraw.append(seat.key)
    ready = _sort_out_waiting(situation, plan, alive)
    _fill_room(situation, plan, ready)
    _plan_draws(situation, plan)
    return plan


def _plan_draws(situation: Situation, plan: Actions) -> None:
    """Trials that are stuck behind an earlier preset's canary do not hold up its correction."""
    stuck = {key for key, hold in plan.holds.items() if hold.stuck}
    seats = [s for s in situation.seats if not (s.outdated and s.gate and s.key in stuck)]
    if plan.spent:
        plan.draws_held = situation.draws_left
    elif not any(seat.key in stuck for seat in seats):
        plan.draws_left = situation.draws_left
        open_seats = sum(not seat.settled for seat in seats) + len(plan.retry)
        if not any(seat.state == "waiting" for seat in seats):
            plan.draw = max(0, min(situation.draws_left, situation.round_size - open_seats))


def retry_rule(seat: OpenAttempt) -> Retry | None:
    """The first rule for its cause that has tries left. A refusal must be named to count."""
    if seat.state != "failed" or seat.cancelled:
        return None
    left, used = [rule.times for rule in seat.rules], None
    for cause in (*seat.retried, seat.cause):  # each earlier retry spent a try of one rule
        fitting = (
            n
            for n, rule in enumerate(seat.rules)
            if left[n] and (cause in rule.causes or (not rule.causes and cause != "rejected"))
        )
        if (used := next(fitting, None)) is not None:
            left[used] -= 1
    return None if used is None else seat.rules[used]


def rung_step(halving: Halving, rung: int) -> float:
    return float(halving.min_steps * halving.eta**rung)


def _stop_reason(seat: OpenAttempt, situation: Situation) -> str:
    policy = situation.policy
    if seat.spared:
        return ""
    if policy.stop_diverged and seat.diverged:
        return "it diverged"
    if policy.halving and seat.scores:
        rung = len(seat.scores) - 1
        rivals = situation.rungs[rung]
        place = 1 + sum(score < seat.scores[rung] for score in rivals)
        kept = math.ceil(len(rivals) / policy.halving.eta)
        if place > kept:
            step = rung_step(policy.halving, rung)
            return f"it ranked {place} of {len(rivals)} at step {step:g}, and only {kept} go on"
    return ""


def _sort_out_waiting(situation: Situation, plan: Actions, alive: set[str]) -> list[OpenAttempt]:
    """Give each waiting attempt its hold, and return those that have none."""
    ready = []
    for seat in situation.seats:
        if seat.state != "waiting":
            continue
        if plan.spent:
            plan.holds[seat.key] = Hold("budget", SPENT, stuck=True)
        elif seat.gate and (seat.gate.passed or seat.gate.trial in alive):
            if seat.gate.passed:
                plan.release.append(seat.key[0])
            plan.holds[seat.key] = Hold("canary", "waits for the canary")
        elif seat.gate:
            plan.held += 1
            plan.holds[seat.key] = Hold("failed_canary", f"held: {seat.gate.error}", stuck=True)
        elif seat.obstacle:
            plan.holds[seat.key] = Hold("secrets", seat.obstacle, stuck=True)
        elif seat.blocked:
            plan.holds[seat.key] = Hold("previous_job", "waits for its previous job to leave")
        else:
            ready.append(seat)
    return ready


def places_in_use(seats: Sequence[OpenAttempt]) -> int:
    """The most jobs that those already sent can run at once."""
    sent = Counter((s.batch, s.throttle) for s in seats if s.batch and not s.settled)
    return sum(min(jobs, throttle or jobs) for (_, throttle), jobs in sent.items())


def _fill_room(situation: Situation, plan: Actions, ready: list[OpenAttempt]) -> None:
    limit = situation.policy.max_parallel
    if limit is None:
        plan.send = [seat.key for seat in ready]
        return
    room = plan.room = max(0, limit - places_in_use(situation.seats))
    # An array keeps its throttle, so one that began with part of the room would never get more.
    throttled = room == limit and all(seat.cap == "throttle" for seat in ready)
    for seat in ready:
        if seat.cap == "own" or throttled:
            plan.send.append(seat.key)
        elif room:
            room -= 1
            plan.send.append(seat.key)
        else:
            plan.holds[seat.key] = Hold(
                "max_parallel", f"waits for one of the sweep's {limit} places"
            )


def share(room: int, sizes: Sequence[int]) -> list[int]:
    """Each array's throttle. They add up to at most `room`, and an array with 0 has to wait."""
    shares = [0] * len(sizes)
    for _ in range(min(room, sum(sizes))):
        open_arrays = (i for i, size in enumerate(sizes) if shares[i] < size)
        shares[min(open_arrays, key=lambda i: shares[i] / sizes[i])] += 1
    return shares
