"""Real Slurm clusters for tests: the shared one, and private ones that a test may break."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "test-cluster"
START = 'as root: scripts/test-cluster up DIR && eval "$(scripts/test-cluster env DIR)"'


class Cluster:
    """Partitions: h100 (2 nodes of 8 GPUs), a100 (1 of 4), debug (all; default; 30 minutes)."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.conf = str(self.folder / "slurm.conf")
        # There only where the cluster runs another release than the installed one.
        self.commands = self.folder / "release" / "commands"

    @property
    def env(self):
        """The variables that make Slurm's commands speak to this cluster."""
        return {"SLURM_CONF": self.conf, "PATH": f"{self.commands}:{os.environ['PATH']}"}

    def run(self, *argv, check=True):
        """A Slurm command's output."""
        env = {**self.env, "PATH": f"{self.commands}:{os.defpath}:{os.environ['PATH']}"}
        done = subprocess.run(
            list(map(str, argv)), env=env, capture_output=True, text=True, timeout=200
        )
        assert not check or done.returncode == 0, f"{argv}: {done.stdout}{done.stderr}"
        return done.stdout

    def jobs(self, under, *fields, states="all"):
        """Rows of squeue's fields, for the jobs whose scripts are under that folder."""
        columns = ",".join(f"{field}:|" for field in ("Command", *fields))
        lines = self.run("squeue", "-ahr", "-t", states, "-O", columns).splitlines()
        return [line.split("|")[1:-1] for line in lines if line.startswith(f"{under}/")]

    def hurry(self, job_id):
        """Cut a requeued job's two-minute wait. A node refuses it in the second that it ended."""
        self.run("scontrol", "update", f"job={job_id}", "StartTime=now+2")

    def up(self, *flags):
        """Start it, or the daemons that are down."""
        self.run(SCRIPT, "up", self.folder, *flags)

    def stop(self, daemon="slurmctld"):
        self.run(SCRIPT, "stop", self.folder, daemon)

    @contextlib.contextmanager
    def frozen(self):
        """The controller takes connections and answers none of them until afterwards."""
        pid = int((self.folder / "run" / "slurmctld.pid").read_text())
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def temporary_cluster(*conf_lines, accounting=False, files=()):
    """A cluster of the shared one's release. `files` has texts by name, such as layout.conf."""
    folder = Path(tempfile.mkdtemp(prefix="ftc-", dir="/tmp"))  # sockets need a short path
    folder.chmod(0o755)  # for users other than root
    for name, text in {"extra.conf": "\n".join([*conf_lines, ""]), **dict(files)}.items():
        (folder / name).write_text(text)
    shared = os.environ.get("FTSWEEP_TEST_CLUSTER")
    release = ["--slurm=24.11"] if shared and Cluster(shared).commands.exists() else []
    cluster = Cluster(folder)
    try:
        cluster.up(*release, *([] if accounting else ["--no-accounting"]))
        yield cluster
    finally:
        cluster.run(SCRIPT, "down", folder)
        shutil.rmtree(folder)


def shared_cluster():
    """The shared cluster. Without one, the test skips."""
    folder = os.environ.get("FTSWEEP_TEST_CLUSTER")
    if not folder:
        pytest.skip(f"FTSWEEP_TEST_CLUSTER names no Slurm cluster; start one {START}")
    shared = Cluster(folder)
    if not os.path.exists(shared.conf) or "UP" not in shared.run("scontrol", "ping", check=False):
        pytest.skip(f"the Slurm cluster in {folder} is not running; start it {START}")
    return shared


@pytest.fixture
def cluster(isolated, monkeypatch, tmp_path):
    """The shared cluster, with accounting. Other tests are using it: leave it as it is."""
    shared = shared_cluster()
    for name, value in shared.env.items():
        monkeypatch.setenv(name, value)
    folders = (Path(os.environ["FTSWEEP_HOME"]), tmp_path)
    yield shared
    left = {row[0] for at in folders for row in shared.jobs(at, "ArrayJobID", states="PD,R,S")}
    if left:
        shared.run("scancel", *left, check=False)


@pytest.fixture
def private_cluster(isolated, monkeypatch):
    """`private_cluster(*slurm_conf_lines, accounting=False)` starts one for this test alone."""
    monkeypatch.setenv("PATH", shared_cluster().env["PATH"])
    if os.geteuid() != 0:
        pytest.skip("only root can start a private Slurm cluster")
    with contextlib.ExitStack() as stack:

        def start(*conf_lines, accounting=False):
            made = stack.enter_context(temporary_cluster(*conf_lines, accounting=accounting))
            monkeypatch.setenv("SLURM_CONF", made.conf)
            return made

        yield start
