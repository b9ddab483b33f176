"""FTSWEEP_DEBUG, through the real command. Beaker and Tune Studio are stand-ins."""

# ruff: noqa: F811

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ftsweep import debug
from tests.support.beaker_standin import beaker_service  # noqa: F401
from tests.support.cluster import cluster  # noqa: F401
from tests.support.tune_standin import KEY, tune_service  # noqa: F401
from tests.support.waiting import until

TOKEN = "a-made-up-token-0123456789"


@pytest.fixture
def log(tmp_path, monkeypatch):
    """The log, named by a relative path, in a shell that holds a secret."""
    monkeypatch.setenv("FTSWEEP_DEBUG", "debug.log")
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    return tmp_path / "debug.log"


def preset(backend, **sections):
    Path("s.yaml").write_text(json.dumps({"backend": backend, **sections}))
    return "s.yaml"


def writers(log, pattern):
    """The ids of the processes that wrote a matching line."""
    return set(re.findall(rf"(?m)^\S+ \S+ (\d+) \S+ .*{pattern}", log.read_text()))


def test_git_and_the_dispatcher_reach_one_private_file(log, lab):
    subprocess.run(["git", "init", "-q"], check=True)
    lab.cli("submit", lab.preset(), "--yes", umask=0)
    lab.ended(1)
    (command,) = writers(log, "run: /bin/sh .*ftsweep.service.keeper")
    (dispatcher,) = writers(log, "starting job")  # its working folder is /
    assert command != dispatcher
    assert command in writers(log, "run: git .* status") & writers(log, "ran git .*exit status 0")
    assert log.stat().st_mode & 0o777 == 0o600
    assert TOKEN not in log.read_text()


@pytest.mark.slurm
def test_slurms_calls_a_damaged_cache_and_the_watcher_are_logged(log, cluster, cli):
    policy = {"retry": [{"cause": "error", "times": 1}]}
    backend = {"kind": "slurm", "watcher": True}
    cli("submit", preset(backend, run={"command": ["true"]}, policy=policy), "--yes")
    (command,) = writers(log, "run: sbatch --test-only")
    assert command in writers(log, "ran sbatch .*exit status 0")
    until(lambda: writers(log, "run: squeue") - {command}, timeout=200)  # the watcher's own

    (cached,) = Path(os.environ["FTSWEEP_HOME"]).rglob("partitions.json")
    cached.write_text("damaged")
    cli("submit", preset("slurm", name="next", run={"command": ["true"]}), "--yes")
    assert re.search(r"slurm/query_cache.py:\d+ went on after DecodeError", log.read_text())
    assert TOKEN not in log.read_text()


def test_beakers_calls_are_logged_without_a_token_that_it_echoes(
    log, beaker_service, cli, monkeypatch
):
    monkeypatch.setenv("BEAKER_TOKEN", "beaker-0123456789")
    beaker_service.fail("workspace get", f"no access for beaker-0123456789 or {TOKEN}")
    cli("submit", preset("beaker-test", run={"command": ["true"]}), "--yes")
    text = log.read_text()
    assert "run: beaker experiment create" in text
    assert re.search(r"went on after CommandError: .*no access for \[token\] or \[HF_TOKEN\]", text)
    assert "0123456789" not in text


def test_tunes_calls_are_logged_without_a_key_that_it_echoes(log, tune_service, cli):
    cli("submit", preset("tune-test"), "--yes")
    tune_service.fail("ListFinetuneJobs", 500, body=json.dumps({"message": f"bad {KEY}"}))
    cli("doctor", ok=None)
    text = log.read_text()
    assert f"POST {tune_service.url}/CreateFinetuneJob" in text
    assert "CreateFinetuneJob: HTTP 200" in text
    assert re.search(r"went on after CallError: .*HTTP 500: bad \[key\]", text)
    assert KEY not in text


def test_a_relative_path_outlasts_a_change_of_folder(log):
    Path("elsewhere").mkdir()
    program = "import os; from ftsweep import debug; os.chdir('elsewhere'); debug.log('moved')"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert log.read_text().endswith(" moved\n")
    assert not os.listdir("elsewhere")


def test_an_error_is_one_line_at_its_place_with_no_password(log):
    log.write_text("earlier\n")
    log.chmod(0o644)
    with debug.ignoring(OSError):
        raise OSError("no route to\nhttps://me:hunter2@example.invalid/\x1b[2J")
    earlier, line = log.read_text().splitlines()
    assert earlier == "earlier"
    assert re.search(r" tests/test_debug_log.py:\d+ went on after OSError: ", line)
    assert line.endswith(r"no route to\nhttps://[hidden]@example.invalid/\x1b[2J")
    assert log.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("setting", "files"), [("", []), ("0", []), ("1", ["ftsweep-debug.log"])])
def test_off_and_the_default_file(setting, files, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("FTSWEEP_DEBUG", setting)
    debug.log("a line")
    assert os.listdir(tmp_path) == files


def test_a_log_that_cannot_be_opened_warns_once_and_stops_nothing(monkeypatch, capsys):
    monkeypatch.setenv("FTSWEEP_DEBUG", "absent/debug.log")
    debug.log("one")
    debug.log("two")
    (warning,) = capsys.readouterr().err.splitlines()
    assert warning.endswith("absent/debug.log cannot be written: No such file or directory")
