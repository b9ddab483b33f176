"""A real network file system for tests, with an ordinary user on each of its two hosts."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support import skewed_clock
from tests.support.ordinary_user import OrdinaryUser, readable_folder

SCRIPT = Path(__file__).parents[2] / "scripts" / "test-netfs"
START = 'as root: scripts/test-netfs up DIR && eval "$(scripts/test-netfs env DIR)"'


class NetworkFileSystem:
    """MooseFS, at `mount` both on this machine (host a) and on `login-b` (host b)."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.mount = self.folder / "home"
        self.on_b = [str(SCRIPT), "on-b", str(self.folder)]

    def run(self, verb, *args):
        done = subprocess.run(
            [SCRIPT, verb, self.folder, *map(str, args)], capture_output=True, text=True, cwd="/"
        )
        assert done.returncode == 0, f"test-netfs {verb}: {done.stdout}{done.stderr}"

    @contextlib.contextmanager
    def stalled(self):
        """Every call that needs the server waits until afterwards, the test's own too."""
        self.run("freeze")
        try:
            yield
        finally:
            self.run("thaw")


@contextlib.contextmanager
def temporary_netfs(cache_seconds=3):
    with readable_folder() as folder:
        netfs = NetworkFileSystem(folder)
        try:
            netfs.run("up", cache_seconds)
            yield netfs
        finally:
            netfs.run("down")


class SharedHome:
    """One ordinary user's home on the file system. `a` and `b` are that user on each host.

    `local` is a folder on the local disk, outside any stall or quota.
    """

    def __init__(self, netfs, installation, local: Path):
        self.netfs, self.local = netfs, local
        self.path = Path(tempfile.mkdtemp(prefix="user-", dir=netfs.mount))
        self.a = OrdinaryUser(installation, self.path, local / "a")
        self.b = OrdinaryUser(installation, self.path, local / "b", prefix=netfs.on_b)
        installation.add_module(Path(skewed_clock.__file__))
        start_up = installation.packages / "skewed_clock.pth"
        start_up.write_text("import skewed_clock; skewed_clock.install()\n")
        start_up.chmod(0o644)

    def configure(self, text):
        """Add TOML to the config file on both hosts."""
        for user in (self.a, self.b):
            with user.config.open("a") as file:
                file.write(text + "\n")
            user.config.chmod(0o644)

    def clock_of_b(self, ahead: int | Path):
        """The `env` for a command on host b, whose clock is then that many seconds ahead."""
        return {skewed_clock.VARIABLE: f"login-b {ahead}"}

    @contextlib.contextmanager
    def quota(self, *, files="-", bytes="-"):
        """Limit the home. With `files=0` no name can be made, and with `bytes=0` no file grows."""
        self.netfs.run("quota", self.path, files, bytes)
        try:
            yield
        finally:
            self.netfs.run("quota", self.path, "-", "-")


@contextlib.contextmanager
def home_on(netfs, installation):
    with readable_folder() as local:
        home = SharedHome(netfs, installation, local)
        try:
            yield home
        finally:
            home.a.end_processes()


def shared_netfs():
    folder = os.environ.get("FTSWEEP_TEST_NETFS")
    if not folder:
        pytest.skip(f"FTSWEEP_TEST_NETFS names no network file system; start one {START}")
    if not os.path.ismount(Path(folder, "home")):
        pytest.skip(f"the network file system in {folder} is not running; start it {START}")
    return NetworkFileSystem(folder)


@pytest.fixture
def shared_home(request):
    """A home on the shared file system. Other tests are using that, so do not stall it."""
    with home_on(shared_netfs(), request.getfixturevalue("readable_installation")) as home:
        yield home


@pytest.fixture
def stallable_home(request):
    """A home on a file system that this test has to itself, for `home.netfs.stalled()`."""
    shared_netfs()
    installation = request.getfixturevalue("readable_installation")
    with temporary_netfs() as netfs, home_on(netfs, installation) as home:
        yield home
