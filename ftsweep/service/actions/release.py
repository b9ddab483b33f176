"""Releasing the trials that wait for a canary."""

from __future__ import annotations

from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.engine.tick import advance
from ftsweep.service.outcomes import Released
from ftsweep.store import decisions as d
from ftsweep.sweep.phrases import counted


def release(sweep: OpenSweep) -> Released:
    """Let the trials go that wait for a canary."""
    released = 0

    def choose() -> list[d.Change]:
        nonlocal released
        released = len(sweep.ledger.gated)
        note = d.Noted(f"You released {counted(released)}.")
        return [d.Released(tuple(sweep.ledger.gated)), note] if released else []

    sweep.decide(choose)
    advance(sweep, now=True)
    return Released(count=released)
