"""The Beaker backend."""

from __future__ import annotations

import os
import shlex
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import Any

from ftsweep import debug
from ftsweep.backends.beaker.base_spec import base, base_spec
from ftsweep.backends.beaker.client import Beaker, CommandError
from ftsweep.backends.beaker.evaluation import MOUNT, result_dataset
from ftsweep.backends.beaker.log import read_log
from ftsweep.backends.beaker.naming import experiment_name
from ftsweep.backends.beaker.spec import build, gpu_clusters, serialize
from ftsweep.backends.beaker.states import Restarts, report
from ftsweep.backends.contract import (
    Answer,
    Backend,
    Batch,
    Check,
    Finding,
    Gpu,
    Host,
    Job,
    LogChunk,
    Poll,
    Probe,
    Request,
)
from ftsweep.backends.hosted.json_fields import table, whole
from ftsweep.errors import BackendError, InputError, Problem
from ftsweep.language.syntax.yaml_io import dump_yaml
from ftsweep.sweep.report import Report
from ftsweep.sweep.traits import Setting, Traits

_IDS_PER_CALL = 100
_PRIORITIES = ("low", "normal", "high", "urgent", "immediate")

Found = dict[str, dict[str, Any] | CommandError]  # by id: the experiment, or why it was withheld


class BeakerBackend(Backend):
    traits = Traits(
        kind="beaker",
        title="Beaker",
        hosted=True,
        base=base,
        results_mount=MOUNT,
        settings=(
            Setting("workspace", "text", "Such as org/name; default: the beaker command's own"),
            Setting("budget", "text", "The budget to charge, unless the workspace has a default"),
            Setting("image", "text", "A Beaker image, or a Docker one with its tag", identity=True),
            Setting("cluster", "list", "The clusters that a job may run on"),
            Setting("clusters", "map", "GPU type to the clusters that have it"),
            Setting("priority", "text", "The jobs' priority", choices=_PRIORITIES),
            Setting("datasets", "mounts", "Mounts, added to the base spec's", identity=True),
            Setting("secrets", "map", "Variable name to the Beaker secret that fills it"),
            Setting("spec", "file", "A base spec for each trial to patch", identity=True),
            Setting("name", "text", "The description, and the start of the experiment's name"),
            Setting("strict_flags", "bool", "Refuse a flag that the base spec's command lacks"),
            Setting("min_runtime", "text", "How long a job is safe from preemption", format_2=True),
            Setting("shared_memory", "text", "The size of /dev/shm, such as 10G", format_2=True),
        ),
    )
    parallel_calls = 4

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._recent: dict[str, tuple[float, dict[str, Any]]] = {}  # saves a call for each log
        self._missing: set[str] = set()  # asked for alone, since each fails a shared call

    def plan(self, job: Job) -> Request:
        spec, warnings = build(job)
        command = shlex.join(("beaker", *_create(job, "SPEC")))
        return Request(f"# {command}\n{dump_yaml(spec)}", spec, tuple(warnings))

    def check(self, jobs: Sequence[Job]) -> Check:
        beaker = self._beaker()
        try:
            _user(beaker)
        except CommandError as error:
            certain = error.fault in ("offline", "login")
            return Check(refusals=error.problems) if certain else Check(cautions=error.problems)
        workspaces = {job.trial.settings.get("workspace") for job in jobs}
        named = sorted(str(workspace) for workspace in workspaces if workspace)
        return Check(cautions=tuple(p for name in named for p in _new_workspace(beaker, name)))

    def submit(self, batch: Batch) -> Answer:
        (job,) = batch.jobs
        results = ""
        if parent := job.trial.parent:
            try:
                results = result_dataset(self._beaker(batch.env), parent.job_id)
            except CommandError as error:  # nothing has been created yet
                hopeless = error.fault in ("missing", "refused", "login")
                return Answer("rejected" if hopeless else "deferred", message=str(error))
        try:
            with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".json") as file:
                file.write(serialize(build(job, results)[0]))
                file.flush()
                made = self._beaker(batch.env).objects(*_create(job, file.name))
        except CommandError as error:
            return self._after_failure(batch, error)
        except (InputError, OSError) as error:
            return Answer("rejected", message=str(error))
        if made and made[0].get("id"):
            return Answer("accepted", (str(made[0]["id"]),))
        return Answer("unknown", message="`beaker experiment create` printed no id.")

    def _after_failure(self, batch: Batch, error: CommandError) -> Answer:
        """The answer after a failed create. It is a refusal only if no experiment has the name."""
        if error.fault in ("uncertain", "taken"):
            return Answer("unknown", message=str(error))
        try:
            if ids := self.find(batch):
                return Answer("accepted", ids)
        except BackendError as lookup_error:
            debug.swallowed(lookup_error)
            if error.fault not in ("offline", "login", "busy"):
                return Answer("unknown", message=str(error))
        return Answer("deferred" if error.fault == "busy" else "rejected", message=str(error))

    def find(self, batch: Batch) -> tuple[str, ...] | None:
        (job,) = batch.jobs
        beaker = self._beaker(batch.env)
        name = f"{_user(beaker)}/{experiment_name(job)}"
        try:
            found = beaker.objects("experiment", "get", name)
        except CommandError as error:
            if error.fault == "missing":
                return None
            raise
        return tuple(str(one["id"]) for one in found[:1] if one.get("id")) or None

    def poll(self, jobs: Sequence[Job], max_age: float) -> Poll:
        asked = time.time()
        found = self._experiments([job.id for job in jobs])
        reports = {}
        for job in jobs:
            one = found.get(job.id)
            if isinstance(one, CommandError):
                reports[job.id] = Report(None, note=str(one))
            elif one is not None:
                reports[job.id] = report(one, self._restarts(job), asked)
        return Poll(asked, reports)

    def cancel(self, jobs: Sequence[Job]) -> None:
        ids = [job.id for job in jobs]
        said = ""
        for start in range(0, len(ids), _IDS_PER_CALL):
            try:
                _, words = self._beaker().run(
                    "experiment", "stop", *ids[start : start + _IDS_PER_CALL]
                )
            except CommandError as error:
                if error.fault not in ("missing", "refused"):
                    raise
                words = str(error)
            said = words or said
        # `stop` exits 0 even when it fails, so only the experiments can say whether it worked.
        reports = self.poll(jobs, 0).reports
        going = [id for id, one in reports.items() if one.state in (None, "queued", "running")]
        if going:
            message = f"Beaker has not stopped {', '.join(going[:5])}"
            if len(going) > 5:
                message += "..."
            raise BackendError(f"{message}: {said}" if said else message)

    def read_log(self, job: Job, cursor: str) -> LogChunk:
        when, experiment = self._recent.get(job.id, (0, {}))
        if not experiment or time.monotonic() - when > min(5, self.host.timing.poll):
            found = self._experiments([job.id]).get(job.id)
            experiment = found if isinstance(found, dict) else {}
        return read_log(self._beaker(), experiment, cursor)

    def probe(self, settings: Mapping[str, Any]) -> Probe:
        by_gpu = gpu_clusters(settings)
        offered = {cluster: gpu for gpu, clusters in by_gpu.items() for cluster in clusters}
        organization, slash, _ = str(settings.get("workspace") or "").partition("/")
        clusters = self._beaker().objects("cluster", "list", organization) if slash else []
        for cluster in clusters:
            shape = table(cluster, "nodeShape")
            words = " x ".join(str(shape[key]) for key in ("gpuCount", "gpuType") if key in shape)
            if name := cluster.get("fullName"):
                offered[str(name)] = words or offered.get(str(name), "")
        return Probe(tuple(map(Gpu, by_gpu)), {"cluster": tuple(offered.items())})

    def doctor(self, settings: Mapping[str, Any]) -> list[Finding]:
        beaker = self._beaker()
        try:
            findings = [Finding("ok", f"beaker is logged in as {_user(beaker)}")]
        except CommandError as error:
            return [Finding("error", problem.message, problem.remedy) for problem in error.problems]
        new = _new_workspace(beaker, settings["workspace"]) if settings.get("workspace") else []
        return findings + [Finding("warning", problem.message, problem.remedy) for problem in new]

    def names(self, job: Job) -> dict[str, str]:
        return {"job_name": experiment_name(job)}

    def link(self, job: Job) -> str:
        return f"https://beaker.org/ex/{job.id}" if job.id else ""

    def _beaker(self, env: Mapping[str, str] | None = None) -> Beaker:
        return Beaker(env or dict(os.environ), self.host.timing.call)

    def _restarts(self, job: Job) -> Restarts:
        spec = base_spec(job.trial.settings, job.recipe.files)
        return Restarts(
            resumes=table(spec["tasks"][0], "context").get("autoResume") is not False,
            retries=whole(table(spec, "retry").get("allowedTaskRetries")) or 0,
            patience=max(self.host.timing.lost, Restarts().patience),
        )

    def _experiments(self, ids: Sequence[str]) -> Found:
        """Fetch experiments in as few calls as possible. An unknown id is left out."""
        beaker, found = self._beaker(), Found()
        calls = [[id] for id in ids if id in self._missing]
        usual = [id for id in ids if id not in self._missing]
        calls += [usual[at : at + _IDS_PER_CALL] for at in range(0, len(usual), _IDS_PER_CALL)]
        while calls:
            some = calls.pop()
            try:
                answer = beaker.objects("experiment", "get", *some)
            except CommandError as error:
                if error.fault not in ("missing", "refused"):
                    raise
                if len(some) > 1:  # one bad id fails the whole call: halve it to find which
                    calls += [some[: len(some) // 2], some[len(some) // 2 :]]
                    continue
                if error.fault == "refused":
                    found[some[0]] = error
                else:
                    self._missing.add(some[0])
                continue
            self._missing.difference_update(some)
            for one in answer:
                found[str(one.get("id"))] = one
                self._recent[str(one.get("id"))] = (time.monotonic(), one)
        errors = [one for one in found.values() if isinstance(one, CommandError)]
        if errors and len(errors) == len(found):
            raise errors[0]
        return found


def _create(job: Job, path: str) -> tuple[str, ...]:
    workspace = job.trial.settings.get("workspace")
    where = ("--workspace", str(workspace)) if workspace else ()
    return ("experiment", "create", path, "--name", experiment_name(job), *where)


def _user(beaker: Beaker) -> str:
    accounts = beaker.objects("account", "whoami")
    if not accounts or not accounts[0].get("name"):
        raise CommandError("uncertain", "`beaker account whoami` printed no name.")
    return str(accounts[0]["name"])


def _new_workspace(beaker: Beaker, workspace: str) -> list[Problem]:
    """Warn of a workspace that does not exist: Beaker would create it, so a typo would succeed."""
    try:
        beaker.objects("workspace", "get", workspace)
    except CommandError as error:
        if error.fault == "missing":
            message = f"The workspace {workspace} does not exist, and Beaker will create it."
            return [Problem(message, "Check its spelling.", field="backend.workspace")]
        debug.swallowed(error)
    return []
