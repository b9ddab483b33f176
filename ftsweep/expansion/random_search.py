"""Seeded random draws from a search space."""

from __future__ import annotations

import bisect
import hashlib
import itertools
import math

from ftsweep.language.values import tidy
from ftsweep.sweep.recipe import Dimension, Draw, Search


def random_draws(search: Search, count: int) -> list[Draw]:
    """The first `count` draws. Each depends only on the seed and its number, so more keep these."""
    return [
        Draw(n, {key: _sample(d, _share(search.seed, n, key)) for key, d in search.space.items()})
        for n in range(count)
    ]


def _share(seed: int, number: int, key: str) -> float:
    """Uniform in [0, 1), and the same in every version of Python."""
    digest = hashlib.sha256(f"{seed} {number} {key}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def _sample(dimension: Dimension, share: float) -> int | float:
    if dimension.weights:
        sums = list(itertools.accumulate(dimension.weights))
        return bisect.bisect(sums, share * sums[-1])
    if dimension.low is None or dimension.high is None:
        return int(share * len(dimension.values))
    low, high = dimension.low, dimension.high
    if dimension.log and dimension.integer:
        return min(int(low * ((high + 1) / low) ** share), int(high))
    if dimension.step or dimension.integer:
        step = dimension.step or 1
        steps = math.floor(round((high - low) / step, 9)) + 1
        return tidy(round(float(low + int(share * steps) * step), 14))
    value = low * (high / low) ** share if dimension.log else low + (high - low) * share
    # Readable, but with thousands of values left even in a narrow range such as 0.99 to 0.999.
    narrow = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    return min(max(float(f"{value:.{5 + max(round(narrow), 0)}g}"), low), high)
