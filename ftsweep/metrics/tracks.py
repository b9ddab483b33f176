"""Make one curve of two sources' versions of a metric, with nothing doubled or held back."""

from __future__ import annotations

from collections.abc import Callable, Collection
from math import isfinite, isnan

from msgspec import Struct, structs

from ftsweep.conventions.metrics import meaning
from ftsweep.metrics.curves import Point, Series

# Ways in which two names can be one metric's, the surest first. The Trainer puts `train/` before
# every name in a file, so there `train/loss` is its `loss`, and not its closing `train_loss`.
_SPELLINGS: tuple[Callable[[str], str], ...] = (
    str,
    lambda name: meaning(name.removeprefix("train/")),
    meaning,
    lambda name: meaning(name).removeprefix("train_"),
)
_OTHER_UNIT = 20  # values this many times apart are a fraction and a percentage, or the like


class Track(Struct, frozen=True):
    """One metric's curve, and where it is from. Its series is shared, and so is never changed."""

    series: Series
    source: str = ""  # a kind of file, or nothing for the job's output
    is_counted: bool = False  # its steps are a count of records
    has_known_unit: bool = True  # even so, the count is of steps or of epochs
    is_snapshot: bool = False  # another source's value at its last step may be a later one


def synonyms(
    names: Collection[str], known: Collection[str], loosely: bool = True
) -> dict[str, str]:
    """For each of `names`, the known name that means the same, or else itself."""
    found: dict[str, str] = {}
    for spell in _SPELLINGS if loosely else _SPELLINGS[:-1]:
        taken = set(found.values())
        free = {spell(name): name for name in known if name not in taken}
        for name in names:
            if name not in found and spell(name) in free:
                found[name] = free.pop(spell(name))
    return {name: found.get(name, name) for name in names}


def lay(weak: dict[str, Track], strong: dict[str, Track]) -> dict[str, Track]:
    """All the metrics of both, under the weak source's names."""
    merged = dict(weak)
    for own, name in synonyms(strong, weak).items():
        merged[name] = _over(weak[name], strong[own]) if name in weak else strong[own]
    return merged


def continued(earlier: Series, later: Series) -> Series:
    """One curve from two files of one kind. The later counts from its first step on."""
    kept = earlier.copy()
    return with_points(kept, later.points()) if kept.cut(later.first_step) else later


def with_points(series: Series, points: list[Point]) -> Series:
    if not points:
        return series
    longer = series.copy()
    longer.extend(*zip(*points, strict=True))
    return longer


def agree(rough: float, exact: float) -> bool:
    """Whether one value could be the other, as it was printed or stored in 32 bits."""
    if not (isfinite(rough) and isfinite(exact)):
        return rough == exact or (isnan(rough) and isnan(exact))
    gap = abs(rough - exact)
    if gap > 0.0051 or gap <= abs(exact) * 5.1e-4:  # two decimals, or four digits
        return gap <= abs(exact) * 5.1e-4 or (gap <= abs(exact) * 5.1e-3 and _has_3_digits(rough))
    digits, _, exponent = repr(rough).partition("e")
    return gap <= 0.51 * 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))


def _has_3_digits(value: float) -> bool:
    return float(f"{value:.3g}") == value


def _over(weak: Track, strong: Track) -> Track:
    ours, exact = weak.series, strong.series
    if strong.is_counted and not weak.is_counted:
        return _at_weak_steps(weak, strong)
    if ours.step == exact.step and not weak.is_counted:
        if strong.is_snapshot and not agree(ours.value, exact.value):
            return structs.replace(strong, series=structs.replace(exact, value=ours.value))
        return strong
    return structs.replace(strong, series=with_points(exact, _beyond(weak, exact)))


def _at_weak_steps(weak: Track, strong: Track) -> Track:
    """Exact values whose file has no steps take those of the same values in the weak source."""
    ours, exact = weak.series.points(), strong.series.points()
    pairs = list(zip(ours, exact, strict=False))
    if len(exact) <= len(ours) and all(agree(a[1], b[1]) for a, b in pairs):
        first, *rest = [(a[0], b[1]) for a, b in pairs] + ours[len(exact) :]
        return structs.replace(weak, series=with_points(Series(*first), rest), source=strong.source)
    if agree(weak.series.value, strong.series.value):
        return structs.replace(weak, series=structs.replace(weak.series, value=exact[-1][1]))
    return weak


def _beyond(weak: Track, exact: Series) -> list[Point]:
    """The weak source's points that the strong one has yet to write, in the strong one's steps."""
    points, end = weak.series.points(), exact.step
    if (at := _meeting_step(points, exact)) is not None:
        scale = 1 if abs(at - end) <= 1 or not (at and end) else end / at
        return [(end + max(1, round((x - at) * scale)), y) for x, y in points if x > at]
    later = [point for point in points if point[0] > end]
    if weak.is_counted or not later or agree(weak.series.value, exact.value):
        return []
    if any(step == end for step, _ in points):
        return []  # they disagree there, as a running mean does with the values themselves
    small, large = sorted((abs(later[0][1]), abs(exact.value)))
    return [] if isfinite(large) and large > _OTHER_UNIT * small else later


def _steps_with(points: list[Point], value: float) -> list[float]:
    near = 0.0051 * max(1, abs(value))  # a quick test first, which NaN passes
    return [x for x, y in points if not abs(y - value) > near and agree(y, value)]


def _meeting_step(points: list[Point], exact: Series) -> float | None:
    """The step, as `points` count them, at which the exact curve ends. Values tell.

    The two may count differently: from 0 and from 1, batches and updates, lines and steps.
    """
    end = exact.step
    same = sorted(_steps_with(points, exact.value), key=lambda x: abs(x - end))
    if not same:
        return None
    if abs(same[0] - end) <= 1 or not exact.steps:
        return same[0] if abs(same[0] - end) <= 1 else min(same)
    before = _steps_with(points, exact.values[-1])[-100:]
    shares = (exact.steps[-1] / (end or 1), (exact.steps[-1] + 1) / (end + 1))
    for at in same[:100]:
        if any(x < at and abs(x - at * share) <= 1 for x in before for share in shares):
            return at
    return None
