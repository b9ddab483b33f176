"""The file calls that `ftsweep status` spends on imports, counted by strace."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.sandbox import Sandbox, sandbox
from tests.support.waiting import until

BY_PATH = re.compile(r'^\w+\((?:AT_FDCWD, )?"(/[^"]*)"', re.M)


def _calls(box: Sandbox, *command: str) -> int:
    """Calls that name a path, other than the sweep's own."""
    box.seconds(*command)  # which compiles what it imports
    trace = box.folder / "trace"
    box.seconds("strace", "-e", "trace=%file", "-o", str(trace), *command)
    return sum(not path.startswith(str(box.folder)) for path in BY_PATH.findall(trace.read_text()))


def run() -> Iterator[Figure]:
    with sandbox() as box:
        floor = _calls(box, sys.executable, "-c", "")
        script = "echo loss=1; touch started; sleep 600"
        (box.folder / "s.yaml").write_text(json.dumps({"run": {"command": ["sh", "-c", script]}}))
        box.seconds("ftsweep", "submit", "s.yaml", "--yes")
        until((box.folder / "started").exists)
        counts = {"running": _calls(box, "ftsweep", "status", "s")}
        box.seconds("ftsweep", "cancel", "s", "--yes")
        box.seconds("ftsweep", "wait", "s", status=1)
        counts["finished"] = _calls(box, "ftsweep", "status", "s")
    for state, count in counts.items():
        name, ours = f"`status` of a {state} sweep: file calls beyond Python's own", count - floor
        yield Figure(name, ours, "calls", floor, "an empty Python", "at most 900", ours <= 900)
