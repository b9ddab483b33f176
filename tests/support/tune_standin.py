"""The `tune_service` fixture: a stand-in for Tune Studio's API, as an HTTP server on loopback.

It is written from what the vendor's clients send and read. Where those leave a fact open, an
attribute chooses the reading. A job replays a short Trainer log, steered by its trainingConfig:
a non-zero `standin_exit` fails it, and `standin_hold` keeps it running until it is terminated.
"""

import contextlib
import json
import threading
import time
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-tune-0123456789standin"
ORGANIZATION = "3f0c8a52-1d47-4b6e-9a35-7c2e5d81b094"
JOB_FIELDS = {
    "name",
    "baseModel",
    "chat_template",
    "datasets",
    "resource",
    "trainingConfig",
    "meta",
}
CODES = {400: "invalid_argument", 401: "unauthenticated", 403: "permission_denied"}
CODES |= {404: "not_found", 429: "resource_exhausted", 500: "internal"}
PAYLOAD = {
    "baseModel": "phi-2",
    "datasets": [{"path": "example/notes", "type": "huggingface"}],
    "resource": {"gpu": "nvidia-l4"},
}


class Refused(Exception):
    """An HTTP status and a message."""


def require(condition, message, status=400):
    if not condition:
        raise Refused(status, message)


def stamp(nanoseconds):
    """As protobuf writes a time: with 0, 3, 6 or 9 digits after the second."""
    second, fraction = divmod(nanoseconds, 10**9)
    digits = f".{fraction:09d}".removesuffix("000").removesuffix("000").removesuffix(".000")
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second)) + digits + "Z"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        service, method = self.server.service, self.path.removeprefix("/tune.Studio/")
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        with service.lock:
            service.requests.append((method, body, time.monotonic()))
            fault = service.next_fault(method, body)
            if not fault or fault["after"]:
                status, answer = service.answer(method, self.headers, body)
        with contextlib.suppress(ConnectionError):
            self.spoil(fault) if fault else self.reply(status, json.dumps(answer))

    def do_CONNECT(self):
        """This server is also the tests' HTTPS proxy, so a call meant for outside ends here."""
        self.server.service.strays.append(self.path)
        self.reply(403, "Tests may reach only loopback.")

    def spoil(self, fault):
        kind, closing = fault["kind"], self.server.service.closing
        if kind == "stall":
            closing.wait(600)
        elif kind == "trickle":
            self.reply(200, "", {"content-length": "100000"})
            while not closing.wait(0.05):
                self.wfile.write(b" ")
        elif kind != "drop":
            error = json.dumps({"code": CODES.get(kind, "unknown"), "message": "as the test asked"})
            self.reply(kind, error if fault["body"] is None else fault["body"], fault["headers"])

    def reply(self, status, text, headers=None):
        self.send_response(status)
        for name, value in {"content-length": len(text.encode()), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *args):
        pass


class TuneStandin:
    newest_page_first = True
    newest_line_first = False
    log_ends_with = "empty"  # or "no_token", "same_token", 400, 404
    list_limit = None
    wraps_get = False

    def __init__(self):
        self.jobs, self.logs, self.submitted = {}, {}, []
        self.requests, self.faults, self.strays = [], [], []
        self.lock, self.closing = threading.RLock(), threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.service = self
        self.origin = f"http://127.0.0.1:{self.server.server_port}"
        self.url = f"{self.origin}/tune.Studio"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    @property
    def created(self):
        return len(self.submitted)

    @property
    def calls(self):
        return Counter(method for method, _, _ in self.requests)

    def fail(self, method, kind, times=1, after=False, body=None, headers=None, when=""):
        """Spoil calls whose JSON contains `when`; with `after`, once they have been carried out.

        `kind` is an HTTP status, drop, stall or trickle.
        """
        fault = {"method": method, "kind": kind, "times": times, "after": after, "when": when}
        self.faults.append({**fault, "body": body, "headers": headers})

    def recover(self):
        self.faults.clear()

    def next_fault(self, method, body):
        for fault in self.faults:
            if fault["times"] and fault["method"] == method and fault["when"] in json.dumps(body):
                fault["times"] -= 1
                return fault
        return None

    def write(self, id, *messages, at=None):
        """Add log lines, a microsecond apart or all `at` one time."""
        with self.lock:
            log = self.logs[id]
            for message in messages:
                after_last = log[-1][0] + 1000 if log else 0
                log.append((at or max(time.time_ns() // 1000 * 1000, after_last), message))

    def finish(self, id, status):
        ended = stamp(max([time.time_ns(), *(when for when, _ in self.logs[id][-1:])]) + 2_000_000)
        self.jobs[id].update(status=status, finishedAt=ended, updatedAt=ended)

    def answer(self, method, headers, body):
        try:
            require(headers["content-type"] == "application/json", "not JSON", 415)
            key = headers["x-tune-key"]
            require(key == KEY, f"the key {key} is not valid", 401)
            require(
                body.get("auth") == {"organization": ORGANIZATION}, "not your organization", 403
            )
            require(method in self.METHODS, "no such method", 404)
            function, fields = self.METHODS[method]
            require(body.keys() == {"auth", *fields}, f"{method} takes {fields}")
            for job in self.jobs.values():
                self.replay(job)
            return 200, function(self, *(body[field] for field in fields))
        except Refused as error:
            status, message = error.args
            return status, {"code": CODES.get(status, "unknown"), "message": message}

    def create(self, job):
        require(job.keys() <= JOB_FIELDS, f"unknown field in {sorted(job)}")
        require(job.get("name") and job.get("baseModel"), "name and baseModel are required")
        require(job.get("datasets"), "a dataset is required")
        for dataset in job["datasets"]:
            require(
                dataset.get("path") and dataset.get("type") in ("huggingface", "relic"), "dataset"
            )
        resource = job.get("resource", {})
        require(resource.get("gpu") in ("nvidia-l4", "nvidia-a100-80g"), "unknown gpu")
        require(isinstance(resource.get("gpuCount"), str), "gpuCount must be a string")
        self.submitted.append(job)
        id = uuid.uuid4().hex[:8]
        config = json.loads(json.dumps(job.get("trainingConfig", {})), parse_int=float)
        config["datasets"] = job["datasets"]
        self.logs[id] = []
        self.jobs[id] = {
            "id": id,
            "name": job["name"],
            "status": "SCHEDULED",
            "resource": resource,
            "createdAt": stamp(time.time_ns()),
            "meta": {"metadata": {"base_model_id": job["baseModel"], "training_config": config}},
        }
        return {"id": id, "name": job["name"]}

    def replay(self, job):
        """Move a job one stage on. Every call does, so no test has to sleep."""
        config = job.get("meta", {}).get("metadata", {}).get("training_config", {})
        id, batch = job.get("id"), config.get("micro_batch_size", 1)
        if job.get("status") == "SCHEDULED":
            job.update(status="ACTIVE", startedAt=stamp(time.time_ns() - 1000))
            self.write(id, "Loading the model", "")
            for step in (1, 2, 3):
                self.write(id, str({"loss": round(2 / step + batch / 100, 4), "epoch": step / 3}))
        elif job.get("status") == "ACTIVE" and not config.get("standin_hold"):
            if config.get("standin_exit"):
                self.write(
                    id, "Traceback (most recent call last):", "RuntimeError: training failed"
                )
                return self.finish(id, "ERROR")
            speed = {"train_samples_per_second": 4.0 * batch, "train_steps_per_second": 0.25}
            self.write(id, str({"train_runtime": 12.0, **speed, "train_loss": 1.2, "epoch": 1.0}))
            self.write(id, "wandb: Run summary:", "wandb:   train/global_step 3", "wandb: ")
            self.write(id, "Uploading the adapter")
            self.finish(id, "COMPLETED")
        return None

    def list(self):
        return {"jobs": [*self.jobs.values()][: self.list_limit]} if self.jobs else {}

    def get(self, id):
        require(id in self.jobs, "no such job", 404)
        return {"job": self.jobs[id]} if self.wraps_get else self.jobs[id]

    def terminate(self, id):
        require(id in self.jobs, "no such job", 404)
        require("finishedAt" not in self.jobs[id], "the job has ended")
        self.finish(id, "KILLED")
        return {}

    def log(self, id, kind, page):
        require(id in self.logs, "no such job", 404)
        require(kind == "LOG_TYPE_JOB" and page.keys() <= {"limit", "prevPageToken"}, "bad request")
        require(0 < page["limit"] <= 70, "bad limit")
        log, token, limit = self.logs[id], page.get("prevPageToken"), page["limit"]
        if self.newest_page_first:
            end = int(token) if token else len(log)
            start = following = max(0, end - limit)
        else:
            start = int(token or 0)
            end = following = min(len(log), start + limit)
        if start == end:
            require(self.log_ends_with not in (400, 404) or not token, "end", self.log_ends_with)
            return {}
        if following in (0, len(log)):
            following = {"no_token": "", "same_token": token or ""}.get(
                self.log_ends_with, following
            )
        entries = [
            {"timestamp": stamp(when)} | ({"message": message} if message else {})
            for when, message in log[start:end]
        ]
        order = -1 if self.newest_line_first else 1
        return {"log": entries[::order], "page": {"prevPageToken": str(following)}}

    METHODS = {
        "CreateFinetuneJob": (create, ["job"]),
        "ListFinetuneJobs": (list, []),
        "GetFinetuneJob": (get, ["id"]),
        "TerminateFinetuneJob": (terminate, ["jobId"]),
        "GetLog": (log, ["resourceId", "type", "page"]),
    }


@pytest.fixture
def tune_service(tmp_path_factory, monkeypatch, configure):
    """Only this fixture gives a test a key, and without one the adapter makes no call at all."""
    service = TuneStandin()
    payload = tmp_path_factory.mktemp("tune") / "payload.json"
    payload.write_text(json.dumps({"job": PAYLOAD}))
    monkeypatch.setenv("TUNEAPI_TOKEN", KEY)
    for name in ("https_proxy", "HTTPS_PROXY"):
        monkeypatch.setenv(name, service.origin)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(name, "127.0.0.1")
    configure(
        f'[profiles.tune-test]\nkind = "tune"\nurl = "{service.url}"\n'
        f'organization = "{ORGANIZATION}"\npayload = "{payload}"\n'
    )
    yield service
    service.close()
    assert not service.strays, f"a test tried to reach {service.strays}"
    assert not service.calls["DeleteFinetuneJob"], "a job was deleted"
