"""What the user must know about a sweep before trusting its table."""

from __future__ import annotations

from collections.abc import Callable, Container

from ftsweep.results.status import SweepStatus
from ftsweep.sweep.phrases import counted
from ftsweep.tui import formatting
from ftsweep.tui.jobs.columns import cause
from ftsweep.tui.jobs.listing import Listing
from ftsweep.wording.health import worries
from ftsweep.wording.notices import error_line


def alerts(
    status: SweepStatus,
    listing: Listing,
    keys: Callable[[str], str],
    now: float,
    said: Container[str] = (),
) -> list[tuple[str, str]]:
    """Sentences with their tones, the most urgent first. `keys` names the key of an action.

    Notices that were `said` on an earlier visit are left out.
    """
    found = []
    if status.unreachable:
        age = f"from {formatting.ago(status.polled, now)}" if status.polled else "as last known"
        found.append(
            (f"States are {age}: {status.backend} cannot be asked. {status.unreachable}", "error")
        )
    if status.held:
        if canary := listing.last_failure:
            why = error_line(canary) or cause(canary) or canary.state
            found.append((f"The canary {canary.trial.name} failed: {why}", "error"))
        choice = f"{keys('jobs.release')} releases, {keys('jobs.cancel_held')} cancels"
        found.append((f"{counted(status.held, 'trial')} held by the canary: {choice}.", "warning"))
    if listing.stuck:
        note = listing.stuck[0].attempt.note
        found.append((f"{counted(len(listing.stuck), 'trial')} stuck: {note}", "warning"))
    found += [(worry, "warning") for worry in worries(listing.running, now)]
    found += [(notice, "warning") for notice in status.notices if notice not in said]
    if status.no_news:
        hint = f"{keys('jobs.give_up')} gives up a job whose host or cluster is gone for good."
        found.append((hint, "warning"))
    return found + [(saving, "muted") for saving in listing.savings]
