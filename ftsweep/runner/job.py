"""One run of one attempt: claim it, start its command, watch it, and record how it ended."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import time

from ftsweep.runner import records
from ftsweep.runner.command import prepare
from ftsweep.runner.spec import Spec
from ftsweep.runner.tree import Tree, adopt_orphans

_LOOK_SECONDS = 0.5
_BEAT_SECONDS = 10
_RECORD_PATIENCE = 300  # a full disk often has room again once the job has died


def run_job(spec: Spec, job: str, run: int = 0) -> int:
    """Run the attempt unless another job has it, and return the exit status for the scheduler.

    `job` is the scheduler's id for this job, and `run` counts its requeues.
    """
    watch = _Watch(spec)
    if not _claim(spec["records"], job, run):
        return 0
    oom_kills, note = _oom_kills(), ""
    try:
        status = watch.run(run)
    except (OSError, ValueError) as error:
        status, note = 127, f"The job could not start: {error}"
        with contextlib.suppress(OSError):
            watch.append(records.LOG, f"ftsweep: error: {note}\n")
    record = records.encode(
        time=time.time(),
        code=status,
        stopped=watch.stopped,
        oom=status == -signal.SIGKILL and _oom_kills() > oom_kills,
        note=note.encode(errors="replace").decode(),
    )
    _record_exit(spec["records"], run, record)
    return status if status >= 0 else 128 - status


def _claim(prefix: str, job: str, run: int) -> bool:
    """Whether this job may run: it is the first to ask, or is the first job again, requeued."""
    start = records.encode(
        job=job, run=run, time=time.time(), machine=records.machine(), pid=os.getpid()
    )
    if records.publish(prefix + records.CLAIM, start):
        return True
    holder = records.read(prefix + records.CLAIM)
    requeued = holder.get("job") == job and run > holder.get("run", run)
    return requeued and records.publish(f"{prefix}{records.START}{run}", start)


def _record_exit(prefix: str, run: int, record: bytes) -> None:
    deadline = time.monotonic() + _RECORD_PATIENCE
    while True:
        try:
            records.publish(f"{prefix}{records.EXIT}{run}", record)
        except FileNotFoundError:  # the sweep was removed
            return
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(1)
        else:
            return


def _oom_kills() -> int:
    with contextlib.suppress(OSError, IndexError), open("/proc/vmstat") as file:
        return int(file.read().partition("\noom_kill ")[2].split()[0])
    return 0


class _Watch:
    """Runs the command, with a heartbeat, until it ends or has to be stopped."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.prefix: str = spec["records"]
        self.stopped = ""  # why we ended the command: "request", "timeout" or "signal"
        self.size = 0
        self.noted = 0.0
        self.beat = time.monotonic()
        self.wakeups, writer = os.pipe()
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: self.stop("signal"))
        for number in (signal.SIGCHLD, signal.SIGUSR1, signal.SIGUSR2):
            signal.signal(number, lambda *_: None)

    def stop(self, why: str) -> None:
        self.stopped = self.stopped or why

    def run(self, run: int) -> int:
        if self.stop_is_due(float("inf")):
            return -signal.SIGTERM
        argv = prepare(self.spec, run)
        log = records.open_private(self.prefix + records.LOG, os.O_WRONLY | os.O_APPEND)
        adopt_orphans()
        tree = Tree(argv, log)
        deadline = time.monotonic() + (self.spec["seconds"] or float("inf"))
        while tree.reap() and tree.status is None and not self.stop_is_due(deadline):
            self.pause(log)
        # Whatever outlives the command would keep its devices, so that is ended too.
        if tree.reap():
            tree.signal(signal.SIGTERM)
        deadline = time.monotonic() + self.spec["kill"]
        while tree.reap():
            if time.monotonic() > deadline:
                tree.signal(signal.SIGKILL)
            self.pause(log)
        self.note_size(log)
        assert tree.status is not None
        return tree.status

    def stop_is_due(self, deadline: float) -> bool:
        if os.path.exists(self.prefix + records.STOP):
            self.stop("request")
        elif time.monotonic() > deadline:
            self.stop("timeout")
        return bool(self.stopped)

    def pause(self, log: int) -> None:
        if select.select([self.wakeups], [], [], _LOOK_SECONDS)[0]:
            os.read(self.wakeups, 4096)
        now = time.monotonic()
        if now - self.noted >= 1:
            self.note_size(log)
        if now - self.beat >= min(_BEAT_SECONDS, self.spec["lost"] / 4):
            self.beat = now
            with contextlib.suppress(OSError):
                self.append(records.BEAT, "")
                os.utime(self.prefix + records.BEAT)

    def note_size(self, log: int) -> None:
        with contextlib.suppress(OSError):
            size = os.fstat(log).st_size
            if size != self.size:
                self.size, self.noted = size, time.monotonic()
                self.append(records.TIMES, f"{time.time():.3f} {size}\n")

    def append(self, suffix: str, text: str) -> None:
        with open(self.prefix + suffix, "ab", opener=records.open_private) as file:
            file.write(text.encode(errors="replace"))
