"""The file calls that `ftsweep status` spends on imports, counted by strace."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator

from benchmarks.figure import Figure
from benchmarks.sandbox import Sandbox, sandbox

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
        for state, command in (("finished", "echo"), ("running", "sleep 600")):
            (box.folder / f"{state}.yaml").write_text(f"run: {{command: {command}}}\n")
            wait = ["--wait"] if state == "finished" else []
            box.seconds("ftsweep", "submit", f"{state}.yaml", "--yes", *wait)
            ours = _calls(box, "ftsweep", "status", state)
            box.seconds("ftsweep", "cancel", state, "--yes")
            name = f"`status` of a {state} sweep: file calls for imports, with Python's own start"
            yield Figure(name, ours, "calls", floor, "an empty Python", "at most 900", ours <= 900)
