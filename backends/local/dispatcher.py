"""Starts queued jobs as devices and cores come free. It keeps no state of its own."""

from __future__ import annotations

import json
import os
import re
import select
import socket
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from ftsweep import debug
from ftsweep.backends.contract import Batch, Job, Timing
from ftsweep.backends.local import devices, locks
from ftsweep.backends.runner_spec import runner_spec
from ftsweep.runner.records import CLAIM
from ftsweep.runner.starter import LENGTH_BYTES, MOST_FILES

_TICK_SECONDS = 1.0
_RETRY_SECONDS = 0.25  # another sweep's job can free a device without waking us
_THREAD_LIMITS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


class Dispatcher:
    """Takes the locks that a job needs, and hands both to the starter, which forks its runner."""

    def __init__(self, timing: Timing) -> None:
        self.timing = timing
        self.queues: dict[object, deque[tuple[Batch, Job]]] = {}  # by what their jobs need
        self.running: dict[int, str] = {}  # records, by a pipe that closes with the runner
        self.channel: socket.socket | None = None
        self.starter: subprocess.Popen[bytes] | None = None

    def serve(self, tick: Callable[[], Sequence[Batch]]) -> None:
        while batches := tick():
            self._enqueue(batches)
            # A budget is checked by the tick, so with one, every start follows a tick.
            has_budget = any(
                batch.jobs[0].recipe.policy.max_gpu_hours for batch in batches if batch.jobs
            )
            next_tick = time.monotonic() + _TICK_SECONDS
            while time.monotonic() < next_tick:
                self._start_what_fits()
                runner_ended = self._wait()
                idle = not self.running and not any(self.queues.values())
                if runner_ended and (has_budget or idle):
                    break

    def _enqueue(self, batches: Sequence[Batch]) -> None:
        self.queues = {}
        started = set(self.running.values())
        for batch in batches:
            for job in batch.jobs:
                if job.id and job.records not in started:
                    visible = batch.env.get("CUDA_VISIBLE_DEVICES")
                    need = (job.trial.resources, repr(job.trial.settings), visible)
                    self.queues.setdefault(need, deque()).append((batch, job))

    def _wait(self) -> bool:
        """Wait a moment for a runner to end, and return whether one did."""
        poller = select.poll()
        for pipe in self.running:
            poller.register(pipe, select.POLLIN)
        ended = poller.poll(1000 * (_RETRY_SECONDS if any(self.queues.values()) else _TICK_SECONDS))
        unclaimed = False
        for pipe, _ in ended:
            os.close(pipe)
            unclaimed |= not os.path.exists(self.running.pop(pipe) + CLAIM)
        if unclaimed:
            time.sleep(_TICK_SECONDS)  # it could not claim its job, on a full disk say
        return bool(ended)

    def _start_what_fits(self) -> None:
        # One dispatcher chooses at a time, or two could each hold half of what the other needs.
        turn = locks.take("turn", wait=True)
        assert turn is not None
        try:
            for queue in self.queues.values():
                while queue:
                    batch, job = queue[0]
                    if not os.path.exists(job.records + CLAIM) and not self._start(batch, job):
                        break
                    queue.popleft()
        finally:
            os.close(turn)

    def _start(self, batch: Batch, job: Job) -> bool:
        """Start the job if all that it needs is free, and return whether it was started."""
        resources, settings = job.trial.resources, job.trial.settings
        pool = {
            devices.lock_name(device): device for device in devices.usable_by(job.trial, batch.env)
        }
        wanted = [(list(pool), resources.gpus)]
        if refusal := next(map(str, devices.cannot_fit(job.trial, batch.env)), ""):
            wanted = []  # a retry asked for too much, or a GPU is gone: it fails instead of waiting
        elif not resources.gpus:
            cores = [f"cpu-{core}" for core in range(devices.cores(settings))]
            wanted = [(cores, resources.cpus or 1)]
        if cap := min(filter(None, (settings.get("max_parallel"), batch.throttle)), default=0):
            sweep = locks.name_for(str(batch.folder))
            wanted.append(([f"place-{sweep}-{place}" for place in range(cap)], 1))
        held: dict[str, int] = {}
        try:
            for names, count in wanted:
                if (more := locks.take_some(names, count)) is None:
                    return False
                held.update(more)
            for lock in held.values():
                locks.sign(lock, job.records)
            given = [pool[name] for name in held if name in pool]
            debug.log("starting job %s, holding %s", job.id, list(held))
            self._send(batch, job, given, list(held.values()), refusal)
        except OSError as error:  # the starter died, or the host is out of something: try later
            debug.swallowed(error)
            self._drop_starter()
            return False
        finally:
            locks.release(held.values())
        return True

    def _send(
        self, batch: Batch, job: Job, given: list[str], held: list[int], refusal: str
    ) -> None:
        spec = runner_spec(job, self.timing) | {"refusal": refusal}
        spec["seconds"] = job.trial.resources.seconds
        spec["env"] = {
            **_thread_limits(job),
            **job.trial.env,
            "CUDA_VISIBLE_DEVICES": ",".join(given),
        }
        # CUDA's own order can differ from the driver's, which numbers the devices for us.
        env = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID", **batch.env} if given else dict(batch.env)
        body = json.dumps({"spec": spec, "job": job.id, "env": env, "umask": batch.umask}).encode()
        channel = self._channel(batch)
        pipe, ended = os.pipe()
        self.running[pipe] = job.records
        try:
            files = [ended, *held]
            while len(files) > MOST_FILES:
                socket.send_fds(channel, [bytes(LENGTH_BYTES)], files[:MOST_FILES])
                del files[:MOST_FILES]
            socket.send_fds(channel, [len(body).to_bytes(LENGTH_BYTES, "big")], files)
            channel.sendall(body)
        finally:
            os.close(ended)

    def _channel(self, batch: Batch) -> socket.socket:
        """The connection to the starter, which is started on first use."""
        if self.channel is None:
            ours, theirs = socket.socketpair()
            debug.log("start: %s --serve", " ".join(batch.runner))
            with theirs:
                self.starter = subprocess.Popen([*batch.runner, "--serve"], stdin=theirs.fileno())
            self.channel = ours
        return self.channel

    def _drop_starter(self) -> None:
        if self.channel and self.starter:
            self.channel.close()
            self.starter.wait()
        self.channel = self.starter = None


def _thread_limits(job: Job) -> dict[str, Any]:
    """Keeps each of the job's processes to its share of the cores that it asked for."""
    resources = job.trial.resources
    if resources.gpus and not resources.cpus:
        return {}
    match = re.search(r"--nproc[-_]per[-_]node[= ]([1-9]\d*)", " ".join(job.trial.argv))
    cpus = min(resources.cpus or 1, devices.cores(job.trial.settings))
    processes = int(match[1]) if match else 1
    return dict.fromkeys(_THREAD_LIMITS, str(max(1, cpus // processes)))
