"""A state folder and working directory that a benchmark has to itself."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path


class Sandbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {
            **os.environ,
            "FTSWEEP_HOME": str(folder / "state"),
            "FTSWEEP_CONFIG": str(folder / "config.toml"),
            "FTSWEEP_LOCKS": str(folder / "locks"),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        }

    def seconds(self, *command: str, status: int = 0) -> float:
        """The wall time of a whole process, which must end with `status`."""
        start = time.perf_counter()
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        if done.returncode != status:
            raise RuntimeError(f"{command[:3]} failed: {done.stderr.decode()}")
        return time.perf_counter() - start


@contextlib.contextmanager
def sandbox() -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Sandbox(Path(folder))
