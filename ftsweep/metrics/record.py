"""A record: the named numbers that a trainer logged together, such as one line of its output."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

from ftsweep.conventions.metrics import (
    GRADIENT_NORMS,
    NOT_METRICS,
    STEPS,
    TOTAL_STEPS,
    TRAINING_LOSSES,
)

LONGEST_NAME = 80
STEP_LIMIT = 1e15  # a number this large is no count of steps, and a float would round it


class Shape(Struct, frozen=True, gc=False):
    """A record's names, and the index of each one that has a special meaning (-1 if absent)."""

    names: tuple[str, ...]
    loss: int  # the training loss
    grad_norm: int
    epoch: int
    closing: bool  # the Trainer's last dictionary, whose `train_loss` is a mean


class Record(Struct, gc=False):
    shape: Shape
    values: list[float]
    step: int | None = None
    total: int | None = None


@lru_cache(256)
def shape_of(names: tuple[str, ...]) -> Shape:
    def index(*wanted: str) -> int:
        return next((names.index(name) for name in wanted if name in names), -1)

    closing = "train_runtime" in names
    return Shape(
        names=names,
        loss=-1 if closing else index(*TRAINING_LOSSES),
        grad_norm=index(*GRADIENT_NORMS),
        epoch=index("epoch"),
        closing=closing,
    )


def record_of(numbers: Mapping[str, float]) -> Record | None:
    """A record, with the step and its total taken out of the metrics. None if no metric is left."""

    def count(keys: tuple[str, ...]) -> int | None:
        for key in keys:
            if 0 <= numbers[key] < STEP_LIMIT:
                return int(numbers[key])
        return None

    names, steps, totals = _sorted_keys(tuple(numbers))
    if not names:
        return None
    return Record(shape_of(names), [numbers[n] for n in names], count(steps), count(totals))


@lru_cache(64)
def _sorted_keys(keys: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    """The keys that are metrics, those that give a step, and those that give its total."""
    counts = (tuple(key for key in known if key in keys) for known in (STEPS, TOTAL_STEPS))
    return tuple(filter(is_metric, keys)), *counts


def is_metric(name: str) -> bool:
    return name not in NOT_METRICS and 0 < len(name) <= LONGEST_NAME and name.isprintable()


def flatten(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Metrics' names, not dotted keys: parts are joined by `/`, and `metrics` is no part."""
    for key, value in data.items():
        if isinstance(value, dict) and len(prefix) < LONGEST_NAME:
            yield from flatten(value, prefix if key == "metrics" else f"{prefix}{key}/")
        else:
            yield prefix + key, value


def numbers_in(values: Mapping[str, object]) -> dict[str, float]:
    """Those of the values that are numbers, or text that spells one."""
    return {name: n for name, value in values.items() if (n := as_number(value)) is not None}


def as_number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def as_count(value: object) -> int | None:
    """The value as a number of steps or epochs. None unless it is at least 1."""
    number = as_number(value)
    return int(number) if number is not None and 1 <= number < STEP_LIMIT else None
