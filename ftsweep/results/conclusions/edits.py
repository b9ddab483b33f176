"""Trials that look like repeats, but came from versions of the preset that differ in more."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence

from ftsweep.conventions.secrets import holds_secret
from ftsweep.results.comparison import ABSENT, comparable, is_seed, settings
from ftsweep.results.status import TrialStatus
from ftsweep.sweep.trial import Trial

_NO_EFFECT = ("backend.", "resources.cpus", "resources.mem", "resources.time")
_WORD = re.compile(r"[^\s=:]+")


def by_edit(rows: Sequence[TrialStatus]) -> list[tuple[str, list[TrialStatus]]]:
    """Part trials with the same swept values into those that differ only in their seed.

    Each part comes with what tells it from the oldest part, for which that is empty.
    """
    if len({row.recipe for row in rows}) < 2:
        return [("", list(rows))]
    versions: dict[str, list[Trial]] = {}
    for row in sorted(rows, key=lambda row: row.attempts[0].created or 0):
        versions.setdefault(row.recipe, []).append(row.trial)
    # What differs within one version follows from the seed, as a port or a run's name may.
    derived = {
        key for first, *rest in versions.values() for t in rest for key in _edited(first, t, ())
    }
    parts: list[tuple[Trial, set[str]]] = []
    for recipe, (trial, *_) in versions.items():
        alike = (recipes for model, recipes in parts if not _edited(model, trial, derived))
        if found := next(alike, None):
            found.add(recipe)
        else:
            parts.append((trial, {recipe}))
    return [
        (
            ", ".join(_edited(parts[0][0], model, derived).values()),
            [row for row in rows if row.recipe in recipes],
        )
        for model, recipes in parts
    ]


def _edited(old: Trial, new: Trial, derived: Collection[str]) -> dict[str, str]:
    """The keys that differ apart from the seed, each in words."""
    ours, theirs = settings(old), settings(new)
    with_seed = [key for key in ours | theirs if is_seed(key) or key in derived]
    found = {}
    for key in ours | theirs:
        left, right = ours.get(key, ABSENT), theirs.get(key, ABSENT)
        counts = left != right and key not in with_seed and not key.startswith(_NO_EFFECT)
        if counts and _differ(old, left, new, right, ()):
            found[key] = f"another {key}" if holds_secret(key, right) else f"{key}={right}"
    texts = {
        "run.command": (" ".join(old.argv), " ".join(new.argv)),
        "run.config": (old.config or "", new.config or ""),
        "run.setup": (old.setup, new.setup),
    }
    changed = (*with_seed, *found)  # a parameter's flag and value are in those texts too
    explained = [own.get(key, "") for own in (ours, theirs) for key in changed]
    explained += (f"{key} --{key} --{key.replace('_', '-')}" for key in changed)
    for key, (left, right) in texts.items():
        if key not in derived and _differ(old, left, new, right, explained):
            found[key] = f"another {key}"
    return found


def _differ(old: Trial, left: str, new: Trial, right: str, explained: Collection[str]) -> bool:
    """Whether two texts differ in more than the trials' names and seeds, and the words' order."""
    ours, theirs = _words(old, left), _words(new, right)
    known = _words(old, " ".join(explained)) + _words(new, " ".join(explained))

    def rest(trial: Trial, words: Counter[str | float]) -> set[str | float]:
        seeds = (text for key, text in settings(trial).items() if is_seed(key))
        marks = "|".join(map(re.escape, (trial.name, trial.id, *seeds)))
        private = re.compile(rf"(?<!\d)({marks})(?!\d)")
        own = (word for word in words if word not in known and not is_seed(str(word)))
        return {private.sub("\0", word) if isinstance(word, str) else word for word in own}

    return rest(old, ours - theirs) != rest(new, theirs - ours)


def _words(trial: Trial, text: str) -> Counter[str | float]:
    for folder in filter(None, (trial.dir, trial.workdir)):
        text = text.replace(folder, "\1")
    return Counter(map(comparable, _WORD.findall(text)))
