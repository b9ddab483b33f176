"""The real command in a real pseudo-terminal."""

import os
import re
import shutil
import signal
import subprocess
import termios
from pathlib import Path

import psutil
import pytest

from tests.support.terminal import XTERM, Terminal
from tests.support.waiting import until

COLOUR = re.compile(rb"\x1b\[(?:[0-9]+;)*(?:[34][0-8]|9[0-7]|10[0-7])[;m]")


def test_a_hostile_log_is_readable_and_only_its_colours_reach_the_terminal(launch):
    bar = b"".join(b"\r%d/10000 \xe2\x96\x88\xe2\x96\x88" % i for i in range(1, 10001))
    Path("given.log").write_bytes(
        b"HEAD" + b"x" * 50_000_000 + b"\n"
        b"bad \xff\xfe bytes\n" + bar + b"\n\rnested 1/2\x1b[A\n\rnested 2/2\n"
        b"title\x1b]0;owned\x07 clipboard\x1b]52;c;b3duZWQ=\x07 wipe\x1b[2J\x1b[?1049l\n"
        b"\x1b[38;2;1;2;3mcoloured\x1b[0m \x1b[8mnot hidden\x1b[0m [rank0]: [/INST] [b\n"
        b"split \xe2\x96\x88\xe2\x96"
    )
    log = launch("grid: {mode: [cat]}").status().rows[0].attempt.log
    with Terminal("ftsweep", "open", "tiny") as terminal:
        terminal.sees("split █")
        terminal.press("enter")
        terminal.sees("following", "split █")
        shown = [line.strip() for line in terminal.text().split("\n")[1:8]]
        assert shown[0].startswith("HEADxxx")
        assert shown[1:] == [
            "bad \ufffd\ufffd bytes",
            "10000/10000 ██",
            "nested 2/2",
            "title clipboard wipe",
            "coloured not hidden [rank0]: [/INST] [b",
            "split █",
        ]
        assert terminal.screen.buffer[6][1].fg == "010203"
        with open(log, "ab") as out:
            out.write(b"\x88")
        terminal.sees("split ██")
        assert not re.search(rb"owned|b3duZWQ=|\x1b\[(A|2J|\?1049l|8m|8;38)", terminal.output)


def test_ascii_without_colour_and_the_terminal_is_restored(launch):
    launch('grid: {mode: [ok, fail]}\nparams: {note: "caf\u00e9"}')
    plain = {"TERM": "screen", "LANG": "C", "NO_COLOR": "1"}
    with Terminal("sh", "-c", "read _; ftsweep; echo back $?; read _", env=plain) as terminal:
        before = termios.tcgetattr(terminal.child.child_fd)
        terminal.press("enter")
        terminal.sees("1 failed: ValueError", "1 succeeded", "by step")
        terminal.press("enter")
        terminal.sees("all done")
        terminal.press("space")
        terminal.sees("ValueError: bad token [/INST] at [b", "1 marked")
        rows = terminal.text().split("\n")
        assert [y for y in range(24) if terminal.screen.buffer[y][4].reverse] == [4]
        assert rows[3].startswith("*")
        assert ("succeeded" in rows[3], "failed" in rows[4]) == (True, True)
        for keys, seen in (
            ("?", "Invert the order"),
            ("qd", "Attempt 1"),
            ("G", "cafe"),
            ("y", "Command"),
        ):
            terminal.press(*keys)
            terminal.sees(seen)
        terminal.press("ctrl+q")
        terminal.sees("back 0")
        assert termios.tcgetattr(terminal.child.child_fd) == before
    assert terminal.output.isascii()
    assert not COLOUR.search(terminal.output)
    for on, off in ((b"1049h", b"1049l"), (b"25l", b"25h"), (b"1000h", b"1000l")):
        assert terminal.output.rindex(b"\x1b[?" + off) > terminal.output.rindex(b"\x1b[?" + on)


@pytest.mark.parametrize("shell", ["exec ftsweep open tiny", "trap '' HUP; exec ftsweep open tiny"])
def test_the_app_ends_with_its_terminal_and_jobs_go_on(launch, shell):
    sweep = launch("grid: {mode: [wait]}", wait=False)
    with Terminal("sh", "-c", shell) as terminal:
        terminal.sees("1 running")
        app = psutil.Process(terminal.child.pid)
        with open(os.devnull) as null:  # closes the master side, as sshd does, and sends no signal
            os.dup2(null.fileno(), terminal.child.child_fd)
        until(lambda: app.status() == psutil.STATUS_ZOMBIE, timeout=10)
    Path("go").touch()
    until(lambda: sweep.status().counts == {"succeeded": 1})


def test_a_request_to_stop_restores_the_terminal():
    with Terminal("ftsweep") as terminal:
        terminal.sees("No sweeps yet")
        terminal.child.kill(signal.SIGTERM)
        terminal.wait()
        assert b"\x1b[?1049l" in terminal.output


def test_the_light_theme_and_a_quiet_screen(launch, configure):
    launch("grid: {lr: [1, 2]}")
    configure('theme = "light"')
    with Terminal("ftsweep", "open", "tiny", size=(200, 50)) as terminal:
        terminal.sees("2 succeeded", "all done", "q quit")
        assert terminal.screen.buffer[40][100].bg == "ffffff"
        terminal.settle(1)
        assert terminal.read(timeout=2.5) == b""


def test_keys_that_arrive_in_one_burst_are_handled_in_order(launch):
    sweep = launch("params: {mode: wait}\ngrid: {lr: [1, 2, 3]}", wait=False)
    with Terminal("ftsweep", "open", "tiny") as terminal:
        terminal.sees("3 running")
        terminal.type("/lr > 1 and lr < 3\racyq")
        terminal.until(
            lambda: (
                [row.state for row in sweep.status().rows] == ["running", "cancelled", "running"]
            )
        )


def test_the_whole_width_stays_live_after_a_resize_under_a_dialog(launch):
    launch("grid: {mode: [wait]}", wait=False)
    with Terminal("ftsweep", "open", "tiny") as terminal:
        terminal.sees("5/10")
        terminal.press("?")
        terminal.sees("Invert the order")
        terminal.resize(200, 50)
        terminal.until(lambda: "list.down" in terminal.line("jobs.log"))
        terminal.press("q")
        terminal.sees("best loss", "q quit")
        Path("go").touch()
        terminal.sees("best eval_loss 0.2000", "10/10")


@pytest.mark.parametrize("program", ["tmux", "screen"])
def test_inside_a_multiplexer(launch, program, tmp_path):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    launch("grid: {lr: [1, 2]}")
    (tmp_path / "s").mkdir(mode=0o700)
    own = {"tmux": ["-S", "s/tmux", "-f", os.devnull, "new"], "screen": ["-c", os.devnull]}[program]
    env = XTERM | {"SCREENDIR": "s", "TMUX": ""}
    try:
        with Terminal(program, *own, "ftsweep", "open", "tiny", env=env) as terminal:
            terminal.sees("2 succeeded", "? help")
            terminal.press("down", "enter")
            terminal.sees("following", "2.1")
            terminal.press("q")
            assert terminal.wait() == 0
    finally:
        if program == "tmux":
            subprocess.run(["tmux", "-S", "s/tmux", "kill-server"], capture_output=True)


def test_the_terminal_is_told_when_the_sweep_ends(launch):
    launch("grid: {mode: [wait]}", wait=False)
    with Terminal("ftsweep", "open", "tiny") as terminal:
        terminal.sees("hello from wait")
        Path("go").touch()
        told = b"\x1b]9;ftsweep: tiny: The sweep has ended: 1 succeeded\x1b\\\a"
        terminal.until(lambda: told in terminal.output)
