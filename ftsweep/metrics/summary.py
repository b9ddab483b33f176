"""What a trial's output says about it."""

from __future__ import annotations

from msgspec import Struct


class MetricSummary(Struct, frozen=True, omit_defaults=True):
    """A trial's figures so far. A resumed attempt continues those of the one before."""

    metrics: dict[str, float] = {}  # the latest value of each
    lowest: dict[str, float] = {}  # of the finite values
    highest: dict[str, float] = {}
    step: int | None = None
    total_steps: int | None = None
    progress: float | None = None  # 0 to 1
    seconds_left: float | None = None
    finite_loss: bool = False  # the newest attempt has logged a finite training loss
    diverged: bool = False
    cause: str | None = None  # what the log of a failed attempt shows: a key of CAUSES
    evidence: tuple[str, ...] = ()  # the lines that show it, cleaned


class Timeline(Struct, frozen=True, omit_defaults=True):
    """The moments of one attempt, in Unix seconds."""

    created: float | None = None
    started: float | None = None
    first_log: float | None = None
    first_loss: float | None = None
    train_end: float | None = None
    last_log: float | None = None
    finished: float | None = None
