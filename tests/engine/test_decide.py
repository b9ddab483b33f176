"""Properties of `decide`, over sweeps that move at random."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ftsweep.engine.policy.decide import (
    Canary,
    OpenAttempt,
    Situation,
    decide,
    places_in_use,
    share,
)
from ftsweep.sweep.recipe import Halving, Policy, Retry

policies = st.builds(
    Policy,
    max_parallel=st.none() | st.integers(1, 5),
    canary=st.booleans(),
    max_gpu_hours=st.none() | st.integers(1, 12),
    stop_diverged=st.booleans(),
    retry=st.lists(
        st.builds(Retry, st.sampled_from([(), ("gpu_oom",)]), st.integers(1, 2)), max_size=1
    ).map(tuple),
)
MOVES = ["start", "start", "succeed", "gpu_oom", "error", "diverge", "cancel", "vanish", "leave"]


class World:
    """Carries out plans, and lets jobs move as a backend would."""

    def __init__(self, policy, cap, size, draws):
        self.policy, self.cap, self.draws = policy, cap, draws
        self.hours, self.batches, self.seats = 0, 0, {}
        for n in range(size):
            self.add((f"t{n}", 1), gate=Canary("t0") if policy.canary and n else None)

    def add(self, key, **fields):
        rules = self.policy.retry
        self.seats[key] = OpenAttempt(key=key, state="waiting", cap=self.cap, rules=rules, **fields)

    def set(self, key, **fields):
        self.seats[key] = replace(self.seats[key], **fields)

    def plan(self):
        return decide(
            Situation(
                policy=self.policy,
                seats=list(self.seats.values()),
                gpu_hours=self.hours,
                draws_left=self.draws,
                round_size=2,
            )
        )

    def tick(self):
        """Return the number of rounds in which anything was done."""
        for rounds in range(50):
            plan = self.plan()
            if not any((plan.stop, plan.withdraw, plan.retry, plan.release, plan.draw, plan.send)):
                return rounds
            self.carry_out(plan)
        raise AssertionError("the plans never end")

    def carry_out(self, plan):
        budget = self.policy.max_gpu_hours
        assert not (budget and self.hours >= budget and (plan.send or plan.retry or plan.draw))
        for key in (*plan.stop, *plan.withdraw):
            self.set(key, cancelled=True)
        for key in plan.retry:
            old = self.seats.pop(key)
            assert old.state == "failed" and old.settled and not old.cancelled
            self.add((key[0], key[1] + 1), retried=(*old.retried, old.cause))
        for trial in plan.release:
            assert self.seats[trial, 1].gate.passed
            self.set((trial, 1), gate=None)
        for _ in range(plan.draw):
            self.draws -= 1
            self.add((f"d{self.draws}", 1))
        arrays = [keys for keys in (plan.send[0::2], plan.send[1::2]) if keys]
        throttled = plan.room is not None and len(plan.send) > plan.room
        throttles = share(plan.room, list(map(len, arrays))) if throttled else [None, None]
        for keys, throttle in zip(arrays, throttles, strict=False):
            self.batches += 1
            for key in keys if throttle != 0 else ():
                assert not self.seats[key].gate
                self.set(key, state="queued", batch=str(self.batches), throttle=throttle)

    def move(self, index, move):
        seat = list(self.seats.values())[index % len(self.seats)]
        mates = sum(s.batch == seat.batch and s.state == "running" for s in self.seats.values())
        if move == "start" and seat.state == "queued" and mates < (seat.throttle or 99):
            self.set(seat.key, state="running")
        elif move == "leave" and seat.state == "failed":
            self.set(seat.key, settled=True)
        elif seat.state == "running":
            self.hours += 1
            for other in list(self.seats.values()):
                if other.gate and other.gate.trial == seat.key[0] and move == "succeed":
                    self.set(other.key, gate=Canary(other.gate.trial, passed=True))
            changes = {
                "succeed": {"state": "succeeded", "settled": True},
                "diverge": {"diverged": True},
                "cancel": {"state": "failed", "cause": "gpu_oom", "cancelled": True},
                "vanish": {"state": "lost", "settled": True},
                **{cause: {"state": "failed", "cause": cause} for cause in ("gpu_oom", "error")},
            }
            self.set(seat.key, **changes.get(move, {}))


@settings(max_examples=150)
@given(
    policies,
    st.sampled_from(["hold", "throttle"]),
    st.integers(1, 7),
    st.integers(0, 3),
    st.randoms(use_true_random=True),
)
def test_no_cap_is_passed_and_a_repeated_tick_changes_nothing(policy, cap, size, draws, random):
    world = World(policy, cap, size, draws)
    for _ in range(120):
        world.tick()
        assert world.tick() == 0
        seats = list(world.seats.values())
        running = sum(seat.state == "running" for seat in seats)
        assert running <= places_in_use(seats) <= (policy.max_parallel or 99)
        assert max(seat.key[1] for seat in seats) <= 1 + sum(rule.times for rule in policy.retry)
        assert world.draws >= 0
        world.move(random.randrange(99), random.choice(MOVES))


@given(st.integers(0, 40), st.lists(st.integers(1, 30), min_size=1, max_size=6))
def test_throttles_use_all_the_room_and_no_more(room, sizes):
    shares = share(room, sizes)
    assert sum(shares) == min(room, sum(sizes))
    assert all(part <= size for part, size in zip(shares, sizes, strict=True))
    assert all(shares) or room < len(sizes)


@given(st.lists(st.integers(0, 99), min_size=1, max_size=20, unique=True), st.integers(2, 4))
def test_halving_keeps_exactly_the_best_share(scores, eta):
    seats = [OpenAttempt(key=(str(s), 1), state="running", scores=(s,)) for s in scores]
    plan = decide(Situation(policy=Policy(halving=Halving(1, eta)), seats=seats, rungs=[scores]))
    assert {int(trial) for trial, _ in plan.stop} == set(sorted(scores)[-(-len(scores) // eta) :])


def failed(cause, *rules, **fields):
    seat = OpenAttempt(
        key=("t", 1), state="failed", settled=True, cause=cause, rules=rules, **fields
    )
    return decide(Situation(policy=Policy(), seats=[seat]))


def test_each_retry_spends_a_try_of_only_the_rule_that_made_it():
    rules = Retry(("gpu_oom",), 2), Retry((), 1)
    assert failed("error", *rules, retried=("gpu_oom",)).retry == {("t", 1): rules[1]}
    assert not failed("error", *rules, retried=("gpu_oom", "error")).retry
    assert not failed("gpu_oom", *rules, retried=("gpu_oom",) * 3).retry


@pytest.mark.parametrize("rule", [Retry(("gpu_oom",)), Retry(("error",))])
def test_no_cause_is_acted_on_while_the_log_is_on_its_way(rule):
    plan = failed("error", rule, unexplained=True)
    assert (plan.retry, plan.retries_due) == ({}, 1)
