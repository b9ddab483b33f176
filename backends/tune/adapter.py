"""The Tune Studio backend."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote, urlsplit

from msgspec.structs import replace

from ftsweep import debug
from ftsweep.backends.contract import (
    Answer,
    Backend,
    Batch,
    Check,
    Existing,
    Finding,
    Gpu,
    Host,
    Job,
    LogChunk,
    Poll,
    Probe,
    Request,
)
from ftsweep.backends.hosted.json_fields import seconds, table, tables
from ftsweep.backends.tune import payload
from ftsweep.backends.tune.client import (
    DEFAULT_TOKEN_ENV,
    DEFAULT_URL,
    ORGANIZATION_ENV,
    Account,
    CallError,
    Client,
)
from ftsweep.backends.tune.jobs import read_back, report
from ftsweep.backends.tune.log import read_log
from ftsweep.errors import BackendError, FtsweepError, Problem
from ftsweep.sweep.report import Report
from ftsweep.sweep.traits import Setting, Traits
from ftsweep.sweep.trial import Trial

# After these, as after a 5xx, the job may exist all the same.
_UNCERTAIN = (303, 408, 409, 499)


class TuneBackend(Backend):
    traits = Traits(
        kind="tune",
        title="Tune Studio",
        hosted=True,
        needs_command=False,
        base=payload.base,
        settings=(
            Setting("url", "text", "The API's base URL", DEFAULT_URL),
            Setting("organization", "text", f"The organization's id; default ${ORGANIZATION_ENV}"),
            Setting("token_env", "text", "The variable that holds the API key", DEFAULT_TOKEN_ENV),
            Setting("payload", "file", "A JSON request for each trial to patch", identity=True),
            Setting("datasets", "mounts", "Datasets in place of the payload's", identity=True),
        ),
    )
    parallel_calls = 4

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._pauses: dict[str, float] = {}

    def plan(self, job: Job) -> Request:
        return payload.plan(job)

    def complete(self, trials: Sequence[Trial]) -> Sequence[Trial]:
        return [replace(trial, settings=_pinned(trial.settings)) for trial in trials]

    def check(self, jobs: Sequence[Job]) -> Check:
        """Check accounts without a call: no key may go to a URL that the user has yet to see."""
        refusals: list[Problem] = []
        cautions = []
        for account, group in _by_account(jobs).items():
            try:
                self._client(account)
            except BackendError as error:
                refusals += error.problems
            own = Account.of(group[0].recipe.profile_settings)
            if (account.url, account.token_env) != (own.url, own.token_env):
                field = "backend.url" if account.url != own.url else "backend.token_env"
                message = (
                    f"The key in {account.token_env} will be sent to {account.url}. "
                    "That choice is the preset's, not your profile's."
                )
                cautions.append(Problem(message, "Go on only if you trust it.", field=field))
        return Check(tuple(dict.fromkeys(refusals)), tuple(dict.fromkeys(cautions)))

    def submit(self, batch: Batch) -> Answer:
        (job,) = batch.jobs
        try:
            client = self._client(Account.of(job.trial.settings), batch.env)
            made = client.call("CreateFinetuneJob", self.plan(job).document)
        except CallError as error:
            status = error.status or 0
            if status == 429:
                return Answer("deferred", message=str(error))
            refused = not error.sent or (300 <= status < 500 and status not in _UNCERTAIN)
            return Answer("rejected" if refused else "unknown", message=str(error))
        except FtsweepError as error:
            return Answer("rejected", message=str(error))
        if job_id := made.get("id") or table(made, "job").get("id"):
            return Answer("accepted", (str(job_id),))
        return Answer("unknown", message="Tune Studio's answer holds no job id.")

    def find(self, batch: Batch) -> tuple[str, ...] | None:
        (job,) = batch.jobs
        name = payload.job_name(job)
        listed = _list(self._client(Account.of(job.trial.settings), batch.env))
        named = [one for one in listed if one.get("name") == name and one.get("id")]
        named.sort(key=lambda one: seconds(one.get("createdAt")) or 0)
        return (str(named[0]["id"]),) if named else None

    def poll(self, jobs: Sequence[Job], max_age: float) -> Poll:
        asked = time.time()
        reports: dict[str, Report] = {}
        for account, group in _by_account(jobs).items():
            client = self._client(account)
            listed = {str(one.get("id")): one for one in _list(client)}
            for job in group:
                found = listed.get(job.id) or _get(client, job.id)  # the list may be cut short
                if found is not None:
                    reports[job.id] = report(found)
        return Poll(asked, reports)

    def cancel(self, jobs: Sequence[Job]) -> None:
        problems: list[Problem] = []
        for job in jobs:
            client = self._client(Account.of(job.trial.settings))
            try:
                client.read("TerminateFinetuneJob", jobId=job.id)
            except CallError as error:
                if error.status is None:
                    raise
                # What the service says to terminating a job that has ended is unknown.
                if not error.not_found and (error.transient or _is_open(client, job.id)):
                    problems += error.problems
                else:
                    debug.swallowed(error)
        if problems:
            raise BackendError(*dict.fromkeys(problems))

    def read_log(self, job: Job, cursor: str) -> LogChunk:
        return read_log(self._client(Account.of(job.trial.settings)), job.id, cursor)

    def existing(self, settings: Mapping[str, Any], prefix: str) -> list[Existing]:
        return read_back(_list(self._client(Account.of(settings))), prefix, _pinned(settings))

    def probe(self, settings: Mapping[str, Any]) -> Probe:
        """The two GPU types that the vendor's scripts use. The API has no method to list them."""
        return Probe(gpus=(Gpu("nvidia-l4"), Gpu("nvidia-a100-80g")))

    def doctor(self, settings: Mapping[str, Any]) -> list[Finding]:
        account = Account.of(settings)
        try:
            count = len(_list(self._client(account)))
        except BackendError as error:
            return [Finding("error", problem.message, problem.remedy) for problem in error.problems]
        return [Finding("ok", f"{account.url} accepts the key; jobs listed: {count}")]

    def names(self, job: Job) -> dict[str, str]:
        return payload.names(job)

    def link(self, job: Job) -> str:
        if not job.id:
            return ""
        account = Account.of(job.trial.settings)
        site = "{}://{}".format(*urlsplit(account.url)[:2])
        return f"{site}/finetuning/{quote(job.id, '')}?org_id={quote(account.organization, '')}"

    def _client(self, account: Account, env: Mapping[str, str] | None = None) -> Client:
        return Client(account, {**os.environ, **(env or {})}, self.host.timing.call, self._pauses)


def _pinned(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings with the organization written in, so that any shell asks about the same one."""
    return {**settings, "organization": Account.of(settings).organization}


def _by_account(jobs: Sequence[Job]) -> dict[Account, list[Job]]:
    groups: dict[Account, list[Job]] = {}
    for job in jobs:
        groups.setdefault(Account.of(job.trial.settings), []).append(job)
    return groups


def _list(client: Client) -> list[dict[str, Any]]:
    return tables(client.read("ListFinetuneJobs").get("jobs"))


def _get(client: Client, job_id: str) -> dict[str, Any] | None:
    try:
        answer = client.read("GetFinetuneJob", id=job_id)
    except CallError as error:
        if error.not_found:
            return None
        raise
    return table(answer, "job") or answer


def _is_open(client: Client, job_id: str) -> bool:
    found = _get(client, job_id)
    return found is not None and not report(found).left
