"""The whole loop on both hosted backends: submit, watch, logs, cancel, resubmit and results."""

import csv
import io
import json
import os
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from ftsweep.results import ranking
from ftsweep.service.selection import Selection
from ftsweep.service.submit import prepare, submit
from ftsweep.workspace import Workspace
from tests.support.hosted_previews import documents, previewed
from tests.support.tune_standin import KEY, ORGANIZATION
from tests.support.waiting import until

GROUPS = (
    *("num_of_tasks", "num_of_instances", "model", "hyper_tuning", "encoding", "test_sets"),
    *("splits", "eval_pretrained_models", "eval_ckpt", "supervised", "multilingual"),
)
MOMENTS = ("created", "started", "first_log", "first_loss", "train_end", "last_log", "finished")

# Stands in the image for both launchers. The first job to start runs until it is stopped.
TRAINER = """#!/bin/sh
echo "{'loss': 1.5, 'epoch': 0.5}"
if mkdir first 2>/dev/null; then echo holding; exec sleep 600; fi
echo "{'eval_rougeL': $$, 'epoch': 1.0}"
echo "{'train_runtime': 1.0, 'epoch': 1.0}"
echo "$@"
"""

# The bundled preset, with one job that fails and one that runs until it is terminated.
BENCHMARK = """
extends: tune-benchmark
rules:
  - when: {num_epochs: 2, resources.gpu: nvidia-l4, resources.gpus: 1, micro_batch_size: 8}
    set:
      standin_exit: ${{ gradient_accumulation_steps - 1 }}
      standin_hold: ${{ gradient_accumulation_steps == 1 }}
"""


@pytest.fixture(autouse=True)
def short_waits(configure):
    configure("[timing]\npoll = 0.1\ngrace = 0.5")


def trials(cli, sweep="s"):
    return json.loads(cli("status", sweep, "--json").stdout)["trials"]


def states(cli, sweep="s"):
    return [trial["state"] for trial in trials(cli, sweep)]


@pytest.mark.parametrize("group", GROUPS)
def test_a_group_of_beaker_instruct(group, beaker_service):
    for name in ("deepspeed", "python"):
        (beaker_service.image / "bin" / name).write_text(TRAINER)
        (beaker_service.image / "bin" / name).chmod(0o755)
    ws = Workspace.current()
    shown = previewed("beaker-instruct", group=group, backend="beaker-test")
    planned, progress = documents(shown), []
    count = len(planned)
    sweep = submit(ws, prepare(ws, shown), lambda *step: progress.append(step)).session
    sent = [experiment["spec"] for experiment in beaker_service.experiments.values()]
    assert sorted(sent, key=lambda spec: spec["description"]) == sorted(
        planned, key=lambda spec: spec["description"]
    )
    assert progress[-1] == (count, count) and len(progress) >= count / 4

    def status_with(counts):
        return until(lambda: (status := sweep.tick(fresh=True)).counts == counts and status)

    rows = status_with({"running": 1, "succeeded": count - 1}).rows
    (held,) = (row for row in rows if row.state == "running")
    until(lambda: sweep.tick(fresh=True) and "holding" in Path(held.attempt.log).read_text())
    assert held.attempt.link == f"https://beaker.org/ex/{held.attempt.job_id}"
    sweep.cancel(Selection((held,)))
    rows = status_with({"cancelled": 1, "succeeded": count - 1}).rows
    sweep.resubmit(Selection(tuple(row for row in rows if row.state == "cancelled")))
    ranked = ranking.rank(status_with({"succeeded": count}))

    scores = [row.summary.metrics["eval_rougeL"] for row in ranked]
    assert scores == sorted(set(scores), reverse=True)
    assert beaker_service.created == count + 1
    for row in ranked:
        assert f"-{row.trial.name}-" in Path(row.attempt.log).read_text().split()[-1]
    timeline = sweep.timeline(ranked[0])[-1].timeline
    times = [getattr(timeline, moment) for moment in MOMENTS]
    assert times == pytest.approx(sorted(times), abs=0.002)


def test_tune_benchmark(cli, tune_service):
    choice = ("s.yaml", "--backend", "tune-test", "--name", "s")
    Path("s.yaml").write_text(BENCHMARK)
    said = cli("submit", *choice, "--yes")
    planned = json.loads(cli("preview", *choice, "--format", "json").stdout)
    assert {job["name"]: job for job in tune_service.submitted} == {
        trial["request"]["job"]["name"]: trial["request"]["job"] for trial in planned["trials"]
    }
    until(lambda: Counter(states(cli)) == {"succeeded": 30, "failed": 1, "running": 1})
    (held,) = (trial for trial in trials(cli) if trial["state"] == "running")
    link = f"{tune_service.origin}/finetuning/{held['job_id']}?org_id={ORGANIZATION}"
    assert link in said.stdout + said.stderr
    tune_service.write(held["job_id"], f"my key is {KEY}")
    until(lambda: cli("logs", "s", held["id"]).stdout.endswith("my key is [key]\n"))
    cli("cancel", "s", held["id"], "--yes")
    assert tune_service.jobs[held["job_id"]]["status"] == "KILLED"
    cli("resubmit", "s", "--failed", "--yes")
    cli("wait", "s", ok=1)
    again = tune_service.submitted[-1]
    assert tune_service.created == 33 and re.fullmatch(r"s/.+/attempt-2/\d+", again["name"])
    assert again["trainingConfig"]["wandb_run_id"] == again["name"].replace("/", "_")

    calls = len(tune_service.requests)
    assert "Uploading the adapter" in cli("logs", "s", trials(cli)[0]["id"]).stdout
    ranked = json.loads(cli("results", "s", "--format", "json").stdout)["trials"]
    assert len(tune_service.requests) == calls
    assert len(ranked) == 32 and ranked[0]["metrics"]["train_samples_per_second"] == 32
    times = [ranked[0]["timeline"][moment] for moment in MOMENTS]
    assert all(times) and times == sorted(times)
    rows = csv.DictReader(io.StringIO(cli("results", "s", "--format", "csv").stdout))
    listed = {row["job_name"]: row["wandb_run_id"] for row in rows}
    assert len(listed) == 32 and again["name"] in listed
    assert listed.items() < {
        (job["name"], job["trainingConfig"]["wandb_run_id"]) for job in tune_service.submitted
    }
    files = [path for path in Path(os.environ["FTSWEEP_HOME"]).rglob("*") if path.is_file()]
    assert files and not [path for path in files if KEY.encode() in path.read_bytes()]


def test_adopted_jobs_are_watched_and_collected(cli, tune_service):
    adopt = ("adopt", "--backend", "tune-test", "--prefix", "old")
    assert "old" in cli(*adopt, ok=None).stderr  # no jobs at all: a message, not a crash

    def launch(name, **config):
        job = {
            "name": name,
            "baseModel": "phi-2",
            "resource": {"gpu": "nvidia-l4", "gpuCount": "2"},
        }
        config |= {"gradient_accumulation_steps": 4, "wandb_run_id": name.replace("/", "_")}
        data = [{"path": "me/notes", "type": "huggingface", "format": "instruct"}]
        return tune_service.create({**job, "datasets": data, "trainingConfig": config})["id"]

    good = launch("old/a/1", micro_batch_size=2)
    launch("old/b/1", micro_batch_size=4, standin_exit=1)
    live = launch("old/c/1", micro_batch_size=8, standin_hold=True)
    launch("older/d/1", micro_batch_size=2)
    cli(*adopt)
    until(lambda: states(cli, "old") == ["succeeded", "failed", "running"])
    tune_service.finish(live, "COMPLETED")  # with no summary in its log
    cli("wait", "old", ok=1)

    rows = list(csv.DictReader(io.StringIO(cli("results", "old", "--format", "csv").stdout)))
    assert len(rows) == 3
    (row,) = (row for row in rows if row["job_id"] == good)
    assert {"phi-2", "me/notes", "nvidia-l4", "old/a/1", "old_a_1"} <= set(row.values())
    columns = ("micro_batch_size", "gradient_accumulation_steps", "epoch", "global_step")
    columns += ("train_samples_per_second", "train_steps_per_second")
    assert [float(row[column]) for column in columns] == [2, 4, 1, 3, 8, 0.25]
    assert all(row[moment] for moment in MOMENTS)

    launch("old/e/1", micro_batch_size=16)
    cli(*adopt)
    assert len(trials(cli, "old")) == 4
    assert "adopted" in cli("resubmit", "old", "--failed", "--set", "a=1", "--yes", ok=2).stderr
    cli("resubmit", "old", "--failed", "--yes")
    original, again = tune_service.submitted[1], tune_service.submitted[-1]
    assert again["name"].startswith("old/b/1/")
    assert all(again[key] == original[key] for key in ("baseModel", "datasets", "resource"))
    assert again["trainingConfig"]["micro_batch_size"] == 4
    assert again["trainingConfig"]["wandb_run_id"] == again["name"].replace("/", "_")


def test_a_log_streams_until_its_job_ends(cli, beaker_service):
    script = "echo early; until [ -e go ]; do sleep 0.05; done; echo late"
    Path("s.yaml").write_text(f"trial_name: t\nrun: {{command: [sh, -c, '{script}']}}")
    cli("submit", "s.yaml", "--backend", "beaker-test", "--yes")
    with subprocess.Popen(["ftsweep", "logs", "s", "t", "-f"], stdout=subprocess.PIPE) as follow:
        assert follow.stdout.readline() == b"early\n"
        (beaker_service.image / "go").touch()
        assert follow.stdout.read() == b"late\n"
    calls = len(beaker_service.calls())
    assert cli("logs", "s", "t").stdout == "early\nlate\n"
    assert len(beaker_service.calls()) == calls


def test_a_retry_waits_for_the_log_that_shows_its_cause(cli, beaker_service):
    script = "[ $2 = 1 ] || { echo RuntimeError: CUDA out of memory.; exit 1; }"
    preset = {
        "run": {"command": ["sh", "-c", script, "job"]},
        "params": {"batch": 2},
        "policy": {"retry": [{"cause": "gpu_oom", "set": {"batch": 1}}, {"cause": "error"}]},
    }
    Path("s.yaml").write_text(json.dumps(preset))
    beaker_service.fail("logs", 500, times=6)
    cli("submit", "s.yaml", "--backend", "beaker-test", "--yes", "--wait")
    assert [(t["cause"], t["attempt"]) for t in trials(cli)] == [("gpu_oom", 1), (None, 1)]


def test_a_url_from_a_preset_is_shown_before_the_key_goes_there(tune_service):
    def cautions(backend):
        shown = previewed(f"backend: {backend}\nparams: {{model: m}}")
        return " ".join(map(str, prepare(Workspace.current(), shown).cautions))

    assert "will be sent" not in cautions("tune-test")
    given = f"{{kind: tune, organization: o, url: '{tune_service.url}'}}"
    assert f"The key in TUNEAPI_TOKEN will be sent to {tune_service.url}" in cautions(given)
    assert not tune_service.requests


@pytest.fixture(params=["beaker", "tune"])
def service(request):
    """Either stand-in, with a preset of six trials and `spoil` for the create call of the third."""
    service = request.getfixturevalue(f"{request.param}_service")
    run = "run: {command: echo}" if request.param == "beaker" else ""
    Path("s.yaml").write_text(f"backend: {request.param}-test\n{run}\ngrid: {{n: [1,2,3,4,5,6]}}")
    if request.param == "beaker":
        service.spoil = lambda kind, **how: service.fail("create.*s-n3-", kind, **how)
    else:
        service.spoil = lambda kind, **how: service.fail(
            "CreateFinetuneJob", kind, when="n3/", **how
        )
    return service


def test_one_refusal_loses_nothing_and_submitting_again_sends_only_that(cli, service):
    service.spoil(401)
    assert "401" in cli("submit", "s.yaml", "--yes", ok=1).stderr
    assert service.created == 5
    assert [trial["cause"] for trial in trials(cli)] == [None, None, "rejected", None, None, None]
    cli("submit", "s.yaml", "--yes", "--wait")
    assert service.created == 6


@pytest.mark.parametrize(("kind", "after"), [("drop", True), (500, True), (429, False)])
def test_each_job_is_made_once_despite_a_spoilt_answer(cli, service, kind, after):
    service.spoil(kind, after=after)
    cli("submit", "s.yaml", "--yes", "--wait")
    assert service.created == 6


def test_a_create_that_cannot_be_found_waits_for_the_user(cli, service):
    service.spoil(500)
    cli("submit", "s.yaml", "--yes", ok=None)
    cli("wait", "s", "--timeout", "80", ok=3)
    cli("submit", "s.yaml", "--yes", ok=None)
    assert (states(cli)[2], service.created) == ("unknown", 5)
    cli("resubmit", "s", "n3", "--yes")
    cli("wait", "s", "--timeout", "80")
    assert service.created == 6
