"""The record of a running job's usage and silence, which the runner rewrites now and then."""

from __future__ import annotations

import contextlib
import json
import os
import resource
import socket
import time

from ftsweep.runner import aside, records, usage
from ftsweep.runner.event_files import EventFiles
from ftsweep.runner.silence import Silence
from ftsweep.runner.spec import Spec

_WRITE_SECONDS = 30
_RECORD_BYTES = 512  # always, so that a new version covers the old without a rename


class Vitals:
    """Starts the sampler, and writes down its newest figures. `spread`: srun starts the command."""

    def __init__(self, spec: Spec, silence: Silence, spread: bool) -> None:
        self.path, self.silence = spec["records"] + records.VITALS, silence
        self.usage: dict[str, float] = {}
        self.began = self.written = time.monotonic()
        self.unread = b""
        self.event_files = EventFiles(spec)
        runner, marker = os.getpid(), spec["records"] if spread else ""
        gpus, devices = spec.get("gpus", 0), os.environ.get("CUDA_VISIBLE_DEVICES", "")
        self.sampler = aside.start(lambda far: usage.sample(far, runner, marker, gpus, devices))

    def update(self) -> None:
        self.event_files.update()
        with contextlib.suppress(OSError):  # nothing has come
            self.unread += self.sampler.recv(65536, socket.MSG_DONTWAIT)
        *lines, self.unread = self.unread.split(b"\n")
        if not lines:
            return
        self.usage, now = json.loads(lines[-1]), time.monotonic()
        if now - self.written >= min(_WRITE_SECONDS, (now - self.began) / 2):
            self._write()

    def close(self) -> None:
        self.update()
        self.sampler.close()
        if "peak_memory_gb" in self.usage:  # a process may have peaked and left between samples
            left = round(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20, 3)
            self.usage["peak_memory_gb"] = max(self.usage["peak_memory_gb"], left)
        self.event_files.close()

    def _write(self) -> None:
        self.written = time.monotonic()
        record = records.encode(
            usage=self.usage,
            last_sign=round(self.silence.last, 3),
            longest_silence=round(self.silence.longest, 1),
        )
        with contextlib.suppress(OSError):
            file = records.open_private(self.path, os.O_WRONLY)
            try:
                os.write(file, record.ljust(_RECORD_BYTES))
            finally:
                os.close(file)  # which is when a network file system shows it to others
