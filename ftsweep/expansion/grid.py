"""A recipe's trials, made as they are asked for."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from ftsweep.errors import Place, Problem
from ftsweep.expansion import counting
from ftsweep.expansion.cells import Positions
from ftsweep.expansion.explain import Explanation, explain
from ftsweep.expansion.key_values import KeyValues
from ftsweep.expansion.random_search import random_draws
from ftsweep.expansion.resolve import build_model, recipe_layer
from ftsweep.expansion.revise import apply_changes
from ftsweep.expansion.trial_builder import TrialBuilder
from ftsweep.expansion.trial_names import Register, changed_keys
from ftsweep.language.layer import Entries
from ftsweep.language.overrides import read_sets
from ftsweep.sweep.recipe import Draw, Recipe
from ftsweep.sweep.trial import Point, Trial

if TYPE_CHECKING:
    from ftsweep.language.preset import Preset
    from ftsweep.sweep.traits import Traits

__all__ = ["Explanation", "Grid"]


class Grid:
    """Making trials raises InputError where an expression or a value fails for one of them.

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
        self.recipe, self._traits, self._created, self._taken = recipe, traits, created, taken
        if draws is None and (search := recipe.search):
            first = search.trials if search.method == "random" else search.startup
            draws = random_draws(search, min(first, search.trials))
        self.draws: Sequence[Draw] = draws or ()
        self._layer = recipe_layer(recipe, preset)
        self._earlier = list(
            {key: None for old in taken.values() if not old.point.changes for key in old.varying}
        )
        self._revised: dict[str, Trial] = {}
        self._assembler = self._assemble({})
        self.combinations = math.prod(len(axis.rows) for axis in self._model.axes)

    def _assemble(self, changes: Entries) -> TrialBuilder:
        recipe, traits = self.recipe, self._traits
        model = build_model(self._layer, recipe, traits, self._created, self.draws, changes)
        return TrialBuilder(model, self._taken, [*self._earlier, *changed_keys(model, self._taken)])

    @property
    def _model(self) -> KeyValues:
        return self._assembler.model

    def __iter__(self) -> Iterator[Trial]:
        assembler, register = self._assembler, Register(self._taken)
        seen: set[str] = set()
        with Place(file=self.recipe.source):
            for positions in assembler.combinations():
                found = assembler.identify(positions)
                if found.id not in seen:
                    seen.add(found.id)
                    yield assembler.build(found, register, self._point(positions))

    def _point(self, positions: Positions, changes: tuple[str, ...] = ()) -> Point:
        if self.recipe.search:
            return Point(positions[:-1], self.draws[positions[-1]].number, changes)
        return Point(positions, None, changes)

    def _positions(self, point: Point) -> Positions:
        if point.draw is None:
            return point.positions
        return (*point.positions, [draw.number for draw in self.draws].index(point.draw))

    def head(self, n: int) -> list[Trial]:
        return list(itertools.islice(self, n))

    @cached_property
    def _census(self) -> counting.Census:
        with Place(file=self.recipe.source):
            return counting.census(self._assembler)

    @property
    def count(self) -> int:
        return self._census.count

    def gpu_hours(self) -> float | None:
        """The most that these trials can use, or None if one with GPUs has no time limit."""
        hardware = self._assembler.parts.hardware
        sample = counting.sample(self._assembler, self._census, hardware.axes)
        shapes = collections.Counter(hardware.at(positions).resources for positions in sample)
        if any(shape.gpus and shape.seconds is None for shape in shapes):
            return None
        seconds = sum(s.gpus * s.nodes * (s.seconds or 0) * times for s, times in shapes.items())
        return seconds * self.count // max(shapes.total(), 1) / 3600

    def warnings(self) -> list[Problem]:
        return list(self._warnings)

    @cached_property
    def _warnings(self) -> list[Problem]:
        from ftsweep.checks.axes import find_warnings

        with Place(file=self.recipe.source):
            known = len(self._taken.keys() | {trial.id for trial in self.head(1)})
            return find_warnings(self._assembler, self._census, max(self.count, known))

    def _assembler_of(self, changes: Sequence[str]) -> TrialBuilder:
        return self._assemble(read_sets(changes).fixed) if changes else self._assembler

    def explain(self, trial: Trial) -> Explanation:
        return explain(self._assembler_of(trial.point.changes), self._positions(trial.point), trial)

    def revise(self, trial: Trial, changes: Sequence[str]) -> Trial:
        """The trial with `K=V` changes, which beat rules. Its name stays if its id does."""
        before = self._assembler_of(trial.point.changes).model
        positions, settled = apply_changes(before, self._positions(trial.point), changes)
        changes = (*trial.point.changes, *settled)
        taken = {**self._revised, trial.id: trial, **self._taken}
        model = self._assembler_of(changes).model
        assembler = TrialBuilder(model, taken, [*self._earlier, *trial.varying])
        with Place(file=self.recipe.source):
            found = assembler.identify(positions)
            revised = assembler.build(found, Register(taken), self._point(positions, changes))
        self._revised[revised.id] = revised
        return revised
