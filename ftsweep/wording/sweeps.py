"""Sweeps in words."""

from __future__ import annotations

from collections.abc import Mapping

from ftsweep.results.status import SweepStatus
from ftsweep.sweep.states import State


def tally(counts: Mapping[State, int]) -> str:
    """How many trials are in each state, as in "2 running, 1 failed"."""
    return ", ".join(f"{number:,} {state}" for state, number in counts.items()) or "no trials"


def unattended(status: SweepStatus) -> str:
    """What will wait for the next tick if the user leaves now. Empty if nothing will."""
    return status.unattended
