"""What a confirmation says of the time when nobody is logged in."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum

from ftsweep.backends.contract import Backend, Job
from ftsweep.sweep.notify import Notify

_OTHERWISE = "keep the app or `ftsweep watch` running, or put `ftsweep watch --once` in cron"


class _Work(StrEnum):
    """What needs a tick. Each value is how a sentence names it."""

    RETRIES = "retries"
    RELEASE = "the canary's release"
    HELD_TRIALS = "trials that wait for a place"
    SEARCH = "the search"
    EVALUATIONS = "evaluations"
    BUDGET = "the GPU-hour budget"
    NOTICES = "notices"
    EARLY_STOPPING = "early stopping"


def describe_absence(backend: Backend, job: Job, notify: Notify | None) -> list[str]:
    """Whom the sweep tells, what goes on by itself, and what will wait. `job` is any of its."""
    recipe, policy = job.recipe, job.recipe.policy
    lines = _describe_notify(notify) if notify else []
    if backend.keeps(job):
        return lines
    held = policy.max_parallel and backend.traits.cap == "hold"
    wanted = {
        _Work.RETRIES: policy.retry,
        _Work.RELEASE: policy.canary,
        _Work.HELD_TRIALS: held,
        _Work.SEARCH: recipe.search and recipe.search.method == "tpe",
        _Work.EVALUATIONS: recipe.evaluations,
        _Work.BUDGET: policy.max_gpu_hours,
        _Work.NOTICES: lines,
        _Work.EARLY_STOPPING: policy.halving or policy.stop_diverged,
    }
    work = [name for name, is_on in wanted.items() if is_on]
    by_jobs: list[_Work] = []
    if _Work.NOTICES in work and not backend.traits.sends_requests:
        by_jobs = [_Work.NOTICES]
    assumption = ""
    if backend.jobs_can_submit(job):
        by_jobs = [name for name in work if name is not _Work.EARLY_STOPPING]
        if by_jobs != [_Work.NOTICES] and job.trial.settings.get("jobs_can_submit") is None:
            assumption = " That assumes that a job may submit another here."
    if by_jobs:
        start = "With nobody logged in, these go on from the jobs themselves"
        lines.append(f"{start}: {_listed(by_jobs)}.{assumption}")
    if waiting := [name for name in work if name not in by_jobs]:
        lines.append(f"With nobody logged in, {_listed(waiting)} will wait: {_OTHERWISE}.")
    return lines


def _describe_notify(notify: Notify) -> list[str]:
    ways = [*notify.command[:1], *filter(None, [notify.webhook_env and f"${notify.webhook_env}"])]
    if not (ways and notify.events):
        return []
    return [f"Notices ({', '.join(notify.events)}) go to {_listed(ways)}."]


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
