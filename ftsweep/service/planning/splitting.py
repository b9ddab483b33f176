"""Splitting a run that is longer than the site allows into jobs that resume from each other."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ftsweep.language.parse_values import parse_values
from ftsweep.language.units import format_time
from ftsweep.language.values import write_value
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.recipe import Recipe, Retry
from ftsweep.sweep.trial import Trial

RESUME_FLAG = ("resume_from_checkpoint", "${{ attempt.checkpoint }}")
_SHORTEST_TO_WARN = 1800  # seconds; the default warning would take too much of a shorter job


class Split(Struct, frozen=True, kw_only=True):
    """The changes to a preset that carry its trials past the site's time limit."""

    asked: int  # seconds, for the longest trial
    limit: int
    retries: int  # one more than the time needs, since each job loses some to starting
    adds_rule: bool  # false where one of the preset's own gives those retries
    adds_resume: bool  # the Hugging Face Trainer's flag, which is a guess
    adds_warning: bool
    has_warning: bool  # already
    rules: tuple[Retry, ...]  # the preset's own, which stay

    @property
    def sets(self) -> tuple[str, ...]:
        """The changes as `--set` texts."""
        sets = [f"resources.time={format_time(self.limit)}"]
        if self.adds_rule:
            rules = [*map(_written, self.rules), {"cause": "timeout", "times": self.retries}]
            sets.append(f"policy.retry={write_value(rules)}")
        if self.adds_resume:
            sets.append("run.resume.{}={}".format(*RESUME_FLAG))
        if self.adds_warning:
            sets.append("run.warning.signal=TERM")
        return tuple(sets)

    @property
    def text(self) -> str:
        text = (
            f"{format_time(self.asked)} can run as up to {counted(self.retries + 1, 'job')} of"
            f" {format_time(self.limit)}, each resuming from the last one's checkpoint."
        )
        if self.adds_resume:
            text += f" That assumes that the script honours --{RESUME_FLAG[0]}."
        if not (self.adds_warning or self.has_warning):
            text += " What it has not saved at a limit is trained again."
        return text


def find_split(recipe: Recipe, trials: Sequence[Trial], limit: int | None) -> Split | None:
    """None if no trial is too long, or if one shows no way to resume."""
    too_long = [t for t in trials if limit and (t.resources.seconds or 0) > limit]
    # One time limit for all would merge trials that differ in nothing else.
    if not limit or not too_long or any("resources.time" in trial.varying for trial in trials):
        return None
    fresh = [trial for trial in trials if trial.resume is None]
    if not all("output_dir" in trial.params and trial.is_given_dir for trial in fresh):
        return None
    asked = max(trial.resources.seconds or 0 for trial in too_long)
    saves = all(t.params.get("enable_jit_checkpoint") is True and not t.warning for t in trials)
    needed = math.ceil(asked / limit)
    given = max((rule.times for rule in recipe.policy.retry if _carries_on(rule)), default=0)
    return Split(
        asked=asked,
        limit=limit,
        retries=max(needed, given),
        adds_rule=given < needed,
        adds_resume=bool(fresh),
        adds_warning=saves and limit >= _SHORTEST_TO_WARN,
        has_warning=all(trial.warning for trial in trials),
        rules=recipe.policy.retry,
    )


def _carries_on(rule: Retry) -> bool:
    return rule.resume and not rule.changes and (not rule.causes or "timeout" in rule.causes)


def _written(rule: Retry) -> dict[str, Any]:
    changes = (change.partition("=") for change in rule.changes)
    return {
        "cause": list(rule.causes) or "any",
        "times": rule.times,
        "set": {key: parse_values(value)[0] for key, _, value in changes},
        "resume": rule.resume,
    }
