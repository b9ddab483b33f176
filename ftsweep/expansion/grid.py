"""A recipe's trials, made as they are asked for."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ftsweep.errors import Place
from ftsweep.expansion import counting
from ftsweep.expansion.cells import Positions
from ftsweep.expansion.explain import Explanation, explain
from ftsweep.expansion.key_values import KeyValues
from ftsweep.expansion.random_search import random_draws
from ftsweep.expansion.resolve import build_key_values, recipe_layer
from ftsweep.expansion.revise import apply_changes
from ftsweep.expansion.trial_builder import TrialBuilder
from ftsweep.expansion.trial_names import NameRegister, changed_keys, seen_values
from ftsweep.language.layer import Entries
from ftsweep.language.overrides import read_sets
from ftsweep.language.preset import Preset
from ftsweep.sweep.recipe import Draw, Recipe
from ftsweep.sweep.traits import Traits
from ftsweep.sweep.trial import Point, Trial


class Grid:
    """Iterate over it for the trials, in order, each id once.

    Making trials raises InputError where an expression or a value fails for one of them.

    `taken` are the sweep's existing trials by id: they keep their names and folders. `preset` only
    supplies line numbers. Without `draws`, a search uses its seeded random ones. Trials may share
    their `env`, `settings` and `labels`, so do not change those in place.
    """

    def __init__(
        self,
        recipe: Recipe,
        traits: Traits,
        created: float,
        taken: Mapping[str, Trial] = {},
        draws: Sequence[Draw] | None = None,
        preset: Preset | None = None,
    ) -> None:
        self.recipe, self.traits, self._created, self._taken = recipe, traits, created, taken
        if draws is None and (search := recipe.search):
            first = search.trials if search.method == "random" else search.startup
            draws = random_draws(search, min(first, search.trials))
        self.draws: Sequence[Draw] = draws or ()
        self.preset = preset
        self._layer = recipe_layer(recipe, preset)
        self._earlier = list(
            {key: None for old in taken.values() if not old.point.changes for key in old.varying}
        )
        self._seen = seen_values(taken)
        self._revised: dict[str, Trial] = {}
        self.builder = self._make_builder({})
        self.combinations = math.prod(len(axis.rows) for axis in self.builder.key_values.axes)

    def _make_builder(self, changes: Entries) -> TrialBuilder:
        recipe, traits = self.recipe, self.traits
        key_values = build_key_values(
            self._layer, recipe, traits, self._created, self.draws, changes
        )
        earlier = [*self._earlier, *changed_keys(key_values, self._taken)]
        return TrialBuilder(key_values, self._taken, earlier, self._seen)

    def __iter__(self) -> Iterator[Trial]:
        builder, register = self.builder, NameRegister(self._taken)
        seen: set[str] = set()
        with Place(file=self.recipe.source):
            for positions in builder.combinations():
                found = builder.identify(positions)
                if found.id not in seen:
                    seen.add(found.id)
                    yield builder.build(found, register, self.point(positions))

    def point(self, positions: Positions, changes: tuple[str, ...] = ()) -> Point:
        if self.recipe.search:
            return Point(positions[:-1], self.draws[positions[-1]].number, changes)
        return Point(positions, None, changes)

    def positions(self, point: Point) -> Positions:
        if point.draw is None:
            return point.positions
        return (*point.positions, [draw.number for draw in self.draws].index(point.draw))

    def head(self, n: int) -> list[Trial]:
        return list(itertools.islice(self, n))

    @cached_property
    def census(self) -> counting.Census:
        """The number of trials, found without making them."""
        with Place(file=self.recipe.source):
            return counting.census(self.builder)

    @property
    def count(self) -> int:
        return self.census.count

    def gpu_hours(self) -> float | None:
        """The most that these trials can use, or None if one with GPUs has no time limit."""
        hardware = self.builder.parts.hardware
        sample = counting.sample(self.builder, self.census, hardware.axes)
        shapes = collections.Counter(hardware.at(positions).resources for positions in sample)
        if any(shape.gpus and shape.seconds is None for shape in shapes):
            return None
        seconds = sum(s.gpus * s.nodes * (s.seconds or 0) * times for s, times in shapes.items())
        return seconds * self.count // max(shapes.total(), 1) / 3600

    @cached_property
    def sweep_size(self) -> int:
        """How many trials the sweep has at least, once these join those that it has already."""
        return max(self.count, len(self._taken.keys() | {trial.id for trial in self.head(1)}))

    def _builder_with(self, changes: Sequence[str]) -> TrialBuilder:
        return self._make_builder(read_sets(changes).fixed) if changes else self.builder

    def values_of(self, trial: Trial) -> tuple[KeyValues, Positions]:
        """The keys that a trial was made from, and where it stands among their values."""
        return self._builder_with(trial.point.changes).key_values, self.positions(trial.point)

    def explain(self, trial: Trial) -> Explanation:
        return explain(self._builder_with(trial.point.changes), self.positions(trial.point), trial)

    def revise(self, trial: Trial, changes: Sequence[str]) -> Trial:
        """The trial with `K=V` changes, which beat rules. Its name stays if its id does."""
        before = self._builder_with(trial.point.changes).key_values
        positions, settled = apply_changes(before, self.positions(trial.point), changes)
        changes = (*trial.point.changes, *settled)
        taken = {**self._revised, trial.id: trial, **self._taken}
        key_values = self._builder_with(changes).key_values
        builder = TrialBuilder(key_values, taken, [*self._earlier, *trial.varying], self._seen)
        with Place(file=self.recipe.source):
            found = builder.identify(positions)
            revised = builder.build(found, NameRegister(taken), self.point(positions, changes))
        self._revised[revised.id] = revised
        return revised
