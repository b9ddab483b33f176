"""Sweeps in words."""

from __future__ import annotations

from collections.abc import Mapping

from ftsweep.results.status import SweepStatus
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.states import State


def tally(counts: Mapping[State, int], evaluations: Mapping[State, int] = {}) -> str:
    """How many trials are in each state, as in "2 running, 1 failed; evaluations: 1 queued"."""
    trials = ", ".join(f"{number:,} {state}" for state, number in counts.items()) or "no trials"
    return f"{trials}; evaluations: {tally(evaluations)}" if evaluations else trials


def unattended(status: SweepStatus) -> str:
    """What will wait for the next tick if the user leaves now. Empty if nothing will."""
    work = status.unattended
    if work is None:
        return ""
    phrases = {
        f"sending {counted(work.waiting_trials, 'waiting trial')}": work.waiting_trials > 0,
        "finding a submission with no answer": work.unanswered,
        "retries": work.retries,
        "early stopping": work.early_stopping,
        "the GPU-hour budget": work.budget,
        "the search's next rounds": work.search,
        "starting evaluations": work.evaluations,
        "notices": work.notices,
    }
    what = ", ".join(phrase for phrase, applies in phrases.items() if applies)
    return (
        f"This happens only while ftsweep runs: {what}. Keep the app, `ftsweep wait` or"
        " `ftsweep watch` running, or put `ftsweep watch --once` in cron."
    )
