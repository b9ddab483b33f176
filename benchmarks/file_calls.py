"""What watching costs a file server: calls that name a path, in an idle minute, by strace.

Run it on a quiet machine: a process that waits for a core looks less often.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import psutil

from benchmarks.app import FTSWEEP, finished, start, wait_for
from benchmarks.figure import Figure
from benchmarks.sandbox import Sandbox, sandbox
from tests.support.terminal import Terminal
from tests.support.waiting import until

MANY = 200
_WARM_UP, _MINUTE = 30, 60
_BY_PATH = re.compile(r'^\d+ +\w+\((?:\w+, )?"(?!/(?:proc|sys|dev)\b)([^"]+)"', re.M)
_JOB = "for step in $(seq 90); do echo step $step loss=0.5; sleep 10; done"


@contextlib.contextmanager
def counting(process: psutil.Process, trace: Path) -> Iterator[Counter[str]]:
    """Afterwards, the calls that a process and its threads made meanwhile, by path."""
    calls: Counter[str] = Counter()
    command = ["strace", "-f", "-e", "trace=%file", "-o", str(trace), "-p", str(process.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as strace:
        assert strace.stderr is not None
        if "attached" not in (said := strace.stderr.readline()):
            raise RuntimeError(said)
        try:
            yield calls
        finally:
            strace.send_signal(signal.SIGINT)
            strace.communicate()
    calls.update(_BY_PATH.findall(trace.read_text()))


def _idle(terminal: Terminal, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        terminal.read(0.2)


def _in_a_minute(box: Sandbox, terminal: Terminal, *groups: list[psutil.Process]) -> list[int]:
    """The calls of the terminal's app, and then of each group of processes."""
    _idle(terminal, _WARM_UP)
    with contextlib.ExitStack() as stack:
        counts = [
            [stack.enter_context(counting(p, box.folder / f"trace-{p.pid}")) for p in group]
            for group in ([psutil.Process(terminal.child.pid)], *groups)
        ]
        _idle(terminal, _MINUTE)
    locks = box.env["FTSWEEP_LOCKS"]  # always on the host's own disk
    totals = (sum(group, Counter[str]()) for group in counts)
    return [sum(n for path, n in calls.items() if not path.startswith(locks)) for calls in totals]


@contextlib.contextmanager
def _inside_a_sandbox() -> Iterator[Sandbox]:
    with sandbox() as box, contextlib.chdir(box.folder), mock.patch.dict(os.environ, box.env):
        yield box


def _with_helpers(runner: psutil.Process) -> list[psutil.Process]:
    """A runner and its forks, such as the sampler, which share its session."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if os.getsid(process.pid) == runner.pid and process.cmdline() == runner.cmdline():
                found.append(process)
    return found


def _over_running_jobs() -> list[int]:
    """The calls of the Jobs screen, of one job's runner, and of the dispatcher."""
    preset = {
        "backend": {"kind": "local", "devices": list(range(MANY))},
        "run": {"command": ["sh", "-c", _JOB], "flags": "none"},
        "resources": {"gpus": 1},
        "grid": {"seed": list(range(MANY))},
    }
    with _inside_a_sandbox() as box:
        Path("many.yaml").write_text(json.dumps(preset))
        box.seconds("ftsweep", "submit", "many.yaml", "--yes")
        try:
            attempts = box.folder / "state" / "sweeps" / "many" / "attempts"
            until(lambda: len(list(attempts.glob("*.times"))) == MANY, timeout=600)
            runner = psutil.Process(json.loads(next(attempts.glob("*.claim")).read_text())["pid"])
            with start(FTSWEEP, "open", "many") as terminal:
                wait_for(terminal, f"{MANY} running")
                return _in_a_minute(box, terminal, _with_helpers(runner), runner.parents()[1:2])
        finally:
            box.seconds("ftsweep", "cancel", "many", "--yes")
            box.seconds("ftsweep", "wait", "many", status=1)


def _over_finished_sweeps() -> int:
    with _inside_a_sandbox() as box:
        for number in range(MANY):
            finished(f"sweep{number}", 4, logs=4)
        with start(FTSWEEP) as terminal:
            wait_for(terminal, "sweep199")
            return _in_a_minute(box, terminal)[0]


def _figure(name: str, calls: int, watched: int, limit: int | None = None) -> Figure:
    target, met = (f"at most {limit:,}", 0 < calls <= limit) if limit else ("", None)
    return Figure(name, calls, "calls", watched * _MINUTE, "one look a second at each", target, met)


def run() -> Iterator[Figure]:
    screen, job, dispatcher = _over_running_jobs()
    yield _figure("A running job", job, 1, limit=30)
    yield _figure(f"The Jobs screen over {MANY} running jobs", screen, MANY, limit=3000)
    yield _figure(f"The local dispatcher of those {MANY} jobs", dispatcher, MANY)
    yield _figure(f"The list of {MANY} finished sweeps", _over_finished_sweeps(), MANY, limit=300)
