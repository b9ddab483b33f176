"""Running real programs: how each kind of ending is reported, and what is left alive."""

import os
import subprocess
import sys
import threading

import psutil
import pytest

from ftsweep import processes, threads
from tests.support.waiting import until


def test_status_input_and_output_come_through(tmp_path):
    script = 'cat; echo "$WORD $PWD $(umask)" >&2; exit 3'
    env = {"WORD": "hello", "PATH": os.environ["PATH"]}
    result = processes.run(
        ["sh", "-c", script], 60, stdin=b"\xff in", env=env, cwd=str(tmp_path), umask=0o027
    )
    assert (result.outcome, result.status, result.ok) == ("exited", 3, False)
    assert result.stdout == b"\xff in"
    assert result.stderr.decode() == f"hello {tmp_path} 0027\n"


def test_a_program_that_cannot_start_is_a_result(tmp_path):
    (tmp_path / "plain").touch()
    assert processes.run([str(tmp_path / "absent")], 60).outcome == "not_found"
    refused = processes.run([str(tmp_path / "plain")], 60)
    assert (refused.outcome, refused.reason) == ("not_started", "Permission denied")
    assert processes.run(["echo", "a\0b"], 60).outcome == "not_started"


@pytest.mark.parametrize("kill_group", [False, True])
def test_the_deadline_drops_partial_output_and_kills_children_only_if_asked(tmp_path, kill_group):
    script = "sleep 600 & echo $! > child; echo half; wait"
    result = processes.run(["sh", "-c", script], 2, cwd=str(tmp_path), kill_group=kill_group)
    assert (result.outcome, result.status, result.stdout) == ("timed_out", None, b"")
    child = int((tmp_path / "child").read_text())
    if kill_group:
        until(lambda: not is_running(child))
    else:
        assert is_running(child)
        psutil.Process(child).kill()


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_each_keeps_the_order_and_runs_calls_side_by_side():
    both = threading.Barrier(2, timeout=60)

    def double(number):
        both.wait()
        return 2 * number

    assert threads.each(double, range(6), at_once=2) == [0, 2, 4, 6, 8, 10]
    with pytest.raises(ZeroDivisionError):
        threads.each(lambda number: 1 / number, [1, 0, 2], at_once=2)


def test_a_hanging_thread_does_not_hold_up_quitting():
    program = "import time; from ftsweep import threads; threads.start(lambda: time.sleep(600))"
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0
