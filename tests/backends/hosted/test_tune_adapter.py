"""The Tune Studio adapter against the stand-in server, under each reading of the unknowns."""

import email.utils
import time

import pytest
import requests
from msgspec.structs import replace

from ftsweep.backends.contract import Host, Timing
from ftsweep.backends.tune.adapter import TuneBackend
from ftsweep.backends.tune.client import DEFAULT_URL
from ftsweep.errors import BackendError, InputError
from ftsweep.sweep.trial import Resources
from tests.support.hosted_jobs import batch_of, make_job, submitted, text_of
from tests.support.tune_standin import KEY, ORGANIZATION, TuneStandin

CREATE, LIST, LOG = "CreateFinetuneJob", "ListFinetuneJobs", "GetLog"
HTML = "<html><head><title>Bad Gateway</title></head><body>nginx</body></html>"


@pytest.fixture
def tune(tmp_path):
    return TuneBackend(Host(tmp_path, Timing(call=4)))


@pytest.fixture
def hasty(tmp_path):
    return TuneBackend(Host(tmp_path, Timing(call=0.5)))


def job_on(service, name="one", gpu="nvidia-l4", **params):
    settings = {"url": service.url, "organization": ORGANIZATION}
    params = {"model": "phi-2", "dataset": "example/notes", **params}
    return make_job("tune", settings, name, params=params, resources=Resources(gpu=gpu))


def at(url, job):
    return replace(job, trial=replace(job.trial, settings={**job.trial.settings, "url": url}))


@pytest.fixture
def running(tune, tune_service):
    job = submitted(tune, job_on(tune_service, standin_hold=True))
    assert tune.poll([job], 0).reports[job.id].state == "running"
    tune_service.logs[job.id].clear()
    return job


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "drop"},
        {"kind": "stall"},
        {"kind": "trickle"},
        {"kind": 500},
        {"kind": 502, "body": HTML},
        {"kind": 200, "body": HTML},
        {"kind": 200, "body": "{}"},
    ],
)
def test_a_create_with_a_spoilt_answer_is_found_and_not_repeated(tune, hasty, tune_service, fault):
    batch = batch_of(job_on(tune_service))
    assert tune.find(batch) is None
    tune_service.fail(CREATE, after=True, **fault)
    assert hasty.submit(batch).outcome == "unknown"
    assert tune.find(batch) == tuple(tune_service.jobs)
    assert tune_service.calls[CREATE] == tune_service.created == 1
    assert tune.find(batch_of(replace(batch.jobs[0], attempt=2))) is None


def test_a_name_that_resembles_a_key_is_still_found(tune, tune_service):
    job = submitted(tune, job_on(tune_service, "task-tune-lr"))
    assert tune.find(batch_of(job)) == (job.id,)


def test_a_refusal_is_in_the_services_words(tune, tune_service):
    answer = tune.submit(batch_of(job_on(tune_service, gpu="nvidia-z9")))
    assert (answer.outcome, tune_service.created) == ("rejected", 0)
    assert "unknown gpu" in answer.message


def test_a_refused_connection_made_no_job(tune, tune_service):
    gone = TuneStandin()
    gone.close()
    answer = tune.submit(batch_of(job_on(gone)))
    assert answer.outcome == "rejected"
    assert "Cannot reach Tune Studio" in answer.message


def test_a_rate_limit_defers_and_silences_later_calls(tune, tune_service):
    tune_service.fail(CREATE, 429, headers={"Retry-After": "300"})
    outcomes = [tune.submit(batch_of(job_on(tune_service, name))).outcome for name in "ab"]
    assert outcomes == ["deferred", "deferred"]
    with pytest.raises(BackendError, match="asked for a pause"):
        tune.find(batch_of(job_on(tune_service)))
    assert len(tune_service.requests) == 1


@pytest.mark.parametrize("as_date", [False, True])
def test_a_read_waits_for_retry_after(tune, tune_service, running, as_date):
    until = int(time.time()) + 2
    header = email.utils.formatdate(until, usegmt=True) if as_date else "1"
    tune_service.fail(LIST, 429, headers={"Retry-After": header})
    assert tune.poll([running], 0).reports[running.id].state == "running"
    (_, _, first), (_, _, second) = tune_service.requests[-2:]
    assert time.time() >= until if as_date else second - first >= 1


@pytest.mark.parametrize("header", ["soon", "-5", "Mon, 01 Jan 99999 00:00:00 GMT"])
def test_an_invalid_retry_after_leaves_the_usual_back_off(tune, tune_service, running, header):
    tune_service.fail(LIST, 429, headers={"Retry-After": header})
    assert tune.poll([running], 0).reports[running.id].state == "running"


def test_reads_back_off_and_then_give_up(tune, tune_service, running):
    tune_service.fail(LIST, 500)
    tune_service.fail(LIST, "drop")
    assert tune.poll([running], 0).reports[running.id].state == "running"
    first, second, third = (when for _, _, when in tune_service.requests[-3:])
    assert second - first >= 0.2 and third - second >= 0.4
    tune_service.fail(LIST, 503, times=99, body=HTML)
    with pytest.raises(BackendError, match=r"HTTP 503: a page that is not JSON \(Bad Gateway\)"):
        tune.poll([running], 0)


@pytest.mark.parametrize("kind", ["stall", "trickle"])
def test_a_read_has_a_deadline(hasty, tune_service, running, kind):
    tune_service.fail(LIST, kind, times=99)
    with pytest.raises(BackendError, match="did not answer"):
        hasty.poll([running], 0)


def test_a_wrong_key_is_tried_once_and_never_shown(tune, tune_service, running, monkeypatch):
    monkeypatch.setenv("TUNEAPI_TOKEN", "an-expired-key")
    before = len(tune_service.requests)
    with pytest.raises(BackendError, match=r"the key \[key\] is not valid.*TUNEAPI_TOKEN"):
        tune.poll([running], 0)
    assert len(tune_service.requests) == before + 1


@pytest.mark.parametrize("key", ["", "sk-tune-two\nlines", "sk-tune-“curly”"])
def test_an_unusable_key_is_refused_without_a_call(tune, tune_service, monkeypatch, key):
    monkeypatch.setenv("TUNEAPI_TOKEN", key)
    (refusal,) = tune.check([job_on(tune_service)]).refusals
    assert "TUNEAPI_TOKEN" in refusal.message and "sk-tune" not in str(refusal)
    assert tune.submit(batch_of(job_on(tune_service))).outcome == "rejected"
    assert not tune_service.requests


@pytest.mark.parametrize("status", [301, 307, 308])
def test_the_key_follows_no_redirect(tune, tune_service, status):
    other = TuneStandin()
    tune_service.fail(CREATE, status, headers={"Location": f"{other.url}/{CREATE}"})
    answer = tune.submit(batch_of(job_on(tune_service)))
    other.close()
    assert answer.outcome == "rejected" and "redirect" in answer.message
    assert not other.requests


def test_a_loopback_call_uses_no_proxy(tune, tune_service, monkeypatch):
    proxy = TuneStandin()
    monkeypatch.setenv("http_proxy", proxy.origin)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name)
    submitted(tune, job_on(tune_service))
    proxy.close()
    assert not proxy.requests


@pytest.mark.parametrize(
    "url",
    [
        "http://tune.invalid/api",
        "http://127.0.0.1.invalid/api",
        "http://127.0.0.1@tune.invalid/",
        "https://me:hunter2@tune.invalid/",
        "https://tune.invalid:99999/",
        "tune.invalid",
    ],
)
def test_an_unsafe_url_is_refused_in_the_preview(tune, tune_service, url):
    with pytest.raises(InputError, match=r"backend\.url") as caught:
        tune.plan(at(url, job_on(tune_service)))
    assert "hunter2" not in str(caught.value)


def test_a_call_to_the_default_host_would_end_at_the_tests_own_proxy(
    tune, tune_service, monkeypatch
):
    """The transport is replaced, so this only records where the call would have gone."""
    routes = []

    def send(self, request, proxies, **options):
        routes.append(requests.utils.select_proxy(request.url, proxies))
        raise requests.ConnectionError("not sent")

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    job = at(DEFAULT_URL, job_on(tune_service))
    tune.submit(batch_of(job))
    assert routes == [tune_service.origin]
    monkeypatch.delenv("TUNEAPI_TOKEN")  # as it is in every test without the fixture
    assert tune.submit(batch_of(job)).outcome == "rejected"
    assert len(routes) == 1


@pytest.mark.parametrize(
    ("fields", "state", "left"),
    [
        ({"status": "COMPLETED"}, "succeeded", True),
        ({"status": "KILLED"}, "cancelled", True),
        ({"status": "ERROR"}, "failed", True),
        ({"status": "PAUSED"}, None, False),
        ({"status": "PAUSED", "finishedAt": "1970-01-01T00:00:00Z"}, None, False),
        ({"status": "ARCHIVED", "finishedAt": "2024-03-02T09:14:07.123456789Z"}, "lost", True),
        ({"resource": None, "createdAt": 7}, None, False),
    ],
)
def test_statuses(tune, tune_service, running, fields, state, left):
    tune_service.jobs[running.id] = {"id": running.id, **fields}
    report = tune.poll([running], 0).reports[running.id]
    assert (report.state, report.left) == (state, left)
    if state in (None, "lost"):
        assert fields.get("status", "no status") in report.note


@pytest.mark.parametrize("wraps", [False, True])
def test_a_job_that_the_list_leaves_out_is_asked_for(tune, tune_service, running, wraps):
    second = submitted(tune, job_on(tune_service, "two", standin_hold=True))
    tune_service.list_limit, tune_service.wraps_get = 1, wraps
    reports = tune.poll([running, second, replace(second, id="gone")], 0).reports
    assert {id: r.state for id, r in reports.items()} == dict.fromkeys(tune_service.jobs, "running")


def test_a_proxys_404_does_not_mean_that_a_job_is_gone(tune, tune_service, running):
    tune_service.list_limit = 0
    tune_service.fail("GetFinetuneJob", 404, body=HTML)
    with pytest.raises(BackendError, match="404"):
        tune.poll([running], 0)


def test_cancel_terminates_and_can_be_repeated(tune, tune_service, running):
    other = submitted(tune, job_on(tune_service, "two", standin_hold=True))
    tune_service.fail("TerminateFinetuneJob", 403, when=running.id)
    with pytest.raises(BackendError, match="403"):
        tune.cancel([running, other])
    assert [job["status"] for job in tune_service.jobs.values()] == ["ACTIVE", "KILLED"]
    tune.cancel([running, other, replace(other, id="gone")])
    assert [job["status"] for job in tune_service.jobs.values()] == ["KILLED", "KILLED"]


@pytest.mark.parametrize("ending", ["empty", "no_token", "same_token", 400, 404])
@pytest.mark.parametrize("newest_line_first", [False, True])
@pytest.mark.parametrize("newest_page_first", [False, True])
def test_a_followed_log_has_each_line_once(
    tune, tune_service, running, ending, newest_line_first, newest_page_first
):
    tune_service.log_ends_with = ending
    tune_service.newest_line_first = newest_line_first
    tune_service.newest_page_first = newest_page_first
    cursor, written = "", 0
    for count in (0, 3, 0, 67, 1, 500, 0, 2):
        lines = [f"line {number // 2}" for number in range(written, written + count)]
        tune_service.write(running.id, *lines)
        before = tune_service.calls[LOG]
        chunk = tune.read_log(running, cursor)
        assert text_of(chunk) == lines
        assert tune_service.calls[LOG] - before <= count // 70 + 4
        cursor, written = chunk.cursor, written + count
    assert len(cursor) < 400


def test_lines_with_one_time_late_lines_and_whole_seconds(tune, tune_service, running):
    second = 1760000000 * 10**9
    same = [f"same {number % 50}" for number in range(200)]
    tune_service.write(running.id, *same[:90], at=second)
    first = tune.read_log(running, "")
    tune_service.write(running.id, *same[90:], at=second)
    tune_service.write(running.id, "", f"key={KEY}", at=second + 500_000_000)
    more = tune.read_log(running, first.cursor)
    assert text_of(first) + text_of(more) == [*same, "", "key=[key]"]
    assert (first.lines[0][0], more.lines[-1][0]) == (1760000000, 1760000000.5)
    tune_service.write(running.id, "late", at=second + 1000)
    assert text_of(tune.read_log(running, more.cursor)) == ["late"]


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": 401},
        {"kind": 403},
        {"kind": 500},
        {"kind": "drop"},
        {"kind": 404, "body": HTML},
        {"kind": 200, "body": HTML},
        {"kind": 200, "body": '{"code": "internal", "message": "oh"}'},
    ],
)
def test_an_error_is_not_the_end_of_a_log(tune, hasty, tune_service, running, fault):
    lines = [f"line {number}" for number in range(100)]
    tune_service.write(running.id, *lines)
    tune_service.fail(LOG, times=99, when="prevPageToken", **fault)
    with pytest.raises(BackendError):
        hasty.read_log(running, "")
    tune_service.recover()
    assert text_of(tune.read_log(running, "")) == lines


def test_existing_jobs_are_read_back(tune, tune_service):
    settings = job_on(tune_service).trial.settings
    assert tune.existing(settings, "s") == []
    for name, batch in (("a", 2), ("b", 8), ("b", 8)):
        submitted(tune, job_on(tune_service, name, micro_batch_size=batch, **{"lora.r": 4}))
    submitted(tune, replace(job_on(tune_service), sweep="s2"))
    tune_service.jobs["bare"] = {"id": "bare", "name": "s/bare"}
    tune_service.jobs["nameless"] = {"id": "nameless"}
    bare, first, second, twin = (found.trial for found in tune.existing(settings, "s"))
    assert (bare.name, bare.params) == ("bare", {})
    expected = {"model": "phi-2", "dataset": "example/notes", "lora.r": 4, "micro_batch_size": 2}
    assert repr(first.params) == repr(expected)
    assert first.resources == Resources(gpu="nvidia-l4", gpus=1)
    assert second.varying["micro_batch_size"] == "8"
    assert second.id != twin.id and second.name != twin.name
    assert [found.trial.id for found in tune.existing(settings, "s/a")] == [first.id]


def test_doctor(tune, tune_service):
    settings = job_on(tune_service).trial.settings
    assert [finding.level for finding in tune.doctor(settings)] == ["ok"]
    (finding,) = tune.doctor({**settings, "organization": "someone-else"})
    assert finding.level == "error" and "backend.organization" in finding.remedy
