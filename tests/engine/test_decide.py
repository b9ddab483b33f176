"""Properties of `decide`, over sweeps that move at random."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ftsweep.engine.policy.decide import decide
from ftsweep.engine.policy.pending import find_pending, places_in_use, share
from ftsweep.engine.policy.situation import Canary, OpenAttempt, Situation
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


def choose(situation):
    pending = find_pending(situation)
    return decide(situation, pending), pending


class World:
    """Carries out actions, and lets jobs move as a backend would."""

    def __init__(self, policy, cap, size, draws):
        self.policy, self.cap, self.draws = policy, cap, draws
        self.hours, self.batches, self.attempts = 0, 0, {}
        for n in range(size):
            self.add((f"t{n}", 1), gate=Canary("t0") if policy.canary and n else None)

    def add(self, key, **fields):
        rules = self.policy.retry
        self.attempts[key] = OpenAttempt(
            key=key, state="waiting", cap=self.cap, rules=rules, **fields
        )

    def set(self, key, **fields):
        self.attempts[key] = replace(self.attempts[key], **fields)

    def choose(self):
        return choose(
            Situation(
                policy=self.policy,
                attempts=list(self.attempts.values()),
                gpu_hours=self.hours,
                draws_left=self.draws,
                round_size=2,
            )
        )

    def tick(self):
        """Return the number of rounds in which anything was done."""
        for rounds in range(50):
            actions, pending = self.choose()
            if not any(
                (
                    actions.stop,
                    actions.withdraw,
                    actions.retry,
                    actions.release,
                    actions.draw,
                    pending.ready,
                )
            ):
                return rounds
            self.carry_out(actions, pending)
        raise AssertionError("the actions never end")

    def carry_out(self, actions, pending):
        budget = self.policy.max_gpu_hours
        assert not (
            budget and self.hours >= budget and (pending.ready or actions.retry or actions.draw)
        )
        for key in (*actions.stop, *actions.withdraw):
            self.set(key, cancelled=True)
        for key in actions.retry:
            old = self.attempts.pop(key)
            assert old.state == "failed" and old.settled and not old.cancelled
            self.add((key[0], key[1] + 1), retried=(*old.retried, old.cause))
        for trial in actions.release:
            assert self.attempts[trial, 1].gate.passed
            self.set((trial, 1), gate=None)
        for _ in range(actions.draw):
            self.draws -= 1
            self.add((f"d{self.draws}", 1))
        arrays = [keys for keys in (pending.ready[0::2], pending.ready[1::2]) if keys]
        throttled = pending.room is not None and len(pending.ready) > pending.room
        throttles = share(pending.room, list(map(len, arrays))) if throttled else [None, None]
        for keys, throttle in zip(arrays, throttles, strict=False):
            self.batches += 1
            for key in keys if throttle != 0 else ():
                assert not self.attempts[key].gate
                self.set(key, state="queued", batch=str(self.batches), throttle=throttle)

    def move(self, index, move):
        attempt = list(self.attempts.values())[index % len(self.attempts)]
        mates = sum(
            s.batch == attempt.batch and s.state == "running" for s in self.attempts.values()
        )
        if move == "start" and attempt.state == "queued" and mates < (attempt.throttle or 99):
            self.set(attempt.key, state="running")
        elif move == "leave" and attempt.state == "failed":
            self.set(attempt.key, settled=True)
        elif attempt.state == "running":
            self.hours += 1
            for other in list(self.attempts.values()):
                if other.gate and other.gate.trial == attempt.key[0] and move == "succeed":
                    self.set(other.key, gate=Canary(other.gate.trial, passed=True))
            changes = {
                "succeed": {"state": "succeeded", "settled": True},
                "diverge": {"diverged": True},
                "cancel": {"state": "failed", "cause": "gpu_oom", "cancelled": True},
                "vanish": {"state": "lost", "settled": True},
                **{cause: {"state": "failed", "cause": cause} for cause in ("gpu_oom", "error")},
            }
            self.set(attempt.key, **changes.get(move, {}))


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
        attempts = list(world.attempts.values())
        running = sum(attempt.state == "running" for attempt in attempts)
        assert running <= places_in_use(attempts) <= (policy.max_parallel or 99)
        assert max(attempt.key[1] for attempt in attempts) <= 1 + sum(
            rule.times for rule in policy.retry
        )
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
    attempts = [OpenAttempt(key=(str(s), 1), state="running", scores=(s,)) for s in scores]
    actions, _ = choose(
        Situation(policy=Policy(halving=Halving(1, eta)), attempts=attempts, rungs=[scores])
    )
    assert {int(trial) for trial, _ in actions.stop} == set(
        sorted(scores)[-(-len(scores) // eta) :]
    )


def failed(cause, *rules, **fields):
    attempt = OpenAttempt(
        key=("t", 1), state="failed", settled=True, cause=cause, rules=rules, **fields
    )
    return choose(Situation(policy=Policy(), attempts=[attempt]))


def test_each_retry_spends_a_try_of_only_the_rule_that_made_it():
    rules = Retry(("gpu_oom",), 2), Retry((), 1)
    assert failed("error", *rules, retried=("gpu_oom",))[0].retry == {("t", 1): rules[1]}
    assert not failed("error", *rules, retried=("gpu_oom", "error"))[0].retry
    assert not failed("gpu_oom", *rules, retried=("gpu_oom",) * 3)[0].retry


@pytest.mark.parametrize("rule", [Retry(("gpu_oom",)), Retry(("error",))])
def test_no_cause_is_acted_on_while_the_log_is_on_its_way(rule):
    actions, pending = failed("error", rule, unexplained=True)
    assert (actions.retry, pending.retries_due) == ({}, 1)
