"""What an action did, in a sentence."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ftsweep.service.outcomes import Adopted, Cancelled, GivenUp, Refusal, Released, Resubmitted
from ftsweep.sweep.phrases import counted, some
from ftsweep.wording.evaluations import counted_jobs, counted_rows

if TYPE_CHECKING:
    from ftsweep.results.status import TrialStatus
    from ftsweep.service.submit import Submitted

GIVE_UP_CAUTION = "This host cannot tell whether these jobs still run."


def describe_outcome(
    outcome: Cancelled | GivenUp | Resubmitted | Released | Adopted | Submitted,
) -> str:
    """What happened. An outcome's refusals are errors, and each gets `describe_refusal`."""
    match outcome:
        case Cancelled():
            return _cancelled(outcome)
        case Resubmitted():
            return _resubmitted(outcome)
        case GivenUp(count=0):
            return "Nothing to give up. A job that this host can reach is ended with a cancel."
        case GivenUp():
            return f"Gave up {counted(outcome.count)}. A job that still runs is asked to stop."
        case Released(count=0):
            return "No trial waits for a canary."
        case Released():
            return f"Released {counted(outcome.count)}."
        case Adopted():
            jobs = counted(outcome.count, "new job")
            return f"Adopted {jobs}. See them with `ftsweep open {outcome.sweep}`."
        case _:
            return _submitted(outcome)


def describe_refusal(refusal: Refusal) -> str:
    return f"{refusal.backend} refused: {refusal.message}"


def describe_trials(rows: Sequence[TrialStatus]) -> str:
    """How many trials there are, and the first few names."""
    return f"{counted_rows(rows)} ({some([row.trial.name for row in rows])})"


def _cancelled(outcome: Cancelled) -> str:
    sentences = []
    if outcome.count or outcome.evaluations:
        sentences.append(f"Cancelled {counted_jobs(outcome.count, outcome.evaluations)}.")
    if outcome.unevaluated:
        finished = counted(outcome.unevaluated, "finished trial")
        sentences.append(f"No more evaluations start for {finished} until you submit again.")
    if outcome.ended_search:
        sentences.append("The search has ended; submitting again resumes it.")
    if outcome.unreachable:
        sentences.append(_not_told(outcome.unreachable))
    if outcome.elsewhere:
        sentences.append(
            f"Jobs were sent to {outcome.elsewhere}. Running ones stop by themselves, and queued"
            " ones will not run; run ftsweep there to take them out of its queue."
        )
    if outcome.lost:
        sentences.append(f"Asked {counted(outcome.lost, 'lost job')} to stop, in case any runs.")
    if outcome.forgotten:
        sentences.append(f"This was not recorded, so cancel again later: {outcome.unrecorded}")
    elif outcome.unrecorded:
        sentences.append(f"This holds, and is recorded once it can be: {outcome.unrecorded}")
    return " ".join(sentences) or "Nothing to cancel: already ended or stopping."


def _resubmitted(outcome: Resubmitted) -> str:
    sentences = [f"Resubmitted {counted_jobs(outcome.count, outcome.evaluations)}."]
    if outcome.unreachable:
        sentences.append(_not_told(outcome.unreachable))
    if outcome.skipped:
        sentences.append(
            f"{outcome.skipped:,} had already been resubmitted, or had run with those values."
        )
    return " ".join(sentences)


def _submitted(outcome: Submitted) -> str:
    name, evaluations = outcome.session.name, counted(outcome.evaluations, "evaluation")
    if outcome.count:
        states = ", ".join(f"{number:,} {state}" for state, number in outcome.states.items())
        more = f" {evaluations} of finished trials started too." if outcome.evaluations else ""
        return f"Submitted {counted(outcome.count)} to {name}: {states}.{more}"
    if outcome.evaluations:
        return f"Submitted {evaluations} to {name}."
    if not outcome.reconfigured:
        return f"Nothing new to submit to {name}."
    text = f"{name} now follows these policies and this search."
    if outcome.keeps_old_limit:
        text += " Arrays that were sent before keep their limit on jobs at once."
    return text


def _not_told(reason: str) -> str:
    return f"The backend could not be told, and will be on a later tick: {reason}"
