"""W&B's parameters and distributions as lists of values and search dimensions."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator
from statistics import NormalDist
from typing import Any

from msgspec import Struct

from ftsweep.importers.builder import PresetBuilder
from ftsweep.language.values import plain

_KEYS = ("value", "values", "probabilities", "distribution", "min", "max", "q")
_SHAPES = ("mu", "sigma", "a", "b")
_RANGES = ("uniform", "log_uniform_values", "log_uniform", "inv_log_uniform_values")
_POINTS = 32
_MOST = 100_000


class Leaf(Struct, frozen=True):
    """One parameter: `values` (one, for a constant), or a `range` in the preset's own keys."""

    path: tuple[str, ...]
    values: list[Any] = []
    weights: list[float] = []
    range: dict[str, Any] = {}
    q: float | None = None  # what a draw from `range` is still to be rounded to

    @property
    def name(self) -> str:
        return ".".join(self.path)

    @property
    def fixed(self) -> bool:
        return len(self.values) == 1


def leaves(
    builder: PresetBuilder, parameters: Any, grid: bool, path: tuple[str, ...] = ()
) -> Iterator[Leaf]:
    """Every parameter, nested ones too, in W&B's order: by name at each level."""
    field = ".".join(("parameters", *path))
    if not (found := builder.mapping(parameters, field)):
        builder.fail("has no parameters", "Add one, such as `lr: {values: [0.1, 0.01]}`.", field)
    for name, spec in sorted(found.items()):
        if not isinstance(spec, dict):
            remedy = "Write {value: 1}, {values: [1, 2]} or {min: 1, max: 2}."
            builder.fail("W&B takes no bare value or list here", remedy, f"{field}.{name}")
        if "parameters" in spec:
            builder.drop_others(spec, ("parameters",), f"{field}.{name}")
            yield from leaves(builder, spec["parameters"], grid, (*path, name))
        else:
            builder.drop_others(spec, _KEYS + _SHAPES, f"{field}.{name}")
            yield _Parameter(builder, (*path, name), plain(spec)).leaf(grid)


class _Parameter:
    """Reads one parameter's specification into a Leaf."""

    def __init__(self, builder: PresetBuilder, path: tuple[str, ...], spec: dict[str, Any]) -> None:
        self.builder, self.path, self.spec = builder, path, spec
        self.field = ".".join(("parameters", *path))

    def number(self, key: str, default: float | None = None, positive: bool = False) -> Any:
        value: Any = self.spec.get(key, default)
        if type(value) not in (int, float) or not math.isfinite(value) or (positive and value <= 0):
            wanted = "a number above 0" if positive else "a number"
            message = f"`{key}` must be {wanted}, not {value!r}"
            self.builder.fail(message, "Write it without quotes.", self.field)
        return value

    def leaf(self, grid: bool) -> Leaf:
        kind = str(self.spec.get("distribution") or self.implied())
        if kind == "constant" and "value" in self.spec:
            return Leaf(self.path, [self.spec["value"]])
        if grid and kind not in ("categorical", "int_uniform", "q_uniform"):
            remedy = "List its `values`, or use `method: random`."
            self.builder.fail(f"a grid cannot list a {kind} distribution", remedy, self.field)
        if kind in ("categorical", "categorical_w_probabilities"):
            return self.categorical(grid)
        shape = kind.removeprefix("q_")
        q = self.number("q", 1.0, positive=True) if shape != kind else None
        if q is None and "q" in self.spec:
            self.builder.drop(f"{self.field}.q", f"{kind} is not rounded")
        if shape in ("normal", "log_normal", "beta"):
            return self.quantiles(shape, q)
        if shape not in (*_RANGES, "inv_log_uniform", "int_uniform"):
            self.builder.fail(
                f"{kind} is not a W&B distribution, or lacks its keys", "", self.field
            )
        low, high = self.number("min", positive=shape.endswith("_values")), self.number("max")
        if low >= high:
            self.builder.fail("`min` must be less than `max`", "", self.field)
        return self.listed(low, high, q) if grid else self.ranged(shape, low, high, q)

    def implied(self) -> str:
        """The distribution that W&B assumes where none is named."""
        if "value" in self.spec:
            return "constant"
        if "values" in self.spec:
            return "categorical_w_probabilities" if "probabilities" in self.spec else "categorical"
        if "min" not in self.spec and "max" not in self.spec:
            self.builder.fail(
                "has no `value`, `values`, or `min` and `max`", "Add one.", self.field
            )
        whole = type(self.number("min")) is type(self.number("max")) is int
        return "int_uniform" if whole else "uniform"

    def categorical(self, grid: bool) -> Leaf:
        values = self.builder.items(self.spec.get("values"), f"{self.field}.values")
        if grid:
            distinct = [value for at, value in enumerate(values) if value not in values[:at]]
            return Leaf(self.path, distinct)
        weights = self.spec.get("probabilities") or []
        if weights and (not isinstance(weights, list) or len(weights) != len(values)):
            self.builder.fail("needs one probability for each value", "", self.field)
        return Leaf(self.path, values, weights)

    def listed(self, low: float, high: float, q: float | None) -> Leaf:
        """A range as a grid's values. Whole numbers include `max`, and steps exclude it."""
        count = math.ceil((high - low) / q) if q else int(high) - int(low) + 1
        if count > _MOST:
            self.builder.fail(f"has over {_MOST:,} values", "Use `method: random`.", self.field)
        if q is None:
            return Leaf(self.path, list(range(int(low), int(high) + 1)))
        step = (low + q) - low + 0 * high  # NumPy's arange, to the last bit and in type
        return Leaf(self.path, [low + at * step for at in range(count)])

    def ranged(self, shape: str, low: float, high: float, q: float | None) -> Leaf:
        if shape == "int_uniform":
            return Leaf(self.path, range={"min": int(low), "max": int(high), "integer": True})
        if shape in ("log_uniform", "inv_log_uniform"):
            if max(abs(low), abs(high)) > 700:
                remedy = "For the values themselves, use log_uniform_values."
                self.builder.fail(f"the bounds of {shape} are exponents", remedy, self.field)
            sign = -1 if shape.startswith("inv") else 1
            low, high = sorted((math.exp(sign * low), math.exp(sign * high)))
            self.builder.note(
                f"{self.field}: the bounds of {shape} are exponents, so it runs from {low:.6g} "
                f"to {high:.6g}, as in W&B."
            )
        span = {"min": float(low), "max": float(high)}
        return Leaf(self.path, range=span if shape == "uniform" else {**span, "log": True}, q=q)

    def quantiles(self, shape: str, q: float | None) -> Leaf:
        """A distribution that a search lacks, as a list of its evenly spaced quantiles."""
        shares = [(at + 0.5) / _POINTS for at in range(_POINTS)]
        if shape == "beta":
            a, b = self.number("a", 1, positive=True), self.number("b", 1, positive=True)
            draw = random.Random(0).betavariate
            sample = sorted(draw(a, b) for _ in range(20_000))
            points = [sample[int(share * len(sample))] for share in shares]
        else:
            normal = NormalDist(self.number("mu", 0), self.number("sigma", 1, positive=True))
            points = [normal.inv_cdf(share) for share in shares]
            if shape == "log_normal":
                points = [math.exp(min(point, 700)) for point in points]
        points = [round(point / q) * q if q else float(f"{point:.6g}") for point in points]
        self.builder.note(
            f"{self.field}: a search has no {shape} distribution, so it draws from {_POINTS} "
            "evenly spaced quantiles of it."
        )
        values = list(dict.fromkeys(points))
        weights = [points.count(value) / _POINTS for value in values]
        return Leaf(self.path, values, weights if len(values) < _POINTS else [])
