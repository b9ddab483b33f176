"""Where a storm's state folder lies, who uses it, and what can go wrong there."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from tests.support import mortal, skewed_clock
from tests.support.mortal import Shell
from tests.support.netfs import home_on, temporary_netfs
from tests.support.ordinary_user import ROOT

LOST_SECONDS = 5
_CONFIG = f"[timing]\npoll = 1\ncall = 10\ngrace = 3\nlost = {LOST_SECONDS}\nkill = 1\n"


class LocalDisk:
    """One host, and whoever runs the tests. For root the disk is a small one that can fill up."""

    cache_seconds = 0

    def __init__(self, folder: Path, stack):
        self.local, self.disk = folder, folder / "disk"
        self.disk.mkdir()
        self.state, self.output = self.disk / "state", folder / "runs"
        (folder / "config.toml").write_text(_CONFIG)
        self.owner = os.getuid()
        mount = ["mount", "-t", "tmpfs", "-o", "size=128m", "ftsweep-faults", self.disk]
        self.can_fill = subprocess.run(mount, capture_output=True).returncode == 0
        if self.can_fill:
            stack.callback(subprocess.run, ["umount", "--lazy", self.disk], check=True)

    def shell(self, _user, env):
        ours = {
            "PATH": os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"])),
            "PYTHONPATH": str(ROOT),
            "FTSWEEP_HOME": str(self.state),
            "FTSWEEP_CONFIG": str(self.local / "config.toml"),
            "FTSWEEP_LOCKS": str(self.local / "locks"),
        }
        return Shell(ours | env, self.local)

    def outages(self, no_room):
        return [self.fill_disk] if no_room and self.can_fill else []

    def no_new_files(self):
        return contextlib.nullcontext()

    def fill_disk(self, rng):
        ballast = self.disk / "ballast"
        deadline = time.monotonic() + rng.uniform(0.5, 1.5)
        with ballast.open("wb", buffering=0) as file:
            while time.monotonic() < deadline:
                try:
                    file.write(bytes(1 << 20))
                except OSError:
                    time.sleep(0.02)
        ballast.unlink()


class NetworkHome:
    """An ordinary user on two hosts, with a network file system that the storm has to itself."""

    cache_seconds = 3

    def __init__(self, installation, stack):
        netfs = stack.enter_context(temporary_netfs(self.cache_seconds))
        self.home = stack.enter_context(home_on(netfs, installation))
        self.home.configure(_CONFIG)
        self.local, self.owner = self.home.local, self.home.a.uid
        self.state, self.output = self.home.path / "state", self.home.path / "runs"
        self._program = installation.add_module(Path(mortal.__file__))
        self._clock = self.local / "clock"
        skewed_clock.set_to(self._clock, 0)

    def shell(self, user, env):
        account = self.home.b if user else self.home.a
        env = account.env | self.home.clock_of_b(self._clock) | env
        return Shell(env, "/", account.command(account.python, "-P", self._program))

    def outages(self, no_room):
        return [self.stall, self.skew_clock] + [self.byte_quota, self.file_quota] * no_room

    def no_new_files(self):
        return self.home.quota(files=0)

    def stall(self, rng):
        with self.home.netfs.stalled():
            time.sleep(LOST_SECONDS + rng.uniform(0.5, 2))  # every heartbeat is then overdue

    def skew_clock(self, rng):
        """The second host's clock jumps, and stays wrong until the next jump."""
        skewed_clock.set_to(self._clock, rng.choice((-1, 1)) * rng.choice((30, 600, 86400)))

    def byte_quota(self, rng):
        with self.home.quota(bytes=0):
            time.sleep(rng.uniform(1, 3))

    def file_quota(self, rng):
        with self.no_new_files():
            time.sleep(rng.uniform(1, 3))
