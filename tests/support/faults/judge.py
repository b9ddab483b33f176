"""Holds what ftsweep tells a round's users against the witness's own account."""

import json
import time
from collections import Counter

from tests.support.faults.presets import LONG_TRIALS
from tests.support.faults.world import USERS

PATIENCE = 120
_BEST = "checkpoint-2"


class Judge:
    """The commands that promise something go through it. A trial is `(sweep, i)`."""

    def __init__(self, world, short, long):
        self.world, self.witness, self.short, self.long = world, world.witness, short, long
        self.approved = set()  # trials that some command has acknowledged or shown
        self.cancelled = set()  # trials that a cancel may have reached
        self.must_stop = set()  # runs that were alive when they were cancelled
        self.evaluated = {}  # by an evaluation's folder, the attempt that was shown to succeed

    def report(self, promise, evidence):
        with self.world.lock:
            self.world.tally.report(promise, evidence)

    def knows(self, sweep):
        return any(name == sweep for name, _ in tuple(self.approved))

    def submit(self, user, preset, sweep, some, die_at=None):
        args = preset, "--name", sweep, "--yes", "--set", f"i={','.join(map(str, some))}"
        if self.world.run(user, "submit", *args, die_at=die_at).status == 0:
            self.approved.update((sweep, i) for i in some)

    def resubmit(self, user, sweep, i, die_at):
        self.cancelled.add((sweep, i))  # a resubmit cancels a live attempt
        self.world.run(user, "resubmit", sweep, f"t{i}x", "--yes", die_at=die_at)

    def cancel(self, user, sweep, some, die_at=None):
        """Whatever the command answers, it must stop the jobs that its host can know of."""
        names = [f"t{i}x" for i in some or ()]
        some = some or range(LONG_TRIALS + 1)
        self.cancelled.update((sweep, i) for i in some)
        age = self.world.place.cache_seconds + 1
        alive = [run for i in some for run in self.witness.alive(f"{sweep}-{i}", age)]
        if self.world.run(user, "cancel", sweep, *names, "--yes", die_at=die_at).status != -9:
            self.must_stop.update(alive)

    def status(self, user, sweep, die_at=None):
        """The sweep's trials, or None if the command failed."""
        done = self.world.run(user, "status", sweep, "--json", die_at=die_at)
        if done.status != 0:
            return None
        trials = {(sweep, each["params"]["i"]): each for each in json.loads(done.out)["trials"]}
        self.approved.update(trials)
        for (_, i), trial in trials.items():
            run = f"{sweep}-{i}", f"{trial['attempt']}.0"
            if trial["state"] == "lost" and not _soon(lambda r=run: not self._is_alive(r), 2):
                self.report("a live job given up", [(run, trial["note"])])
            for each in trial["evaluations"]:
                if each["state"] == "succeeded":
                    self.evaluated.setdefault(each["dir"], each["attempt"])
                elif each["cause"] == "checkpoint_gone":
                    self.report("needed checkpoint deleted", [(run, each["note"])])
        return trials

    def _is_alive(self, run):
        return run in self.witness.alive(run[0])

    def await_start(self, user, sweep, i):
        """Until the job has run for so long that every host can know of it."""

        def has_started():
            self.status(user, sweep)
            return self.witness.alive(f"{sweep}-{i}")

        if not _soon(has_started, PATIENCE):
            self.report("trial lost", [((sweep, i), "it never started")])
        time.sleep(self.world.place.cache_seconds + 1)

    def await_cancelled_jobs(self):
        """No further command runs meanwhile: a cancel must be enough by itself."""
        _soon(lambda: not any(map(self._is_alive, self.must_stop)), PATIENCE / 4)
        self.world.tally.work["live jobs cancelled"] += len(self.must_stop)
        self.report("a live job that cannot be cancelled", filter(self._is_alive, self.must_stop))

    def at_rest(self, casualties):
        """Judge the round. At most `casualties` of the short trials may have failed, if given."""
        sweeps = [*self.short, self.long]
        started = (run[0].partition("-") for run in self.witness.events("start"))
        self.approved.update((sweep, int(i)) for sweep, _, i in started if sweep in sweeps)
        ended = self._settle(sweeps)
        self.world.tally.work["trials"] += len(self.approved)
        for key in self.approved:
            state = ended.get(key, {}).get("state")
            excused = state == "cancelled" and key in self.cancelled
            if state not in ("succeeded", "failed", "lost") and not excused:
                self.report("trial lost", [(key, state)])
        short = {key: trial for key, trial in ended.items() if key[0] != self.long}
        failed = [key for key, trial in short.items() if trial["state"] in ("failed", "lost")]
        if casualties is not None and len(failed) > casualties:
            self.report("trial lost", [("more than the runners killed", failed)])
        self._finish(short)
        self.check_accounts()
        _soon(lambda: not self.world.processes(), PATIENCE / 2)
        self.report("process left", [(r, repr(ps)) for r, ps in self.world.processes().items()])
        self.world.kill_all()

    def _finish(self, ended):
        """With no more faults, one resubmit must make each trial and evaluation succeed."""
        for sweep in self.short:
            self.world.run(0, "prune", sweep, "--yes")
            names = [n for key, t in ended.items() if key[0] == sweep for n in self._undone(key, t)]
            if names:
                self.world.run(0, "resubmit", sweep, *names, "--yes")
        ended = self._settle(self.short)
        for sweep in self.short:
            self.world.run(0, "prune", sweep, "--yes")
        finished = {(trial, run.partition(".")[0]) for trial, run in self.witness.events("done")}
        for (sweep, i), trial in ended.items():
            ran = (f"{sweep}-{i}", str(trial["attempt"])) in finished
            states = [each["state"] for each in (trial, *trial["evaluations"])]
            if states != ["succeeded"] * 2 or not ran:
                self.report("trial lost", [((sweep, i), "after a last resubmit", trial)])
            elif not (self.world.place.output / sweep / f"t{i}x" / _BEST / "weights").exists():
                self.report("needed checkpoint deleted", [((sweep, i), "its best")])

    def _undone(self, key, trial):
        """The names to resubmit. A cancel also keeps an evaluation from being made."""
        if trial["state"] != "succeeded" or (key in self.cancelled and not trial["evaluations"]):
            return [trial["name"]]
        return [each["full_name"] for each in trial["evaluations"] if each["state"] != "succeeded"]

    def _settle(self, sweeps):
        """Every trial, once all users agree that each sweep has come to rest."""
        trials = {}
        for sweep in sweeps:

            def is_at_rest(sweep=sweep):
                waits = self.world.run_everywhere("wait", sweep, "--timeout", 5)
                return not {done.status for done in waits} & {3, 124}

            _soon(is_at_rest, PATIENCE)
        time.sleep(self.world.place.cache_seconds)
        for sweep in sweeps:
            shown = self.status(USERS - 1, sweep)
            if shown is None and self.knows(sweep):
                self.report("store closed", [(sweep, "status fails")])
            trials |= shown or {}
        return trials

    def check_accounts(self):
        witness, work = self.witness, self.world.tally.work
        self.report("started twice", witness.started_twice())
        self.report("two attempts of a trial at once", witness.shared("trial"))
        self.report("device shared", witness.shared("gpu"))
        self.report("evaluation started twice", witness.evaluated_twice(self.evaluated))
        self.report("needed checkpoint deleted", witness.events("missing"))
        for sweep in self.short:
            changes = _changes(self.world.place.state / "sweeps" / sweep)
            self.report("notice sent twice", repeated_notices(witness.notices(sweep), changes))
            work["prunes"] += sum("You pruned" in change.get("text", "") for change in changes)
            work["notices"] += len(witness.notices(sweep))
        for name, kind in (
            ("starts", "start"),
            ("evaluations", "evaluate"),
            ("warnings", "warned"),
        ):
            work[name] = len(witness.events(kind))


def repeated_notices(received, changes):
    """A notice does not say which attempts it is about, so the decisions are asked for that."""
    announced = [change for change in changes if change["do"] == "announced"]
    subjects = Counter(subject for change in announced for subject in change["subjects"])
    subjects.subtract(s for c in changes if c["do"] == "undelivered" for s in c["subjects"])
    twice = [subject for subject, count in subjects.items() if count > 1]
    return twice + received[len(announced) :]


def _changes(sweep_folder):
    files = sorted(sweep_folder.glob("decisions/[0-9]*.json"))
    return [change for file in files for change in json.loads(file.read_bytes())["changes"]]


def _soon(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return holds
