"""Waiting for a sweep on the terminal, for `wait` and `submit --wait`."""

from __future__ import annotations

import shlex

from ftsweep.cli.output import say
from ftsweep.cli.progress import Meter
from ftsweep.results import failures
from ftsweep.results.status import SweepStatus
from ftsweep.service.session import Session
from ftsweep.sweep.policy_text import SPENT
from ftsweep.sweep.states import ENDED
from ftsweep.wording.sweeps import tally

_SUCCEEDED, _FAILED, _NEEDS_USER, _TIMED_OUT = 0, 1, 3, 124  # exit statuses


def wait_for(session: Session, timeout: float | None = None) -> int:
    """Show a sweep's progress until it stops moving. Return the command's exit status."""
    status = _follow(session, timeout)
    mended = status.without_replaced()
    say(f"{status.name}: {tally(mended.counts, mended.evaluation_counts)}.")
    if status.succeeded:
        return _SUCCEEDED
    if status.done:
        if groups := session.failures(session.status()):
            say(f"What went wrong: {failures.summary(groups)}.")
            for group in groups:
                if group.cause == "bad_argument" and group.suggestion:
                    changes = [word for change in group.suggestion for word in ("--set", change)]
                    again = ["ftsweep", "resubmit", status.name, "--cause", group.cause, *changes]
                    say(f"{group.advice} Try: {shlex.join(again)}")
        return _FAILED
    if status.needs_user:
        _say_what_is_needed(status)
        return _NEEDS_USER
    say("Timed out. The jobs go on.")
    return _TIMED_OUT


def _follow(session: Session, timeout: float | None) -> SweepStatus:
    said = {""}
    with Meter() as meter:
        for status in session.follow(timeout):
            mended = status.without_replaced()
            ended = sum(job.state in ENDED for job in mended.jobs)
            meter.show(ended, len(mended.jobs), tally(mended.counts, mended.evaluation_counts))
            for message in {status.unreachable, *status.notices} - said:
                said.add(message)
                meter.say(f"note: {message}")
    return status


def _say_what_is_needed(status: SweepStatus) -> None:
    for note in dict.fromkeys(row.attempt.note for row in status.jobs if row.attempt.stuck):
        say(f"It needs you: {note}")
    if status.draws_held:
        say(f"It needs you: the search is not over, and {SPENT}")
    if status.held:
        say(f"`ftsweep release {status.name}` lets them go, and `cancel` drops them.")
