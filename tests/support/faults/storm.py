"""A storm: users submit, cancel, resubmit and prune while processes are killed and things fail.

The seed fixes each user's commands and the order of the faults; the moment at which a kill lands
is the operating system's.
"""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.support.faults.judge import Judge
from tests.support.faults.presets import LONG_TRIALS, TRIALS, write_presets
from tests.support.faults.world import USERS

_KILLS_PER_ROUND = 400
_VICTIMS = {"command": 5, "dispatcher": 4, "tick": 2, "runner": 8, "long runner": 1}
_VERBS = {"submit": 4, "resubmit": 3, "cancel": 2, "status": 2, "prune": 2}


def storm(world, seed, kills, after_round=None):
    """Play rounds until there have been that many kills, or one has broken a promise."""
    tally, number = world.tally, 0
    while tally.kills.total() < kills and not tally.broken:
        goal = min(kills, tally.kills.total() + _KILLS_PER_ROUND)
        _Round(world, f"{seed}-{number}", number).play(goal)
        number += 1
        if after_round:
            after_round(tally)
    return tally


class _Round:
    """Three new sweeps, the faults, and then a calm in which to judge."""

    def __init__(self, world, seed, number):
        self.world, self.seed, self.number = world, seed, number
        self.short, self.long = [f"a{number}", f"b{number}"], f"long{number}"
        self.short_preset, self.long_preset = write_presets(world, watcher=number % 3 == 0)
        self.no_room = number % 2 == 0
        self.judge = Judge(world, self.short, self.long)
        self.killed = set()
        self.calm = threading.Event()

    def play(self, goal):
        world, rng = self.world, random.Random(self.seed)
        runners_killed = -world.tally.kills["runner"]
        with world.witness.gate_closed():
            with ThreadPoolExecutor(USERS + 1) as pool:
                users = [pool.submit(self.use, user) for user in range(USERS)]
                outages = pool.submit(self.cause_outages, goal)
                try:
                    while not any(thread.done() for thread in (*users, outages)):
                        time.sleep(rng.uniform(0.05, 0.25))
                        self.kill_one(rng)
                finally:
                    self.calm.set()
                for thread in (*users, outages):
                    thread.result()
            self.cancel_the_long_jobs()
        runners_killed += world.tally.kills["runner"]
        # A dead runner takes its own job with it, and a lack of room any job; nothing else may.
        self.judge.at_rest(casualties=None if self.no_room else runners_killed)

    def kill_one(self, rng):
        role, place = rng.choices(list(_VICTIMS), _VICTIMS.values())[0], rng.random()
        if self.would_starve(role):
            return
        # A process that waits for a stalled server outlives its kill, and must count only once.
        victims = [p for p in self.world.processes().get(role, ()) if p not in self.killed]
        if victims:
            victim = victims[int(place * len(victims))]
            with contextlib.suppress(psutil.Error), self.world.lock:
                victim.kill()
                self.killed.add(victim)
                self.world.tally.kills[role] += role != "command"  # its user counts those that land
            self.world.log(time.time(), "killed", role, victim.pid)

    def would_starve(self, role):
        """On a slow machine, kills by the clock alone would leave no work to hurt."""
        tally = self.world.tally
        if role == "command":
            return tally.kills[role] > tally.work["commands"] * 0.4
        return role == "dispatcher" and tally.kills[role] > len(self.world.witness.events("start"))

    def cause_outages(self, goal):
        """Each kind once, and then more until the kills have reached their goal."""
        rng, outages = random.Random(f"{self.seed} outages"), self.world.outages(self.no_room)
        for outage in rng.sample(outages, len(outages)):
            time.sleep(rng.uniform(1, 2))
            self.cause(outage, rng)
        while self.world.tally.kills.total() < goal and not self.calm.wait(rng.uniform(3, 9)):
            self.cause(rng.choice(outages), rng)

    def cause(self, outage, rng):
        began = time.time()
        outage(rng)
        self.world.log(began, outage.__name__)
        self.world.tally.outages[outage.__name__] += 1

    def use(self, user):
        rng = random.Random(f"{self.seed} user {user}")
        while not self.calm.is_set():
            is_long = rng.random() < 0.25
            sweep = self.long if is_long else rng.choice(self.short)
            some = rng.sample(range(LONG_TRIALS if is_long else TRIALS), 3)
            die_at = rng.randint(1, 25) if rng.random() < 0.25 else None
            verb = rng.choices(list(_VERBS), _VERBS.values())[0]
            if verb == "submit" or not self.judge.knows(sweep):
                preset = self.long_preset if is_long else self.short_preset
                self.judge.submit(user, preset, sweep, some, die_at)
            elif verb == "status":
                self.judge.status(user, sweep, die_at)
            elif verb == "cancel":
                self.judge.cancel(user, sweep, some[:1], die_at)
            elif verb == "prune":
                self.world.run(user, "prune", sweep, "--yes", die_at=die_at)
            elif rng.random() < 0.5:
                self.world.run(user, "resubmit", sweep, "--failed", "--yes", die_at=die_at)
            else:
                self.judge.resubmit(user, sweep, some[0], die_at)
            time.sleep(rng.uniform(0, 0.3))

    def cancel_the_long_jobs(self):
        """One user starts one more, and each user in turn is the one who cancels them all."""
        owner, canceller = self.number // USERS % USERS, (self.number + 2) % USERS
        for sweep in (*self.short, self.long):  # only its own host can end a killed runner's job
            self.world.run_everywhere("status", sweep, "--json")
        self.judge.submit(owner, self.long_preset, self.long, [LONG_TRIALS])
        self.judge.await_start(owner, self.long, LONG_TRIALS)
        with self.world.place.no_new_files() if self.no_room else contextlib.nullcontext():
            self.judge.cancel(canceller, self.long, None)
            self.judge.await_cancelled_jobs()
