"""Looks at many files, spread over time so that a shared file server is asked at a steady rate."""

from __future__ import annotations

import math
import time
from collections.abc import Collection

_LONGEST_WAIT = 60  # seconds; beyond it the rate rises instead


class Turns:
    """Says whose turn it is. A few items all have one each time; many share `per_second`."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._had: dict[str, float] = {}  # when each item last had a turn
        self._counted = -math.inf
        self._spare = 0.0  # the part of a turn that was left over

    def give_all_one(self) -> None:
        """Make the next `take` return every item."""
        self._counted = -math.inf

    def take(self, items: Collection[str]) -> list[str]:
        """The items to look at now, which are those that have waited longest."""
        now = time.monotonic()
        rate = max(self._per_second, len(items) / _LONGEST_WAIT)
        earned = min(len(items), self._spare + (now - self._counted) * rate)
        count = len(items) if len(items) <= self._per_second else int(earned)
        self._counted, self._spare = now, max(0, earned - count)
        had = {item: self._had.get(item, -math.inf) for item in items}
        chosen = sorted(had, key=had.__getitem__)[:count]
        self._had = had | dict.fromkeys(chosen, now)
        return chosen
