"""A sweep as the policies see it: plain values, with no file or backend behind them."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from ftsweep.store.decisions import Key
from ftsweep.sweep.recipe import Policy, Retry
from ftsweep.sweep.states import State


class Canary(Struct, frozen=True):
    """The trial that goes first, to show that the rest are worth sending."""

    trial: str
    passed: bool = False
    error: str = ""  # what to say if it has ended without passing


class OpenAttempt(Struct, frozen=True, kw_only=True):
    """An attempt that is still open, or that failed and might be retried."""

    key: Key
    state: State
    settled: bool = False
    cancelled: bool = False
    cap: str = "hold"  # its backend's; see Traits
    batch: str = ""  # the token, once it has been sent
    throttle: int | None = None
    obstacle: str = ""  # what this process lacks to send it
    blocked: bool = False  # the trial's previous job has not left the backend
    gate: Canary | None = None  # the canary that it waits for
    spared: bool = False  # the user resumed it after a policy stopped it
    diverged: bool = False
    judged: bool = False  # its metrics are its own, and stopping it would still save time
    scores: tuple[float, ...] = ()  # at each rung that it has passed; lower is better
    cause: str | None = None
    completed: bool = False  # it counts as a timeout, but ended well at its last step
    unexplained: bool = False  # its log is still being fetched, and may show another cause
    outdated: bool = False  # trials of an edited preset have been approved since
    rules: tuple[Retry, ...] = ()
    retried: tuple[str, ...] = ()


class Situation(Struct, frozen=True, kw_only=True):
    policy: Policy
    attempts: Sequence[OpenAttempt]
    gpu_hours: float = 0
    rungs: Sequence[Sequence[float]] = ()  # every trial's score at each rung
    draws_left: int = 0
    round_size: int = 1  # how many trials a search keeps open
