"""A storm of faults on one state folder, and the promises that must hold after it.

Several users submit, cancel and resubmit while they, dispatchers and runners are killed, the
disk fills and Slurm's controller goes away. The seed fixes each user's commands and the order of
the faults; the moment at which a kill lands is the operating system's.
"""

import contextlib
import json
import os
import random
import resource
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tests.support.cluster import temporary_cluster
from tests.support.mortal import Shell
from tests.support.witness import Witness

PROMISES = ("started twice", "trial lost", "device shared", "process left", "store closed")
_USERS = 3
_TRIALS = 24  # that each sweep can grow to
_KILLS_PER_ROUND = 100
_PATIENCE = 240
_CONFIG = "[timing]\npoll = 1\ncall = 10\ngrace = 3\nlost = 5\nkill = 1\n"
# Real sites end a job's stray processes through cgroups, which the test cluster does not use.
_EPILOG = """#!/bin/sh
grep -lszxF "SLURM_JOB_ID=$SLURM_JOB_ID" /proc/[0-9]*/environ |
    xargs -r grep -lszxF 'FTSWEEP_HOME={home}' | cut -d/ -f3 | xargs -r kill -KILL
exit 0
"""


@dataclass
class Tally:
    kills: Counter = field(default_factory=Counter)  # by the victim's role
    faults: Counter = field(default_factory=Counter)
    commands: int = 0
    trials: int = 0
    starts: int = 0
    broken: dict = field(default_factory=lambda: {promise: [] for promise in PROMISES})


def storm(root: Path, backend: str, seed: int, kills: int) -> Tally:
    """Run rounds in `root` until there have been that many kills, or one has broken a promise."""
    with contextlib.ExitStack() as stack:
        world = _World(root, backend, stack)
        tally, number = world.tally, 0
        while (left := kills - tally.kills.total()) > 0 and not any(tally.broken.values()):
            _Round(world, f"{seed}-{number}", number).play(min(left, _KILLS_PER_ROUND))
            number += 1
            tally.starts = len(world.witness.events("start"))
            tally.broken["started twice"] = world.witness.started_twice()
            tally.broken["device shared"] = world.witness.events("shared")
        return tally


class _World:
    """The state folder, the users, and the ways to hurt them."""

    def __init__(self, root, backend, stack):
        self.root, self.backend, self.tally = root, backend, Tally()
        self.disk = root / "disk"
        self.disk.mkdir()
        self.home = str(self.disk / "state")
        self.witness = Witness(root / "witness")
        (root / "config.toml").write_text(_CONFIG)
        env = {
            "PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"])),
            "PYTHONPATH": str(Path(__file__).parents[2]),
            "FTSWEEP_HOME": self.home,
            "FTSWEEP_CONFIG": str(root / "config.toml"),
            "FTSWEEP_LOCKS": str(root / "locks"),
        }
        mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "ftsweep-faults", self.disk]
        self.mounted = subprocess.run(mount, capture_output=True).returncode == 0
        if self.mounted:
            stack.callback(subprocess.run, ["umount", "--lazy", self.disk], check=True)
        self.cluster = None
        if backend == "slurm":
            epilog = root / "epilog"
            epilog.write_text(_EPILOG.format(home=self.home))
            epilog.chmod(0o755)
            started = temporary_cluster("MessageTimeout=2", f"Epilog={epilog}")
            self.cluster = stack.enter_context(started)
            env["SLURM_CONF"] = self.cluster.conf
        self.shells = []
        stack.callback(self.kill_all)
        for _ in range(_USERS):
            self.shells.append(Shell(env, root))
            stack.callback(self.shells[-1].close)

    def processes(self):
        """By role, the processes that the storm or its jobs started, apart from the shells."""
        shells, found = {shell.pid for shell in self.shells}, {}
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.pid in shells or process.environ().get("FTSWEEP_HOME") != self.home:
                    continue
                line = " ".join(process.cmdline())
                if process.ppid() in shells:
                    role = "command"
                elif "ftsweep.service.keeper" in line:
                    role = "dispatcher"
                else:
                    role = "runner" if "/runner-" in line else "other"
                found.setdefault(role, []).append(process)
        return found

    def kill_all(self):
        for processes in self.processes().values():
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def fill_disk(self, seconds):
        """Where nothing can be mounted, a file size limit of 0 fails every write instead."""
        if self.mounted:
            ballast = self.disk / "ballast"
            deadline = time.monotonic() + seconds
            with ballast.open("wb", buffering=0) as file:
                while time.monotonic() < deadline:
                    try:
                        file.write(bytes(1 << 20))
                    except OSError:
                        time.sleep(0.02)
            ballast.unlink()
            return
        for limit, pause in ((0, seconds), (resource.RLIM_INFINITY, 0)):
            found = self.processes()
            for process in (p for role in found.keys() - {"other"} for p in found[role]):
                with contextlib.suppress(psutil.Error):
                    process.rlimit(psutil.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            time.sleep(pause)

    def damage_caches(self, _):
        for file in Path(self.home).rglob("*"):
            if "cache" in file.relative_to(self.home).parts:
                with contextlib.suppress(OSError):  # a folder, or replaced meanwhile
                    os.truncate(file, file.stat().st_size // 2)

    def stop_controller(self, seconds):
        self.cluster.stop()
        time.sleep(seconds)
        self.cluster.up()

    def freeze_controller(self, seconds):
        with self.cluster.frozen():
            time.sleep(2 + seconds)  # long enough for sbatch to give up


class _Round:
    """Two new sweeps that share the devices, the faults, and then a calm in which to judge."""

    def __init__(self, world, seed, number):
        self.world, self.seed, self.number = world, seed, number
        self.sweeps = [f"a{number}", f"b{number}"]
        self.approved = set()  # (sweep, i) that some command has acknowledged or shown
        self.cancelled = set()
        self.kills = Counter()
        self.calm = threading.Event()
        self.lock = threading.Lock()
        self.fills = number % 2 == 0
        local = world.backend == "local"
        preset = {
            "backend": {"kind": "local", "devices": [0, 1, 2, 3, 4, 5]}
            if local
            else {"kind": "slurm", "watcher": number % 3 == 0},
            "output": str(world.root / "runs"),
            "trial_name": "t${{ i }}x",  # no name starts another, which would then select it
            "run": world.witness.run_section(0.4),
            "resources": {"gpu": None if local else "h100", "gpus": 1},
            "grid": {"i": [0]},
            "rules": [{"when": "i % 4 == 0", "set": {"resources.gpus": 2}}],
            "policy": {"max_parallel": 6},
        }
        self.preset = world.root / "storm.yaml"
        self.preset.write_text(json.dumps(preset))

    def play(self, kills):
        with ThreadPoolExecutor(_USERS + 1) as pool:
            threads = [pool.submit(self.use, *user) for user in enumerate(self.world.shells)]
            outages = pool.submit(self.cause_outages)
            try:
                rng = random.Random(self.seed)
                while not any(thread.done() for thread in threads):
                    if self.kills.total() >= kills and outages.done():
                        break
                    time.sleep(rng.uniform(0.05, 0.3))
                    self.kill_one(rng)
            finally:
                self.calm.set()
            for thread in (*threads, outages):
                thread.result()
        self.world.tally.kills += self.kills
        self.judge()

    def kill_one(self, rng):
        wanted, place = rng.choice(("command", "dispatcher", "runner", "runner")), rng.random()
        if victims := self.world.processes().get(wanted):
            with contextlib.suppress(psutil.Error), self.lock:
                victims[int(place * len(victims))].kill()
                self.kills[wanted] += wanted != "command"  # its user counts those that land

    def cause_outages(self):
        rng, world = random.Random(f"{self.seed} outages"), self.world
        outages = [world.damage_caches] + [world.fill_disk] * self.fills
        if world.cluster:
            outages += [world.freeze_controller, world.stop_controller]
        for outage in rng.sample(outages, len(outages)):
            time.sleep(rng.uniform(0.5, 2.5))
            outage(rng.uniform(0.5, 1.5))
            world.tally.faults[outage.__name__] += 1

    def use(self, user, shell):
        rng = random.Random(f"{self.seed} user {user}")
        while not self.calm.is_set():
            sweep, some = rng.choice(self.sweeps), rng.sample(range(_TRIALS), 3)
            verb = rng.choice(("submit", "submit", "cancel", "resubmit", "resubmit", "status"))
            die_at = rng.randint(1, 25) if rng.random() < 0.25 else None
            args = [sweep, f"t{some[0]}x", "--yes"]
            if verb == "resubmit" and rng.random() < 0.5:
                args = [sweep, "--failed", "--yes"]
            if verb == "submit":
                args = [self.preset, "--name", sweep, "--yes", "--set", "i={},{},{}".format(*some)]
            elif verb == "status":
                args = [sweep, "--json"]
            elif "--failed" not in args:
                self.cancelled.add((sweep, some[0]))  # a resubmit cancels a live attempt
            done = self.run(shell, verb, *args, die_at=die_at)
            if done.status == 0 and verb == "submit":
                self.approved.update((sweep, i) for i in some)
            elif done.status == 0 and verb == "status":
                self.approved.update((sweep, i) for i in _trials(done))
            time.sleep(rng.uniform(0, 0.3))

    def run(self, shell, *args, die_at=None):
        done = shell.run(*args, die_at=die_at)
        with self.lock:
            self.world.tally.commands += 1
            self.kills["command"] += done.status == -9
        if "Traceback" in done.err or "damaged" in done.err + done.out:
            self.world.tally.broken["store closed"].append((args[0], done.err[-600:]))
            self.calm.set()
        return done

    def judge(self):
        world, broken = self.world, self.world.tally.broken
        self.approved.update(
            (sweep, int(i))
            for sweep, _, i in (run[0].partition("-") for run in world.witness.events("start"))
            if sweep in self.sweeps
        )
        world.tally.trials += len(self.approved)
        ended = self.settle()
        for key in self.approved:
            state = ended.get(key, {}).get("state")
            excused = state == "cancelled" and key in self.cancelled
            if state not in ("succeeded", "failed", "lost") and not excused:
                broken["trial lost"].append((key, state))
        # A dead runner takes its own job with it, and a full disk any that start; nothing else may.
        casualties = [key for key, trial in ended.items() if trial["state"] in ("failed", "lost")]
        if len(casualties) > self.kills["runner"] and not self.fills:
            broken["trial lost"].append(("more than the runners killed", casualties))

        for sweep in self.sweeps:
            again = [
                f"t{i}x" for (s, i), t in ended.items() if s == sweep and t["state"] != "succeeded"
            ]
            if again:
                self.run(world.shells[0], "resubmit", sweep, *again, "--yes")
        ended = self.settle()
        finished = {(trial, run.partition(".")[0]) for trial, run in world.witness.events("done")}
        for (sweep, i), trial in ended.items():
            ran = (f"{sweep}-{i}", str(trial["attempt"])) in finished
            if trial["state"] != "succeeded" or not ran:
                broken["trial lost"].append(((sweep, i), "after a last resubmit", trial))

        deadline = time.monotonic() + _PATIENCE / 4
        while (left := world.processes()) and time.monotonic() < deadline:
            time.sleep(0.2)
        broken["process left"] += [(role, repr(found)) for role, found in left.items()]
        world.kill_all()

    def settle(self):
        """Every trial, by (sweep, i), once each sweep has come to rest."""
        shell, trials = self.world.shells[0], {}
        for sweep in self.sweeps:
            self.run(shell, "wait", sweep, "--timeout", _PATIENCE)
            done = self.run(shell, "status", sweep, "--json")
            if done.status == 0:
                trials |= {(sweep, i): trial for i, trial in _trials(done).items()}
            elif any(name == sweep for name, _ in self.approved):
                self.world.tally.broken["store closed"].append((sweep, done.err))
        return trials


def _trials(done):
    return {trial["params"]["i"]: trial for trial in json.loads(done.out)["trials"]}
