"""The work in a sweep that happens only while some ftsweep process ticks it."""

from __future__ import annotations

from msgspec import Struct


class Unattended(Struct, frozen=True, kw_only=True):
    """What will wait for the next tick if the user leaves now."""

    waiting_trials: int = 0  # still to be sent
    unanswered: bool = False  # a submission is still to be found
    retries: bool = False
    early_stopping: bool = False
    budget: bool = False
    search: bool = False
    notices: bool = False
    evaluations: bool = False  # of trials that have yet to finish
