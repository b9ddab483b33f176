"""Live jobs of an ordinary user on a network file system: other hosts, stalls and quotas."""

import json
import subprocess

import psutil
import pytest

from tests.support import lab
from tests.support.cluster import shared_cluster
from tests.support.waiting import until


class Sweeps(lab.Lab):
    """A lab in a shared home. Its jobs leave their marks on the local disk."""

    def __init__(self, home):
        self.home = home
        super().__init__(self.on(home.a), home.a.local)
        self.backend["cores"] = 2
        home.configure("[timing]\npoll = 1\nkill = 1\nlost = 1\ngrace = 1")

    def on(self, user, env=()):
        return lambda *args, ok=0: user.run("ftsweep", *args, ok=ok, env=env)

    def preset(self, **sections):
        job = [self.home.a.python, "-S", str(self.folder / "job.py")]
        run = {"command": job, "workdir": str(self.home.path), **sections.pop("run", {})}
        return super().preset(run=run, **sections)

    def submit(self, *flags, **preset):
        return self.cli("submit", self.preset(**preset), "--yes", *flags)


@pytest.fixture
def sweeps(shared_home):
    return Sweeps(shared_home)


@pytest.fixture(params=["local", pytest.param("slurm", marks=pytest.mark.slurm)])
def on_each_backend(sweeps, request):
    if request.param == "slurm":
        cluster = shared_cluster()
        sweeps.backend = {"kind": "slurm"}
        for user in (sweeps.home.a, sweeps.home.b):
            user.env |= {
                "SLURM_CONF": cluster.conf,
                "PATH": f"{cluster.commands}:{user.env['PATH']}",
            }
    return sweeps


def status(cli):
    return json.loads(cli("status", "s", "--json").stdout)


def states(cli):
    return [trial["state"] for trial in status(cli)["trials"]]


def test_a_stall_and_a_fast_clock_lose_no_job_and_it_can_still_be_cancelled(stallable_home):
    home, sweeps = stallable_home, Sweeps(stallable_home)
    on_b = sweeps.on(home.b, home.clock_of_b(ahead=3600))
    sweeps.submit(params={"hold": "go"})
    (start,) = sweeps.started(1)
    until(lambda: states(on_b) == ["running"])
    with home.netfs.stalled():  # for three times `timing.lost`
        looking = home.b.start("ftsweep", "status", "s", stdout=subprocess.PIPE)
        with pytest.raises(subprocess.TimeoutExpired):
            looking.wait(3)
    assert "clock is 60 min ahead" in on_b("status", "s").stderr
    assert "running" in looking.communicate(timeout=90)[0]
    on_b("resubmit", "s", "--failed", "--yes", ok=None)
    assert [(t["state"], t["attempt"]) for t in status(on_b)["trials"]] == [("running", 1)]
    on_b("cancel", "s", "--yes")
    until(lambda: lab.is_gone(start["pids"][0]))
    until(lambda: sweeps.states() == ["cancelled"])


def test_silence_is_only_news_and_a_job_that_was_given_up_ends_before_the_next(sweeps):
    on_b = sweeps.on(sweeps.home.b)
    sweeps.submit(params={"hold": "go"})
    first = psutil.Process(sweeps.started(1)[0]["pids"][0])
    runner = first.parent()
    assert "Nothing to give up" in sweeps.cli("give-up", "s", "--yes").stderr
    runner.suspend()
    until(lambda: "no news since" in status(on_b)["trials"][0]["note"])
    assert states(on_b) == sweeps.states() == ["running"]
    assert "Gave up 1 trial" in on_b("give-up", "s", "--yes").stderr
    until(lambda: sweeps.states() == ["lost"])
    assert "You gave up" in sweeps.history()

    sweeps.cli("resubmit", "s", "--failed", "--yes")
    log = until(lambda: next(sweeps.home.path.glob("state/sweeps/s/attempts/*.2.log"), None))
    until(lambda: "waiting for the attempt" in log.read_text())
    assert len(sweeps.events("start")) == 1
    runner.resume()
    sweeps.started(2)
    assert lab.is_gone(first.pid)


def test_a_byte_quota_names_its_cause_and_burns_no_queued_job(on_each_backend):
    sweeps = on_each_backend
    zipped = {"n": [0, 1, 2], "hold": ["go", "", ""]}
    writes = '"$@" && dd if=/dev/zero of="$HOME/result" count=1 conv=fsync'
    job = ["sh", "-c", writes, "sh", sweeps.home.a.python, "-S", str(sweeps.folder / "job.py")]
    policy = {"retry": {"cause": "disk_full"}, "max_parallel": 1}
    sweeps.submit(zip=zipped, run={"command": job}, policy=policy)
    sweeps.started(1)
    with sweeps.home.quota(bytes=0):
        sweeps.open_gate()
        until(lambda: sweeps.trials()[0]["cause"] == "disk_full")
        until(lambda: "No job can start" in sweeps.cli("status", "s").stderr)
        assert set(sweeps.states()[1:]) <= {"queued", "waiting", "running"}
        assert len(sweeps.events("start")) == 1
        refused = sweeps.cli("submit", sweeps.preset(name="more"), "--yes", ok=1).stderr
        assert "no room for 4 MiB" in refused and "Free some space" in refused
    sweeps.cli("wait", "s")
    assert sorted(event["n"] for event in sweeps.events("start")) == ["0", "0", "1", "2"]


def test_with_no_file_to_spare_jobs_end_and_are_cancelled_from_another_host(on_each_backend):
    sweeps = on_each_backend
    on_b = sweeps.on(sweeps.home.b)
    sweeps.submit(
        zip={"n": [0, 1, 2], "hold": ["go", "never", "never"]}, policy={"max_parallel": 2}
    )
    starts = {event["n"]: event["pids"][0] for event in sweeps.started(2)}
    with sweeps.home.quota(files=0):
        sweeps.open_gate()
        until(lambda: states(on_b)[0] == "succeeded")
        assert "quota" in on_b("cancel", "s", "--yes").stderr
        until(lambda: lab.is_gone(starts["1"]))
        until(lambda: sweeps.states() == ["succeeded", "cancelled", "cancelled"])
    sweeps.cli("wait", "s", ok=1)
    assert "while nothing could be written" in sweeps.history()
    assert len(sweeps.events("start")) == 2


def test_both_of_two_racing_first_submits_succeed(sweeps):
    file, home = sweeps.preset(grid={"n": [0, 1]}), sweeps.home
    racers = [
        user.start("ftsweep", "submit", file, "--yes", stderr=subprocess.PIPE)
        for user in (home.a, home.b)
    ]
    said = [racer.communicate(timeout=200)[1] for racer in racers]
    assert [racer.returncode for racer in racers] == [0, 0], said
    sweeps.cli("wait", "s")
    assert sorted(event["n"] for event in sweeps.events("start")) == ["0", "1"]
