"""The probe runs the user's code only when asked, never trains, and leaves no process behind."""

import subprocess
from pathlib import Path

import psutil
import pytest

from ftsweep.script.check import Probing
from ftsweep.script.program import split_command
from tests.support.scripts import ARGPARSE
from tests.support.waiting import until

RAN = 'open("ran", "w").close()\n'
DAEMON = """\
import os, subprocess, time
child = subprocess.Popen(["sleep", "900"], start_new_session=True)
with open("pids.part", "w") as file:
    file.write(f"{os.getpid()} {child.pid}")
os.rename("pids.part", "pids")
"""
HANGS = DAEMON + "time.sleep(900)\n" + ARGPARSE


def is_gone():
    return not any(map(psutil.pid_exists, map(int, Path("pids").read_text().split())))


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("import sys\nprint(sys.argv)", "no sign of a parser"),
        ("import argparse\ndef unused(): argparse.ArgumentParser().parse_args()", "no sign"),
        ("import argparse\nargparse.ArgumentParser().parse_args([])", "no sign"),
        ("import helpers\nhelpers.load()", "no sign"),
        ("class A:\n def go(s): pass\n def cli(s): p.parse_args()\nA().go()", "no sign"),
        ("import fire\nfire.Fire(lambda **options: None)", "it uses fire"),
        ("from hydra import main\n@main()\ndef go(config): pass\ngo()", "it uses Hydra"),
        ("def broken(:", "SyntaxError"),
    ],
)
def test_a_script_with_no_parser_to_ask_is_not_run(script, checked, text, reason):
    script(
        "def load(): pass\ndef cli(): parser.parse_args()\nif __name__ == '__main__': cli()",
        "helpers.py",
    )
    script(RAN + text)
    found = checked(params={"lr": 1})
    assert found.outcome == "not_checked"
    assert reason in found.unchecked[0].message
    assert found.needs_second_yes == ("no sign" in reason)
    assert not Path("ran").exists()


def test_a_second_yes_reaches_a_parser_that_does_not_show_and_holds_until_a_change(script, checked):
    script(ARGPARSE.replace("parser.parse_args()", "getattr(parser, 'parse' + '_args')()"))
    assert checked(params={"lr": "x"}).needs_second_yes
    assert checked(probing=Probing(run_anyway=True), params={"lr": "x"}).outcome == "refused"
    assert checked(params={"lr": 1}).outcome == "accepted"
    script("")
    assert checked(params={"lr": 1}).needs_second_yes


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("raise RuntimeError('no GPU')\n" + ARGPARSE, "RuntimeError: no GPU"),
        ("import os; os.abort()\n" + ARGPARSE, "crashed"),
        ("input()\n" + ARGPARSE, "EOFError"),
        (ARGPARSE.replace("parse_args()", "parse_args(''.split())"), "not given the command line"),
        (
            "import argparse\nfirst = argparse.ArgumentParser(add_help=False)\n"
            "first.parse_known_args()\nif False: first.parse_args()",
            "began its work",
        ),
        ("DEBUG = True\nif not DEBUG: parser.parse_args()", "went round its parser"),
    ],
)
def test_a_script_that_misses_its_parser_is_not_checked(script, checked, text, reason):
    script(text)
    found = checked(params={"lr": 1})
    assert found.outcome == "not_checked"
    assert reason in found.unchecked[0].message


def test_a_script_cannot_catch_the_probes_end_and_keeps_no_child(script, checked):
    script(DAEMON + "import argparse\ntry: argparse.ArgumentParser().parse_args()\nexcept: pass")
    assert checked().outcome == "accepted"
    assert is_gone()


def test_the_deadline_ends_every_process(script, checked):
    script(HANGS)
    for deadline in (2, 10, 60):  # a loaded machine may not get as far as the child
        found = checked(probing=Probing(deadline=deadline))
        if Path("pids").exists():
            break
    assert f"within {deadline} s" in found.unchecked[0].message
    assert is_gone()


def test_killing_ftsweep_ends_the_probe(script):
    script(HANGS)
    Path("p.yaml").write_text("run: {command: train.py}")
    with subprocess.Popen(["ftsweep", "check", "p.yaml"]) as command:
        until(Path("pids").exists)
        command.kill()
    until(is_gone)


@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("python3 -u a.py --x b.py", ("script", "a.py", "python3", ())),
        ("srun -n 2 uv run a.py --x b.py", ("script", "a.py", "python3", ("uv", "run"))),
        ("uv run trl --x b.py", ("command", "trl", "", ("uv", "run"))),
        ("accelerate launch --num_processes 2 a.py --x b.py", ("script", "a.py", "", ())),
        ("python -m torch.distributed.run --module -- a --x b.py", ("module", "a", "python", ())),
        ("python -m torch.distributed.run --no_python trl --x b.py", ("command", "trl", "", ())),
        (
            "apptainer exec --nv lab.sif python a.py --x b.py",
            ("script", "a.py", "python", ("apptainer", "exec", "--nv", "lab.sif")),
        ),
        ("bash --x b.py", ("command", "bash", "", ())),
    ],
)
def test_launchers_are_left_out_and_environments_are_kept(command, found):
    program, words = split_command(command.split())
    assert (program.kind, program.target, program.python, program.prefix) == found
    assert words == ["--x", "b.py"]


def test_a_shell_script_is_not_run(checked):
    Path("job.sh").write_text("#!/bin/sh\ntouch trained\n")
    Path("job.sh").chmod(0o755)
    for command in ("./job.sh", "bash job.sh"):
        found = checked(command, Probing(run_anyway=True))
        assert "not a Python program" in found.unchecked[0].message
