"""A ranking with all that follows from it: places, means over seeds, the lead and the next step."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct

from ftsweep.errors import InputError, Problem
from ftsweep.results.basis import Basis, basis_of
from ftsweep.results.comparison import is_seed, setting, swept_keys
from ftsweep.results.conclusions.edges import Edge, edges
from ftsweep.results.conclusions.repeats import Lead, Repeats, leads, sets_of_repeats
from ftsweep.results.filter import expression_filter, row_filter, select
from ftsweep.results.ranking import Goal, Ranking, ranking
from ftsweep.results.status import SweepStatus, TrialStatus


class RankBy(Struct, frozen=True, kw_only=True):
    """What the user chose. None leaves it to the sweep."""

    metric: str | None = None  # or any other numeric column
    best: bool = False  # by each trial's best value, not its last
    goal: Goal | None = None
    per: str | None = None
    mean: bool = False  # by the mean over seeds
    where: str | None = None  # an expression
    text: str = ""  # as typed into a filter bar


@dataclass(frozen=True)
class Standings:
    """The chosen trials in their order. The rest is worked out when it is asked for."""

    status: SweepStatus
    chosen: RankBy
    by: Ranking
    keys: list[str]  # those that vary
    rows: list[TrialStatus]  # best first; by the mean, each set of repeats stands together
    places: dict[str, int | None]  # by the row's key; by the mean, its set's place

    @cached_property
    def differing_keys(self) -> list[str]:
        """`keys` without those that have one value, as after a fix that every trial got."""
        rows = self.status.rows
        differ = (key for key in self.keys if len({setting(row.trial, key) for row in rows}) > 1)
        return list(differ) or self.keys

    @cached_property
    def sets(self) -> list[Repeats]:
        return sets_of_repeats(self.rows, self.by, self.keys)

    @cached_property
    def leads(self) -> list[Lead]:
        """A filter such as `rank <= 3` passes only lucky seeds, so the others count here too."""
        if self.chosen.mean:
            return leads(self.sets)
        return leads([s for s in self._whole_sets if any(r.key in self.places for r in s.rows)])

    @cached_property
    def _whole_sets(self) -> list[Repeats]:
        """The sets of repeats before the filter."""
        if len(self.rows) == len(self.status.rows):
            return self.sets
        return sets_of_repeats(self.status.rows, self.by, self.keys)

    @cached_property
    def basis(self) -> Basis:
        return basis_of(self.status, self.by)

    @cached_property
    def edges(self) -> list[Edge]:
        """A value that a filter hides has still been tried, so these come from every trial."""
        every = edges(self._whole_sets)
        return [edge for edge in every if edge.best.rows[0].key in self.places]

    @cached_property
    def has_repeats(self) -> bool:
        return any(map(is_seed, self.keys)) and len(self.sets) < len(self.rows)

    @property
    def has_several_sweeps(self) -> bool:
        return any(row.sweep for row in self.status.rows[:1])

    def to_repeat(self, names: Sequence[str], top: int | None) -> list[TrialStatus]:
        """The named trials, those that pass a filter, or the best. Raises InputError."""
        if names and top:
            raise InputError(Problem("trials are named, and the best asked for", "Do only one."))
        if names:
            return [row for row in select(self.status, names) if row.key in self.places]
        if self.chosen.where is not None and not top:
            return self.rows
        if not (best := self.best(top or 1)):
            message = f"no sound trial has a value of {self.by.name}, so the best are not known"
            raise InputError(Problem(message, "Name the trials, or rank by another metric."))
        return best

    def best(self, count: int) -> list[TrialStatus]:
        """A trial for each of the best sets of values, in each group of `per`."""
        numbered = zip(self.sets, _set_places(self.sets), strict=True)
        return [each.counted[0] for each, place in numbered if place and place <= count]


def standings(status: SweepStatus, chosen: RankBy) -> Standings:
    """Rank and filter. Raises InputError for a bad filter.

    A filter's trials are numbered afresh, unless it is a filter bar's or asks for a `rank`.
    """
    by = ranking(status, chosen.metric, chosen.best, chosen.goal, chosen.per)
    keys = swept_keys(status.rows)

    def ranked(rows: list[TrialStatus]) -> tuple[list[TrialStatus], dict[str, int | None]]:
        if not chosen.mean:
            rows = by.sort(rows)
            return rows, by.places(rows)
        sets = sets_of_repeats(rows, by, keys)
        numbered = zip(sets, _set_places(sets), strict=True)
        places = {row.key: place for each, place in numbered for row in each.rows}
        return [row for each in sets for row in each.rows], places

    rows, places = ranked(list(status.rows))
    if chosen.where is not None:
        rows = list(filter(expression_filter(chosen.where, status.rows, lambda: places), rows))
        if not re.search(r"\brank\b", chosen.where):
            rows, places = ranked(rows)
    if chosen.text.strip():
        rows = list(filter(row_filter(chosen.text, status.rows, lambda: places), rows))
    return Standings(status, chosen, by, keys, rows, {row.key: places[row.key] for row in rows})


def _set_places(sets: Iterable[Repeats]) -> list[int | None]:
    numbers: dict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))
    return [None if each.mean is None else next(numbers[each.group]) for each in sets]
