"""Sampling what a job uses of its node: memory, CPU and GPUs. It runs aside from the runner."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time

from ftsweep.runner import aside, proc
from ftsweep.runner.records import MARKER

_FIRST_SECONDS, _EVERY_SECONDS = 1.0, 10.0
_GPU_QUERY = ("--query-gpu=index,uuid,utilization.gpu,memory.used", "--format=csv,noheader,nounits")


def sample(channel: socket.socket, runner: int, marker: str, gpus: int, devices: str) -> None:
    """Send the figures so far as lines of JSON, until the runner closes the channel.

    The job's processes are those under the `runner`, and those with this `marker`, if one is given.
    """
    os.environ.pop(MARKER, None)  # the GPU query is no part of the job
    host, cards, pause = _Host(runner, marker), _Gpus(gpus, devices), _FIRST_SECONDS
    try:
        while not aside.is_closed(channel, pause):
            channel.sendall(json.dumps({**host.sample(), **cards.sample()}).encode() + b"\n")
            pause = min(pause * 2, _EVERY_SECONDS)
    finally:
        cards.close()


class _Host:
    def __init__(self, runner: int, marker: str) -> None:
        self.runner, self.marker = runner, os.fsencode(marker)
        self.began = time.monotonic()
        self.peak_kib = self.cpu_ticks = 0

    def sample(self) -> dict[str, float]:
        pids = set(proc.descendants(self.runner))
        if self.marker:  # srun's tasks are children of Slurm's daemon
            pids.update(pid for pid in proc.pids() if proc.variable(pid, MARKER) == self.marker)
        if not pids:
            return {}
        # Each process's own time and that of the children that it has waited for.
        ticks = sum(int(n) for pid in pids for n in proc.stat(pid)[11:15])
        ticks += sum(map(int, proc.stat(self.runner)[13:15]))
        self.cpu_ticks = max(self.cpu_ticks, ticks)
        statuses = {pid: proc.read(pid, "status") for pid in pids}
        together = sum(_memory_kib(pid, status) for pid, status in statuses.items())
        # The kernel's own mark catches a spike between two samples.
        alone = max(int(proc.field(status, b"VmHWM")) for status in statuses.values())
        self.peak_kib = max(self.peak_kib, together, alone)
        seconds = time.monotonic() - self.began
        return {
            "seconds": round(seconds, 1),
            "peak_memory_gb": round(self.peak_kib / 2**20, 3),
            "cpu_percent": round(100 * self.cpu_ticks / os.sysconf("SC_CLK_TCK") / seconds, 1),
        }


def _memory_kib(pid: int, status: bytes) -> int:
    """A process's share of the pages that it has, so that a data loader's workers count once."""
    return int(proc.field(proc.read(pid, "smaps_rollup"), b"Pss")) or int(
        proc.field(status, b"VmRSS")
    )


class _Gpus:
    """Never waits for an answer, so a hung driver stops only these figures."""

    def __init__(self, count: int, devices: str) -> None:
        self.count, self.devices = count, [name for name in devices.split(",") if name]
        # Found once, since the first folders on PATH are often on a file server.
        self.program = shutil.which("nvidia-smi") if count else None
        self.query: subprocess.Popen[bytes] | None = None
        self.figures: dict[str, float] = {}
        self.percents = self.readings = self.peak_mib = 0
        self.last_busy: dict[str, float] = {}  # by UUID
        self._ask()

    def sample(self) -> dict[str, float]:
        if self.query and self.query.poll() is not None:
            lines = self.query.communicate()[0].decode(errors="replace").splitlines()
            rows = [[cell.strip() for cell in line.split(",")] for line in lines]
            self._add(self._ours([row for row in rows if len(row) == 4]))
            self._ask()
        return self.figures

    def close(self) -> None:
        if self.query:
            self.query.kill()

    def _ask(self) -> None:
        self.query = None
        if self.program:
            with contextlib.suppress(OSError):
                self.query = subprocess.Popen((self.program, *_GPU_QUERY), stdout=subprocess.PIPE)

    def _ours(self, rows: list[list[str]]) -> list[list[str]]:
        """The driver lists all of a node's GPUs, unless a cgroup hides the other jobs'."""
        if len(rows) == self.count:
            return rows
        uuids = tuple(name for name in self.devices if not name.isdigit())
        return [row for row in rows if row[0] in self.devices or row[1].startswith(uuids)]

    def _add(self, rows: list[list[str]]) -> None:
        now, idle = time.monotonic(), []
        for _, uuid, percent, mib in rows:
            if mib.isdigit():
                self.peak_mib = max(self.peak_mib, int(mib))
                self.figures["gpu_memory_gb"] = round(self.peak_mib / 1024, 3)
            if percent.isdigit():  # a MIG slice gives "[N/A]"
                self.percents, self.readings = self.percents + int(percent), self.readings + 1
                if int(percent) or uuid not in self.last_busy:
                    self.last_busy[uuid] = now
                idle.append(now - self.last_busy[uuid])
        if idle:
            self.figures["gpu_percent"] = round(self.percents / self.readings, 1)
            self.figures["gpu_idle_seconds"] = round(max(idle))
