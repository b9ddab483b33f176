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

    def run(self, *argv, check=True):
        """A Slurm command's output."""
        env = {"PATH": os.defpath + os.pathsep + os.environ["PATH"], "SLURM_CONF": self.conf}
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
def temporary_cluster(*conf_lines, accounting=False):
    folder = Path(tempfile.mkdtemp(prefix="ftc-", dir="/tmp"))  # sockets need a short path
    (folder / "extra.conf").write_text("".join(f"{line}\n" for line in conf_lines))
    cluster = Cluster(folder)
    try:
        cluster.up(*([] if accounting else ["--no-accounting"]))
        yield cluster
    finally:
        cluster.run(SCRIPT, "down", folder)
        shutil.rmtree(folder)


def _shared():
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
    shared = _shared()
    monkeypatch.setenv("SLURM_CONF", shared.conf)
    folders = (Path(os.environ["FTSWEEP_HOME"]), tmp_path)
    yield shared
    left = {row[0] for at in folders for row in shared.jobs(at, "ArrayJobID", states="PD,R,S")}
    if left:
        shared.run("scancel", *left, check=False)


@pytest.fixture
def private_cluster(isolated, monkeypatch):
    """`private_cluster(*slurm_conf_lines, accounting=False)` starts one for this test alone."""
    _shared()
    if os.geteuid() != 0:
        pytest.skip("only root can start a private Slurm cluster")
    with contextlib.ExitStack() as stack:

        def start(*conf_lines, accounting=False):
            made = stack.enter_context(temporary_cluster(*conf_lines, accounting=accounting))
            monkeypatch.setenv("SLURM_CONF", made.conf)
            return made

        yield start
