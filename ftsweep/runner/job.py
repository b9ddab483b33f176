"""One run of one attempt: claim it, start its command, watch it, and record how it ended."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

from ftsweep.runner import records
from ftsweep.runner.command import prepare
from ftsweep.runner.log_file import log_folder, open_log
from ftsweep.runner.predecessors import Predecessor
from ftsweep.runner.room import FULL, NO_ROOM_STATUS, lack_of_room
from ftsweep.runner.spec import Spec
from ftsweep.runner.tree import Tree, adopt_orphans

# A stop request that needs no file. A runner of the first release ignores it, as any process does.
STOP_SIGNAL = signal.SIGURG

_LOOK_SECONDS = 0.5
_BEAT_SECONDS = 10
# Seconds of trying to record an exit, with the job's devices given back and without.
_PATIENCE_RELEASED, _PATIENCE_HOLDING = 300, 5


def run_job(spec: Spec, job: str, run: int = 0, release: Callable[[], None] | None = None) -> int:
    """Run the attempt unless another job has it, and return the exit status for the scheduler.

    `job` is the scheduler's id for this job, and `run` counts its requeues. `release` gives back
    the job's devices. With no room to write in, the attempt is left unclaimed.
    """
    watch = _Watch(spec)
    try:
        full = lack_of_room(_folders(spec))
        if not full and not _claim(spec["records"], job, run):
            return 0
    except OSError as error:
        if error.errno not in FULL:
            raise
        full = str(error)
    if full:
        with contextlib.suppress(OSError):
            if release is None:  # the local queue tries again each second, and says so itself
                os.write(sys.stderr.fileno(), os.fsencode(f"ftsweep: no room to start: {full}\n"))
        return NO_ROOM_STATUS
    oom_kills, note = _oom_kills(), ""
    try:
        status = watch.run(run)
    except (OSError, ValueError) as error:
        status, note = 127, f"The job could not start: {error}"
        with contextlib.suppress(OSError):
            watch.append(records.LOG, f"ftsweep: error: {note}\n")
    # A command that dies of a full disk cannot say so in its log.
    full = lack_of_room(_folders(spec)) if status > 0 and not watch.stopped else ""
    end = {
        "time": time.time(),
        "code": status,
        "stopped": watch.stopped,
        "oom": status == -signal.SIGKILL and _oom_kills() > oom_kills,
        "note": note.encode(errors="replace").decode(),
        "full": full.encode(errors="replace").decode(),
    }
    _record_exit(spec["records"], run, end, release)
    return status if status >= 0 else 128 - status


def _log_folder(spec: Spec) -> str:
    setting = spec.get("log_dir")
    return log_folder(setting, spec["workdir"], os.environ) if setting else ""


def _folders(spec: Spec) -> list[str]:
    """Where the job writes: its records, its outputs and its log."""
    folders = [os.path.dirname(spec["records"]), spec["dir"]]
    with contextlib.suppress(ValueError):  # the start will fail, and say why
        folders.append(_log_folder(spec))
    return list(filter(None, folders))


def _claim(prefix: str, job: str, run: int) -> bool:
    """Whether this job may run: it is the first to ask, or is the first job again, requeued."""
    start = records.encode(
        job=job,
        run=run,
        time=time.time(),
        machine=records.machine(),
        host_id=records.host_id(),
        pid=os.getpid(),
    )
    # The heartbeat comes first, so that a claimed attempt always has a file to rename.
    os.close(records.retrying(lambda: records.open_private(prefix + records.BEAT, os.O_WRONLY)))
    if records.publish(prefix + records.CLAIM, start):
        return True
    holder = records.read(prefix + records.CLAIM)
    requeued = holder.get("job") == job and run > holder.get("run", run)
    return requeued and records.publish(f"{prefix}{records.START}{run}", start)


def _record_exit(
    prefix: str, run: int, end: dict[str, Any], release: Callable[[], None] | None
) -> None:
    """Never keeps devices waiting for long: a scheduler knows the exit status too."""
    deadline = time.monotonic() + (_PATIENCE_RELEASED if release else _PATIENCE_HOLDING)
    while True:
        try:
            records.publish(f"{prefix}{records.EXIT}{run}", records.encode(**end))
        except FileNotFoundError:  # the sweep was removed
            return
        except OSError:
            if _record_exit_in_a_name(prefix, run, end) or time.monotonic() > deadline:
                return
            if release:
                release()
            time.sleep(1)
        else:
            return


def _record_exit_in_a_name(prefix: str, run: int, end: dict[str, Any]) -> bool:
    """Over a quota no file can be made or linked, but one can still be renamed."""
    flags = (int(end["oom"]), int(bool(end["full"])))
    words = (run, end["code"], end["stopped"], *flags, f"{end['time']:.3f}")
    for spare in (records.BEAT, records.STOP):
        with contextlib.suppress(OSError):
            os.rename(prefix + spare, prefix + records.ENDED + "_".join(map(str, words)))
            return True
    return False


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
        signal.signal(STOP_SIGNAL, lambda *_: self.stop("request"))

    def stop(self, why: str) -> None:
        if not self.stopped or (self.stopped, why) == ("signal", "request"):
            self.stopped = why

    def run(self, run: int) -> int:
        if self.stop_is_due(float("inf")):
            return -signal.SIGTERM
        log = open_log(self.prefix, _log_folder(self.spec))
        if not self.outwait_predecessors(log):
            return -signal.SIGTERM
        argv = prepare(self.spec, run)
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

    def outwait_predecessors(self, log: int) -> bool:
        """Wait until no earlier attempt can be running. False if this one was stopped first."""
        earlier = [Predecessor(each, self.spec["lost"]) for each in self.spec.get("after", ())]
        said = False
        while earlier := [each for each in earlier if each.may_be_running()]:
            if not said:
                os.write(log, b"ftsweep: waiting for the attempt that was given up to end\n")
                said = True
            if self.stop_is_due(float("inf")):
                return False
            self.pause(log)
        return True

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
