"""One run of one attempt: claim it, start its command, watch it, and record how it ended."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Any

from ftsweep.runner import records
from ftsweep.runner.gpu_model import GpuModel
from ftsweep.runner.log_file import log_folder
from ftsweep.runner.room import FULL, NO_ROOM_STATUS, lack_of_room
from ftsweep.runner.spec import Spec
from ftsweep.runner.ticks import Ticker
from ftsweep.runner.watch import STOP_SIGNAL as STOP_SIGNAL
from ftsweep.runner.watch import Watch

# Seconds of trying to record an exit, with the job's devices given back and without.
_PATIENCE_RELEASED, _PATIENCE_HOLDING = 300, 5


def run_job(spec: Spec, job: str, run: int = 0, release: Callable[[], None] | None = None) -> int:
    """Run the attempt unless another job has it, and return the exit status for the scheduler.

    `job` is the scheduler's id for this job, and `run` counts its requeues. `release` gives back
    the job's devices. With no room to write in, the attempt is left unclaimed.
    """
    watch = Watch(spec)
    ticker = Ticker(spec["ticks"]) if "ticks" in spec else None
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
    oom_kills, note, cause = _oom_kills(), "", ""
    gpu_model = GpuModel(spec)
    try:
        if (needed := spec.get("needs")) and not os.path.exists(needed):
            cause = "checkpoint_gone"
            raise ValueError(f"its checkpoint {needed} has gone")
        status = watch.run(run, _log_folder(spec), ticker)
    except (OSError, ValueError) as error:
        status, note = 127, f"The job could not start: {error}"
        path = spec["records"] + records.LOG
        with contextlib.suppress(OSError), open(path, "ab", opener=records.open_private) as log:
            log.write(f"ftsweep: error: {note}\n".encode(errors="replace"))
    tick = ticker.command() if ticker else []
    # A command that dies of a full disk cannot say so in its log.
    full = lack_of_room(_folders(spec)) if status > 0 and not watch.stopped else ""
    end = {
        "time": time.time(),
        "code": status,
        "stopped": watch.stopped or ("timeout" if watch.warned else ""),
        "oom": status == -signal.SIGKILL and _oom_kills() > oom_kills,
        "note": note.encode(errors="replace").decode(),
        "full": full.encode(errors="replace").decode(),
        "cause": cause,
        "gpu": gpu_model.read(),
        "warned": watch.warned,
        "lingers": bool(tick),
        "usage": watch.usage or None,
    }
    _record_exit(spec["records"], run, end, release)
    if ticker and tick:
        signals = watch.signals
        ticker.last_act(tick, is_hurried=lambda: watch.signals > signals)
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
        birth=records.birth(os.getpid()),
    )
    # The heartbeat comes first, so that a claimed attempt always has a file to rename.
    os.close(records.retrying(lambda: records.open_private(prefix + records.BEAT, os.O_WRONLY)))
    if records.publish(prefix + records.CLAIM, start):
        return True
    holder = records.read(prefix + records.CLAIM)
    requeued = holder.get("job") == job and run > holder.get("run", run)
    if not requeued or _is_sealed(prefix, run):
        return False
    return records.publish(f"{prefix}{records.START}{run}", start)


def _is_sealed(prefix: str, run: int) -> bool:
    """A tick that settles an attempt early gives its start record the next run's name."""
    return any(
        records.read(f"{prefix}{records.START}{n}").get("run", n) != n for n in range(1, run)
    )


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
