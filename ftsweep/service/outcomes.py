"""What the actions return: plain values, which `wording.outcomes` turns into sentences."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

from ftsweep.sweep.attempt import Attempt


class Refusal(Struct, frozen=True):
    """A backend would not take a job that had been approved."""

    backend: str  # its profile or kind
    message: str  # in the backend's own words


class Cancelled(Struct, frozen=True, kw_only=True):
    count: int = 0  # of the trials that were still live
    evaluations: int = 0  # likewise
    unevaluated: int = 0  # finished trials whose evaluations now wait for the next submit
    ended_search: bool = False
    unreachable: str = ""  # why the backend could not be told; a later tick tells it
    elsewhere: str = ""  # another cluster that has some of the jobs; a tick there tells it
    unrecorded: str = ""  # why the cancel could not be recorded yet
    forgotten: bool = False  # nor could it be kept for later, so unstarted jobs may yet start
    lost: int = 0  # of the trials that were given up and may still run, which were asked to stop


class GivenUp(Struct, frozen=True, kw_only=True):
    count: int = 0


class Resubmitted(Struct, frozen=True, kw_only=True):
    count: int = 0
    evaluations: int = 0  # which `count` leaves out
    skipped: int = 0  # someone else resubmitted them first, or they had run with those values
    refusals: tuple[Refusal, ...] = ()
    unreachable: str = ""  # why the backend could not be told to end the old jobs


class Released(Struct, frozen=True, kw_only=True):
    count: int = 0


class Adopted(Struct, frozen=True, kw_only=True):
    sweep: str
    count: int  # of the jobs that are new to it


def refusals_of(attempts: Iterable[Attempt]) -> tuple[Refusal, ...]:
    """Each different reason for which a backend refused one of these attempts."""
    refused = (attempt for attempt in attempts if attempt.cause == "rejected")
    return tuple(dict.fromkeys(Refusal(attempt.backend, attempt.note) for attempt in refused))
