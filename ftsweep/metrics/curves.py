"""Each metric against the step, in bounded memory."""

from __future__ import annotations

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby
from math import isclose, isfinite
from operator import lt

from msgspec import Struct, field, structs

MOST_POINTS = 2048
MOST_METRICS = 128

Point = tuple[float, float]


class Numbers(array):  # type: ignore[type-arg]  # not subscriptable in Python 3.11
    """An array of floats, at a quarter of a list's size."""

    def __new__(cls, data: bytes = b"") -> Numbers:
        return super().__new__(cls, "d", data)  # type: ignore[return-value]


class Series(Struct, array_like=True):
    """One metric's curve.

    It keeps every `stride`-th point, the extremes, and the newest point (`step` and `value`), which
    may still be corrected.
    """

    step: float
    value: float
    steps: Numbers = field(default_factory=Numbers)
    values: Numbers = field(default_factory=Numbers)
    count: int = 0
    stride: int = 1
    low: Point | None = None
    high: Point | None = None

    @property
    def first_step(self) -> float:
        return self.steps[0] if self.steps else self.step

    def copy(self) -> Series:
        steps, values = Numbers(self.steps.tobytes()), Numbers(self.values.tobytes())
        return structs.replace(self, steps=steps, values=values)

    def extend(self, steps: Sequence[float], values: Sequence[float]) -> None:
        """Add later points. Which are kept does not depend on how they are batched."""
        steps, values = [self.step, *steps], [self.value, *values]
        self.step, self.value = steps.pop(), values.pop()
        self._note_extremes(steps, values)
        first = -self.count % self.stride
        self.steps.extend(steps[first :: self.stride])
        self.values.extend(values[first :: self.stride])
        self.count += len(steps)
        while len(self.steps) > MOST_POINTS:
            del self.steps[1::2], self.values[1::2]
            self.stride *= 2

    def _note_extremes(self, steps: Sequence[float], values: Sequence[float]) -> None:
        finite = values if isfinite(sum(values)) else list(filter(isfinite, values))
        if not finite:
            return
        low, high = min(finite), max(finite)
        if self.low is None or low < self.low[1]:
            self.low = steps[values.index(low)], low
        if self.high is None or high > self.high[1]:
            self.high = steps[values.index(high)], high

    def cut(self, step: float) -> bool:
        """Drop the points from `step` on. False if none is left."""
        if self.step < step:
            return True
        keep = bisect_left(self.steps, step) - 1
        if keep < 0:
            return False
        self.step, self.value = self.steps[keep], self.values[keep]
        del self.steps[keep:], self.values[keep:]
        self.count = keep * self.stride
        if any(point and point[0] >= step for point in (self.low, self.high)):
            if self.low and self.low[0] >= step:
                self.low = None
            if self.high and self.high[0] >= step:
                self.high = None
            self._note_extremes(self.steps, self.values)
        return True

    def extremes(self) -> list[float]:
        found = [point[1] for point in (self.low, self.high) if point]
        return [*found, self.value] if isfinite(self.value) else found

    def points(self) -> list[Point]:
        """The points in order. Several at one step are spread over the steps since the last."""
        points = [*zip(self.steps, self.values, strict=True), (self.step, self.value)]
        if self.stride > 1:
            kept = {step for step, _ in points}
            points += [p for p in {self.low, self.high} if p and p[0] not in kept]
            points.sort(key=lambda point: point[0])
        spread: list[Point] = []
        for step, group in groupby(points, lambda point: point[0]):
            burst = [value for _, value in group]
            gap = (step - (spread[-1][0] if spread else 0)) / len(burst)
            spread += [(step - gap * (len(burst) - n), v) for n, v in enumerate(burst, 1)]
        return spread


class Curves(Struct):
    """The curves of all of a run's metrics.

    For speed, consecutive records with the same names wait in `rows` until `flush` adds them a
    column at a time.
    """

    series: dict[str, Series] = {}
    names: tuple[str, ...] = ()
    steps: list[float] = []
    rows: list[list[float]] = []

    def add(self, names: tuple[str, ...], step: float, row: list[float], burst: bool) -> None:
        """Add one record. A second value at one step replaces the first, unless `burst`."""
        if names == self.names and self.steps and step > self.steps[-1]:
            self.steps.append(step)
            self.rows.append(row)
            return
        self.flush()
        known = self.series
        if all(name in known and known[name].step < step for name in names):
            self.names, self.steps, self.rows = names, [step], [row]
            return
        for name, value in zip(names, row, strict=True):
            series = known.get(name)
            if series is None or (series.step > step and not series.cut(step)):
                if series or len(known) < MOST_METRICS:
                    known[name] = Series(step, value)
            elif series.step == step and not burst:
                series.value = value
            else:
                series.extend((step,), (value,))

    def add_columns(
        self, names: tuple[str, ...], steps: Sequence[float], columns: Sequence[Sequence[float]]
    ) -> bool:
        """Add many records at rising steps. False, adding none, unless they follow the rest."""
        self.flush()
        if not all(name in self.series and self.series[name].step < steps[0] for name in names):
            return False
        for name, column in zip(names, columns, strict=True):
            self.series[name].extend(steps, column)
        return True

    def add_points(self, name: str, steps: Sequence[float], values: Sequence[float]) -> None:
        """Add one metric's points in the order of their writing, whatever their steps."""
        self.add((name,), steps[0], [values[0]], burst=False)
        rest = steps[1:]
        if rest and not (
            all(map(lt, steps, rest)) and self.add_columns((name,), rest, [values[1:]])
        ):
            for step, value in zip(rest, values[1:], strict=True):
                self.add((name,), step, [value], burst=False)

    def flush(self) -> None:
        if self.steps:
            for name, column in zip(self.names, zip(*self.rows, strict=True), strict=True):
                self.series[name].extend(self.steps, column)
            self.steps, self.rows = [], []

    def move(self, names: tuple[str, ...], step: float) -> None:
        """Put the record that was added last at a later step."""
        if self.steps:
            self.steps[-1] = step
            return
        for name in names:
            if name in self.series:
                self.series[name].step = step

    def cut(self, step: float) -> None:
        self.flush()
        self.series = {name: series for name, series in self.series.items() if series.cut(step)}

    def first_step(self) -> float:
        """The first step after 0 at which anything was logged."""
        self.flush()
        starts = (next((x for x in s.steps if x), s.step) for s in self.series.values())
        return min(filter(None, starts), default=0)

    def latest(self, *names: str) -> float | None:
        """The newest value of the first of `names` that was logged."""
        self.flush()
        return next((self.series[name].value for name in names if name in self.series), None)

    def prefer(self, exact: Curves, upto: float) -> None:
        """Take `exact`'s points in place of ours, as far as step `upto`."""
        self.flush()
        exact.flush()
        for name, series in exact.series.items():
            better = series.copy()
            if ours := self.series.get(name):
                if later := [point for point in ours.points() if point[0] > upto]:
                    better.extend(*zip(*later, strict=True))
                elif ours.step == better.step == upto and _differ(ours.value, better.value):
                    better.value = ours.value  # an evaluation after the last save
            if ours or len(self.series) < MOST_METRICS:
                self.series[name] = better


def _differ(printed: float, exact: float) -> bool:
    """Whether two values differ by more than rounding explains."""
    return isfinite(printed) and not isclose(printed, exact, rel_tol=1e-3, abs_tol=5e-3)
