"""The release, shown sweeps that use newer features, refuses them or leaves them whole."""

# ruff: noqa: F811 (the imported fixture is also an argument)

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ftsweep.engine.open_sweep import open_sweep
from ftsweep.service.selection import Query
from ftsweep.service.session import Session
from tests.support.cluster import cluster  # noqa: F401
from tests.support.waiting import until

# All in one process, since starting it costs more than most commands do.
RUN_EACH = """
import contextlib, io, json, sys
from ftsweep.cli.main import main
from ftsweep.store import facts  # only the release has it
facts._CACHE_EVERY = 1  # as in a sweep of fifty trials
said = []
for words in json.loads(sys.argv[1]):
    sys.argv[1:], text = words, io.TextIOWrapper(io.BytesIO(), write_through=True)
    with contextlib.redirect_stdout(text), contextlib.redirect_stderr(text):
        with contextlib.suppress(SystemExit):
            main()
    said.append(text.buffer.getvalue().decode())
print(json.dumps(said))
"""
OF_ALL_SWEEPS = [["ls"], ["watch", "--once"], ["doctor"], ["presets"]]
TELL = {"command": ["sh", "-c", "cat >>told.jsonl"]}


@pytest.fixture
def release(released_code):
    """Run commands with the release, and give what each said."""

    def run(*commands):
        done = subprocess.run(
            [sys.executable, "-Pc", RUN_EACH, json.dumps(commands, default=str)],
            env=os.environ | {"PYTHONPATH": str(released_code)},
            input="",
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


def reading(name, trial):
    return [
        *([word, name] for word in ("status", "history", "results")),
        ["logs", name, trial],
        ["wait", name, "--timeout", "0.1"],
    ]


def acting(name, trial, preset):
    return [
        ["release", name],
        ["resubmit", name, trial, "--yes"],
        ["submit", preset, "--name", name, "--yes"],
        ["cancel", name, "--yes"],
        ["rm", name],
    ]


def folder(name="s"):
    return Path(os.environ["FTSWEEP_HOME"], "sweeps", name)


def records(name):
    """What is written once: every decision, and the names of the job records."""
    decisions = {path.name: path.read_bytes() for path in folder(name).glob("decisions/0*")}
    marks = (".claim", ".stop", ".exit0")
    return decisions, {p.name for p in folder(name).glob("attempts/*") if p.suffix in marks}


def formats(name="s"):
    return {json.loads(data)["format"] for data in records(name)[0].values()}


def test_it_refuses_each_sweep_in_format_2_and_changes_nothing(lab, ws, release, monkeypatch):
    held = {"hold": "go"}
    lab.submit(name="evaluated", params=held, evaluate={"e": {"command": ["echo", "score: 1"]}})
    warning = {"warning": {"signal": "TERM", "before": "1m"}}
    lab.submit(name="warned", params=held, run=warning, resources={"time": "1h"})
    lab.submit(name="given-up", params=held)
    lab.submit(name="told", notify=TELL)
    lab.started(4)
    assert formats("given-up") == {1}
    with monkeypatch.context() as patch:
        patch.setattr("ftsweep.runner.records.machine", lambda: "another")
        session = Session(open_sweep(ws, "given-up"))
        assert session.give_up(session.to_give_up(Query())).count == 1
    until(lambda: any(folder("given-up").glob("attempts/*.exit0")))
    until(lambda: "Sent the notice" in lab.history("told"))

    names = ("evaluated", "warned", "given-up", "told")
    before = {name: records(name) for name in names}
    plain = lab.preset(name="plain")
    commands = [words for n in names for words in (*reading(n, "0"), *acting(n, "0", plain))]
    said = release(*commands, *OF_ALL_SWEEPS)
    refusals = zip(commands, said, strict=False)
    assert [(words, text) for words, text in refusals if "Upgrade ftsweep" not in text] == []
    assert {name: records(name) for name in names} == before

    lab.open_gate()
    for name in ("evaluated", "warned"):
        lab.cli("wait", name)
    assert len(lab.events("start")) == 4


def test_it_works_on_a_sweep_in_format_1_and_loses_no_note_or_notice(lab, release):
    lab.submit(zip={"n": [0, 1], "hold": ["", "go"]}, notify=TELL)
    lab.started(2)
    done, live = (trial["name"] for trial in lab.trials())
    lab.cli("note", "s", done, "the baseline")
    assert formats() == {1}
    said = release(*reading("s", live), *OF_ALL_SWEEPS, ["resubmit", "s", live, "--yes"])
    assert "running" in said[0] and "Resubmitted 1" in said[-1]
    lab.started(3)
    assert "the baseline" in lab.cli("results", "s", "--format", "csv").stdout
    lab.open_gate()
    lab.cli("wait", "s")
    assert [(t["state"], t["attempt"]) for t in lab.trials()] == [("succeeded", n) for n in (1, 2)]
    until(Path("told.jsonl").exists)


def test_its_cache_takes_nothing_from_the_job_records(lab, release):
    lab.submit("--wait", params={"exit": 1}, ok=1)
    (end,) = folder().glob("attempts/*.exit0")
    end.write_text(json.dumps(json.loads(end.read_text()) | {"full": "over its quota"}))
    release(["status", "s"])
    assert (folder() / "cache" / "facts.json").exists()
    assert lab.trials()[0]["cause"] == "disk_full"


@pytest.mark.slurm
def test_on_the_jobs_own_cluster_it_follows_and_cancels_them(lab, cluster, release):
    lab.backend = {"kind": "slurm", "extra": {"begin": "now+3600"}}
    lab.submit(grid={"n": [0, 1]}, resources={"cpus": 1, "mem": "100M"})
    assert formats() == {1} and b'"clusters"' in records("s")[0]["000001.json"]
    first = lab.trials()[0]["name"]
    release(*reading("s", first), *OF_ALL_SWEEPS, ["cancel", "s", first, "--yes"])
    assert lab.states() == ["cancelled", "queued"]
    assert len(cluster.jobs(os.environ["FTSWEEP_HOME"], "State", states="PD")) == 1


def test_a_sweep_that_is_too_new_is_not_removed_by_force(lab):
    lab.submit("--wait")
    (folder() / "decisions" / f"{len(records('s')[0]) + 1:06}.json").write_text('{"format": 99}')
    assert "Upgrade ftsweep" in lab.cli("rm", "s", "--force", ok=1).stderr
    assert folder().exists()
