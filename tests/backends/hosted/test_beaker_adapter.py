"""The Beaker adapter against the stand-in command."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from msgspec.structs import replace

from ftsweep.backends.beaker.adapter import BeakerBackend
from ftsweep.backends.contract import Host, Timing
from ftsweep.errors import BackendError
from tests.support.beaker_standin import BIN
from tests.support.hosted_jobs import batch_of, make_job, submitted, text_of
from tests.support.waiting import until

SETTINGS = {"workspace": "lab/sweeps", "budget": "lab/budget", "image": "tester/trainer"}
HOLD = "echo started; exec sleep 600"


@pytest.fixture
def beaker(tmp_path, beaker_service):
    return BeakerBackend(Host(tmp_path, Timing(poll=0)))


def shell(script="true", name="one", **settings):
    return make_job("beaker", SETTINGS | settings, name, argv=("sh", "-c", script))


def report_when(beaker, job, condition):
    return until(lambda: condition(report := beaker.poll([job], 0).reports[job.id]) and report)


@pytest.mark.parametrize("kind", ["drop", 500, "garbage"])
def test_a_create_with_a_spoilt_answer_is_found_and_not_repeated(beaker, beaker_service, kind):
    batch = batch_of(shell())
    assert beaker.find(batch) is None
    beaker_service.fail("experiment create", kind, after=True)
    assert beaker.submit(batch).outcome == "unknown"
    (experiment,) = beaker_service.experiments.values()
    assert beaker.find(batch) == (experiment["public"]["id"],)
    assert len(beaker_service.calls("experiment", "create")) == 1


def test_an_error_in_unfamiliar_words_does_not_hide_a_job(beaker, beaker_service):
    beaker_service.fail("experiment create", "something new went wrong", after=True)
    assert beaker.submit(batch_of(shell())).outcome == "accepted"
    beaker_service.fail("experiment create", "something new went wrong")
    beaker_service.fail("experiment get", 500)
    assert beaker.submit(batch_of(shell(name="two"))).outcome == "unknown"


def test_a_name_in_use_is_looked_up(beaker, beaker_service):
    job = submitted(beaker, shell())
    assert beaker.submit(batch_of(job)).outcome == "unknown"
    assert beaker.find(batch_of(job)) == (job.id,)
    assert submitted(beaker, replace(job, attempt=2)).id != job.id


@pytest.mark.parametrize(
    ("error", "outcome"),
    [
        (401, "rejected"),
        (429, "deferred"),
        ("409: a retryable database conflict occurred", "deferred"),
        ("invalid timeout in task tasks-500", "rejected"),
        ("dial tcp: connection refused", "rejected"),
    ],
)
def test_answers_that_made_no_job(beaker, beaker_service, error, outcome):
    beaker_service.fail("experiment create", error)
    answer = beaker.submit(batch_of(shell()))
    assert (answer.outcome, beaker_service.created) == (outcome, 0)
    assert str(error) in answer.message


def test_a_refusal_is_in_beakers_words(beaker):
    assert "no budget specified" in beaker.submit(batch_of(shell(budget=None))).message


def test_a_stalled_command_is_ended(tmp_path, beaker_service):
    hasty = BeakerBackend(Host(tmp_path, Timing(call=0.5)))
    beaker_service.fail("experiment", "stall", times=2)
    assert hasty.submit(batch_of(shell())).outcome == "unknown"
    with pytest.raises(BackendError, match=r"did not finish in 0\.5 s"):
        hasty.poll([replace(shell(), id="X")], 0)


def test_one_unknown_id_does_not_blind_the_others(beaker, beaker_service):
    beaker_service.set(paused=True)
    jobs = [submitted(beaker, shell(name=name)) for name in "abcd"]
    asked = [*jobs[:2], replace(jobs[0], id="01GONE"), *jobs[2:]]
    assert beaker.poll(asked, 0).reports.keys() == {job.id for job in jobs}
    before = len(beaker_service.calls())
    assert {report.state for report in beaker.poll(asked, 0).reports.values()} == {"queued"}
    assert len(beaker_service.calls()) == before + 2

    beaker_service.fail(jobs[0].id, "permission denied", times=99)
    reports = beaker.poll(jobs, 0).reports
    assert [reports[job.id].state for job in jobs] == [None, "queued", "queued", "queued"]


def test_words_in_a_name_are_not_read_as_the_failure(beaker):
    assert beaker.find(batch_of(shell(name="gateway-unauthorized"))) is None


@pytest.mark.parametrize(
    "kind", [401, 429, 500, "drop", "garbage", "something new", "<html>404 Not Found</html>"]
)
def test_a_failed_query_is_not_an_empty_answer(beaker, beaker_service, kind):
    job = submitted(beaker, shell())
    beaker_service.fail("experiment get", kind, times=99)
    with pytest.raises(BackendError):
        beaker.poll([job], 0)
    with pytest.raises(BackendError):
        beaker.find(batch_of(job))


def test_a_stop_is_confirmed(beaker, beaker_service):
    job = submitted(beaker, shell(HOLD))
    beaker_service.fail("experiment stop", "quiet")
    with pytest.raises(BackendError, match=f"has not stopped {job.id}: permission denied"):
        beaker.cancel([job])
    beaker.cancel([replace(job, id="01GONE"), job])
    assert report_when(beaker, job, lambda report: report.left).state == "cancelled"
    beaker.cancel([job])


def test_a_preempted_job_goes_on_and_its_logs_are_joined(beaker, beaker_service):
    job = submitted(beaker, shell(f"test -e once && exec echo again; touch once; {HOLD}"))
    first = until(lambda: (chunk := beaker.read_log(job, "")).lines and chunk)
    beaker_service.interrupt(job.id, 1)
    waiting = report_when(beaker, job, lambda report: "preempted" in report.note)
    assert (waiting.state, waiting.left, waiting.finished) == ("queued", False, None)
    beaker_service.start(job.id)
    assert report_when(beaker, job, lambda report: report.left).state == "succeeded"
    rest = beaker.read_log(job, first.cursor)
    started, restart, again = text_of(first) + text_of(rest)
    assert (started, again) == ("started", "again") and "a restart" in restart


def test_a_log_is_followed_from_its_tail(beaker, beaker_service):
    steps = "seq 1 300; until test -e a; do sleep 0.05; done; seq 301 900; printf '\\377\\rend'"
    job = submitted(beaker, shell(steps))
    first = until(lambda: len((chunk := beaker.read_log(job, "")).lines) == 300 and chunk)
    assert text_of(first) == [str(number) for number in range(1, 301)]
    assert all(when > 1e9 for when, _ in first.lines)
    assert beaker.read_log(job, first.cursor).lines == ()
    assert beaker_service.calls("job", "logs")[-1][-2:] == ["--tail", "200"]

    (beaker_service.image / "a").touch()
    report_when(beaker, job, lambda report: report.left)
    beaker_service.fail("job logs", 500)
    with pytest.raises(BackendError):
        beaker.read_log(job, first.cursor)
    rest = beaker.read_log(job, first.cursor)
    expected = [b"%d\n" % number for number in range(301, 901)] + [b"\xff\rend\n"]
    assert [line for _, line in rest.lines] == expected
    before = len(beaker_service.calls("job", "logs"))
    assert beaker.read_log(job, rest.cursor).lines == ()
    assert len(beaker_service.calls("job", "logs")) == before


def test_check_and_doctor(beaker, beaker_service, monkeypatch, tmp_path):
    assert beaker.check([shell()]).cautions == ()
    (caution,) = beaker.check([shell(workspace="lab/swepes")]).cautions
    assert "lab/swepes does not exist" in caution.message
    assert [finding.level for finding in beaker.doctor(SETTINGS)] == ["ok"]
    beaker_service.fail("whoami", 401)
    assert "beaker account login" in beaker.check([shell()]).refusals[0].remedy
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "put it on PATH" in beaker.doctor(SETTINGS)[0].remedy
    assert beaker.submit(batch_of(shell())).outcome == "rejected"


def test_probe_offers_clusters(beaker):
    probe = beaker.probe(SETTINGS | {"clusters": {"L4": "lab/small"}})
    assert [gpu.type for gpu in probe.gpus] == ["l4"]
    assert probe.choices["cluster"] == (("lab/small", "l4"), ("lab/big", "8 x NVIDIA_H100"))


def test_without_the_fixture_the_command_reaches_nothing():
    assert shutil.which("beaker") == str(BIN / "beaker")
    assert "BEAKER_STANDIN" not in os.environ
    done = subprocess.run(["beaker", "account", "whoami"], capture_output=True, text=True)
    assert done.returncode == 1 and "beaker_service fixture" in done.stderr


@pytest.mark.parametrize(
    "change",
    [
        {"command": ["train", 5]},
        {"envVars": [{"name": "A", "value": False}]},
        {"context": {"preemptible": True, "autoResume": True}},
        {"command": ["echo", "{{x}}"]},
    ],
)
def test_the_stand_in_is_strict(beaker, beaker_service, tmp_path, change):
    def create(spec):
        (tmp_path / "spec.json").write_text(json.dumps(spec))
        where = ("--name", "n", "--workspace", "lab/sweeps", "--format", "json")
        return beaker_service.command("experiment", "create", "spec.json", *where).returncode

    spec = beaker.plan(make_job("beaker", SETTINGS, argv=(sys.executable, "-V"))).document
    assert create({**spec, "tasks": [spec["tasks"][0] | change]}) == 1
    assert create(spec) == 0
