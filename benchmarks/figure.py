"""One measurement beside its baseline."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str
    baseline: float  # in the same unit, from the same run
    baseline_name: str
    target: str = ""  # in words
    met: bool | None = None
