"""A storm's users, clusters and processes."""

import contextlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from tests.support.cluster import temporary_cluster
from tests.support.faults.tally import Tally
from tests.support.witness import Witness

USERS = 3
# Real sites end a job's stray processes through cgroups, which the test cluster does not use.
_EPILOG = """#!/bin/sh
grep -lszxF "SLURM_JOB_ID=$SLURM_JOB_ID" /proc/[0-9]*/environ |
    xargs -r grep -lszxF "SLURM_CONF=$SLURM_CONF" |
    xargs -r grep -lszxF 'FTSWEEP_HOME={state}' | cut -d/ -f3 | xargs -r kill -KILL
exit 0
"""


class World:
    """With two `clusters`, the last user reaches only the second, which has the same name."""

    def __init__(self, place, backend, clusters, stack):
        self.place, self.backend, self.tally = place, backend, Tally()
        self.lock = threading.Lock()  # for the tally
        self.witness = Witness(place.local / "witness", place.owner)
        epilog = place.local / "epilog"
        epilog.write_text(_EPILOG.format(state=place.state))
        epilog.chmod(0o755)
        self.clusters = [
            stack.enter_context(temporary_cluster("MessageTimeout=2", f"Epilog={epilog}"))
            for _ in range(clusters)
        ]
        self.shells = []
        stack.callback(self.kill_all)
        for user in range(USERS):
            self.shells.append(place.shell(user, self._slurm_of(user)))
            stack.callback(self.shells[-1].close)

    def _slurm_of(self, user):
        if not self.clusters:
            return {}
        cluster = self.clusters[-1 if user == USERS - 1 else 0]
        return {"SLURM_CONF": cluster.conf, "PATH": f"{cluster.commands}:/usr/bin:/bin"}

    def run(self, user, *args, die_at=None):
        """One command. Whatever else goes wrong, it must not crash or call the store damaged."""
        began, done = time.time(), self.shells[user].run(*args, die_at=die_at)
        with self.lock:
            self.tally.work["commands"] += 1
            self.tally.kills["command"] += done.status == -9
            if "Traceback" in done.err or "damaged" in done.err + done.out:
                self.tally.report("store closed", [(args[0], (done.out + done.err)[-1500:])])
        said = ("" if "--json" in args else done.out) + done.err
        self.log(began, "user", user, *args, "->", done.status, f"\n{said}".rstrip())
        return done

    def log(self, began, *words):
        """For whoever looks into a broken promise."""
        with self.lock, (self.place.local / "storm.log").open("a") as log:
            print(f"{began:.2f} {time.time():.2f}", *words, file=log)

    def run_everywhere(self, *args):
        """The same command from every user at once."""
        with ThreadPoolExecutor(USERS) as pool:
            return list(pool.map(lambda user: self.run(user, *args), range(USERS)))

    def processes(self):
        """By role, the processes that the storm or its jobs started, apart from the shells."""
        shells, found = {shell.pid for shell in self.shells}, {}
        for pid in set(psutil.pids()) - shells:
            with contextlib.suppress(psutil.Error, OSError):
                if os.stat(f"/proc/{pid}").st_uid != self.place.owner:
                    continue
                process = psutil.Process(pid)
                if process.environ().get("FTSWEEP_HOME") == str(self.place.state):
                    role = "command" if process.ppid() in shells else _role(process)
                    found.setdefault(role, []).append(process)
        return found

    def kill_all(self):
        for processes in self.processes().values():
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def outages(self, no_room):
        """What can go wrong here, as functions of a random generator."""
        of_slurm = [self.freeze_controller, self.stop_controller] if self.clusters else []
        return [self.damage_caches, *self.place.outages(no_room), *of_slurm]

    def damage_caches(self, _):
        for pattern in ("cache/**/*", "sweeps/*/cache/**/*"):
            for file in self.place.state.glob(pattern):
                with contextlib.suppress(OSError):  # a folder, or replaced meanwhile
                    os.truncate(file, file.stat().st_size // 2)

    def stop_controller(self, rng):
        cluster = rng.choice(self.clusters)
        cluster.stop()
        time.sleep(rng.uniform(0.5, 1.5))
        cluster.up()

    def freeze_controller(self, rng):
        with rng.choice(self.clusters).frozen():
            time.sleep(rng.uniform(2.5, 3.5))  # long enough for sbatch to give up


def _role(process):
    line = " ".join(process.cmdline())
    if "ftsweep.service.keeper" in line:
        return "dispatcher"
    if "ftsweep.service.job_tick" in line:
        return "tick"
    if "/runner-" not in line:
        return "other"
    return "long runner" if "/sweeps/long" in line else "runner"
