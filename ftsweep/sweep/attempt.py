"""One attempt at a trial, as it stands now."""

from __future__ import annotations

from msgspec import Struct

from ftsweep.sweep.states import State


class Attempt(Struct, frozen=True, kw_only=True):
    """One try at a trial. Times are Unix seconds."""

    trial_id: str
    number: int
    state: State
    backend: str = ""  # its profile or kind
    cause: str | None = None  # as the backend or the runner knows it; see Row.cause
    note: str = ""  # in plain words: why it waits, or how it ended
    stuck: bool = False  # it will not move until the user acts
    settled: bool = False  # it has ended and its job has left the backend
    fresh: bool = False  # it started in a clean folder
    job_id: str | None = None
    exit_code: int | None = None
    node: str = ""
    link: str = ""
    names: dict[str, str] = {}  # `job_name` and `wandb_run_id`, where the backend makes them
    created: float | None = None
    started: float | None = None
    finished: float | None = None
    earlier_seconds: float = 0  # of runs before a requeue
    gpus: int = 0  # on all nodes
    log: str = ""  # a path, which may not exist yet
    times: str = ""  # a path to lines of "<Unix time> <size of the log by then>"

    def elapsed(self, now: float) -> float | None:
        if self.started is None:
            return None
        end = self.finished or (now if self.state == "running" else None)
        return None if end is None else max(0.0, end - self.started)

    def gpu_hours(self, now: float) -> float:
        return ((self.elapsed(now) or 0) + self.earlier_seconds) * self.gpus / 3600
