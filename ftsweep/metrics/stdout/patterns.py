"""The preset's `metric.patterns`, searched under a limit on time.

A pattern such as `(\\w|.)*[=:](\\d+)` can take years over one ordinary line, and `re` cannot be
interrupted. The `regex` library reads the same syntax, and can.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterable
from functools import lru_cache

from msgspec.structs import replace

from ftsweep import debug
from ftsweep.metrics.record import as_number
from ftsweep.metrics.summary import MetricSummary

_SEARCHED_CHARACTERS = 2000
# Processor time, so that a busy machine changes nothing. A sound pattern needs some microseconds.
_SECONDS_AT_ONCE = 1.0
_SECONDS_PER_LINE = 0.002
_EXPONENT = re.compile(r"[eE][-+]?\d{1,3}(?!\w)")


class _Pattern:
    """One pattern and the time that it has left, which all logs share: a sweep has thousands."""

    def __init__(self, text: str) -> None:
        import regex  # late: few presets have patterns

        self._compiled = None
        with debug.ignoring(regex.error):  # a preset with such a pattern is refused when loaded
            self._compiled = regex.compile(text, regex.VERSION0)
        self._seconds_left = _SECONDS_AT_ONCE

    def number_in(self, line: str) -> float | None:
        if self._compiled is None:
            return None
        if (seconds := self._seconds_left) <= 0:
            raise TimeoutError
        began = time.thread_time()
        try:
            found = self._compiled.search(
                line[:_SEARCHED_CHARACTERS], timeout=_SECONDS_AT_ONCE, concurrent=False
            )
        except TimeoutError:
            self._seconds_left = 0
            raise
        spent = time.thread_time() - began
        self._seconds_left = min(_SECONDS_AT_ONCE, seconds - spent + _SECONDS_PER_LINE)
        if not found:
            return None
        group = 1 if self._compiled.groups else 0
        value = found[group] or ""
        if value and (exponent := _EXPONENT.match(line, found.end(group))):
            value += exponent[0]  # which `[0-9.]+` leaves out
        return as_number(value.rstrip(".%").replace(",", ""))


_pattern = lru_cache(256)(_Pattern)


def numbers_found(patterns: dict[str, str], line: str, too_slow: list[str]) -> dict[str, float]:
    """What the patterns find in a line. The name of one that runs out of time joins `too_slow`."""
    numbers = {}
    for name, pattern in patterns.items():
        if name in too_slow:
            continue
        try:
            if (number := _pattern(pattern).number_in(line)) is not None:
                numbers[name] = number
        except TimeoutError:
            too_slow.append(name)
    return numbers


def without_slow(summary: MetricSummary, too_slow: list[str]) -> MetricSummary:
    """The summary without those patterns' values, which are of only the start of the log."""
    if not too_slow:
        return summary

    def others(values: dict[str, float]) -> dict[str, float]:
        return {name: value for name, value in values.items() if name not in too_slow}

    return replace(
        summary,
        metrics=others(summary.metrics),
        lowest=others(summary.lowest),
        highest=others(summary.highest),
        slow_patterns=tuple(too_slow),
    )


def slow_notice(patterns: dict[str, str], summaries: Iterable[MetricSummary]) -> str:
    """What to tell the user of the patterns that were given up, if any was."""
    slow = {name for summary in summaries for name in summary.slow_patterns} if patterns else ()
    return " ".join(
        f"metric.patterns.{name}, '{pattern}', takes too long to search for, so trials whose logs"
        " it did not finish have no value from it. Leave it only one way to match a text, unlike"
        " (a+)+ or (a|.)*, and submit the preset again: no finished trial runs again."
        for name, pattern in patterns.items()
        if name in slow
    )
