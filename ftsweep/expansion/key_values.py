"""What value each key has at each combination: fixed values, then axes, then rules."""

from __future__ import annotations

import bisect
import datetime
import functools
import threading
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import Any

from ftsweep.errors import Place, closest, refuse
from ftsweep.expansion.cells import Cell, Positions, axes_of, collect, constant, derive
from ftsweep.expansion.definitions import (
    DEFAULT,
    Definition,
    Origin,
    build_axes,
    compile_when,
    define,
    define_all,
    settle,
)
from ftsweep.language import files, keys, schema, validate
from ftsweep.language.expressions.symbolic import Symbolic
from ftsweep.language.expressions.templates import Template, gather
from ftsweep.language.layer import Entries, Layer
from ftsweep.sweep import trial
from ftsweep.sweep.recipe import Draw, Recipe
from ftsweep.sweep.traits import Traits

ABSENT: Any = object()  # nothing defines the key here. Unlike null, that removes nothing
_DEFAULTS = {
    "resources.gpus": 0,
    "resources.nodes": 1,
    "run.launcher": "none",
    "run.flags": "space",
    "run.checkpoints": "checkpoint-*",
    "output": "runs",
}
_LATE = (trial.NUMBER, trial.PORT, trial.CHECKPOINT, trial.HOST, trial.NODE_RANK)


def facts(recipe: Recipe, created: float) -> dict[str, Symbolic]:
    """The names that ftsweep supplies to expressions. An id counts each name, not its value."""
    known = {
        "sweep.name": recipe.name,
        "sweep.date": datetime.date.fromtimestamp(created).isoformat(),
        "sweep.timestamp": int(created),
        "ftsweep.python": recipe.python,
        "ftsweep.presets": files.bundled_folder(),
    }
    made = {name: Symbolic(value, f"${{{{ {name} }}}}") for name, value in known.items()}
    for name in ("id", "name", "dir", "config"):
        mark = f"${{{{ trial.{name} }}}}"
        made[f"trial.{name}"] = Symbolic(mark, mark, bind=itemgetter(name))
    return made | {mark.strip("${} "): Symbolic(mark, mark, late=True) for mark in _LATE}


class KeyValues:
    """A cell for each key, which gives its value at each combination.

    `changes`, from a resubmit or a retry, are fixed values that beat everything else.

    A stage is a number of rules: a condition sees the values that the rules above it leave, and
    every other expression sees those that all rules leave.
    """

    def __init__(
        self,
        layer: Layer,
        recipe: Recipe,
        traits: Traits,
        created: float,
        draws: Sequence[Draw] | None,
        changes: Entries | None = None,
    ) -> None:
        self.layer, self.recipe, self.traits = layer, recipe, traits
        self.axes = build_axes(layer, traits, draws)
        self.facts = facts(recipe, created)
        self.fixed = {
            key: define(key, v, Place(key), DEFAULT, traits) for key, v in _DEFAULTS.items()
        }
        for name, value in keys.flatten(recipe.profile_settings, "backend."):
            if value != {}:
                origin = (
                    Origin("profile", f"profile {recipe.profile}") if recipe.profile else DEFAULT
                )
                self.fixed[name] = Definition(name, value, None, Place(name), origin)
        self.fixed |= define_all(layer.fixed, "fixed", traits)
        self.changed = define_all(changes or {}, "override", traits, "change")
        self.swept: dict[str, list[int]] = {}  # the numbers of the axes that define each key
        for number, axis in enumerate(self.axes):
            for key in dict.fromkeys(key for row in axis.rows for key in row):
                self.swept.setdefault(key, []).append(number)
        self.ruled: dict[str, list[tuple[int, Definition]]] = {}  # by key, with the rule's number
        for number, rule in enumerate(layer.rules):
            for key, definition in define_all(
                rule.sets, "rule", traits, rule_name(rule.place)
            ).items():
                if key not in layer.forced:
                    self.ruled.setdefault(key, []).append((number, definition))
        self.keys = dict.fromkeys((*self.fixed, *self.swept, *self.ruled, *self.changed))
        self._spread_nulls()
        self.read: set[str] = set()  # the keys that expressions and conditions read
        self._cells: dict[tuple[str, int, int], Cell[Any] | None] = {}
        self.matches: list[Cell[bool]] = []  # whether each rule holds
        self._add_conditions()
        self.cells = {key: self._cell(key, len(layer.rules), len(layer.rules)) for key in self.keys}
        self.skips = [cell for cell, r in zip(self.matches, layer.rules, strict=True) if r.skip]

    def _spread_nulls(self) -> None:
        """A null for a whole mapping is a null for each key in it."""
        for key, steps in list(self.ruled.items()):
            nulls = [step for step in steps if step[1].value is None]
            if not nulls:
                continue
            for inner in self.below(key):
                if inner not in self.layer.forced:
                    self.ruled[inner] = sorted(self.ruled.get(inner, []) + nulls, key=itemgetter(0))
        for key, definition in self.fixed.items():
            if definition.value is None:
                for inner in self.below(key):
                    if inner in self.fixed and inner not in self.layer.fixed:
                        self.fixed[inner] = definition

    def below(self, prefix: str) -> list[str]:
        """The keys inside a section or a mapping."""
        return [key for key in self.keys if key.startswith(prefix + ".")]

    def section(self, prefix: str) -> dict[str, Cell[Any]]:
        """The cells under a prefix, by the rest of their keys."""
        return {key[len(prefix) + 1 :]: self.cells[key] for key in self.below(prefix)}

    def cell(self, key: str) -> Cell[Any]:
        return self.cells.get(key) or constant(ABSENT)

    def definitions(self, key: str) -> Iterator[Definition]:
        """Every definition of a key that some trial might use."""
        if key in self.changed:
            yield self.changed[key]
            return
        if key in self.fixed:
            yield self.fixed[key]
        for number in self.swept.get(key, ()):
            yield from (row[key] for row in self.axes[number].rows if key in row)
        yield from (definition for _, definition in self.ruled.get(key, ()))

    def definition(
        self, key: str, positions: Positions, rules: int | None = None
    ) -> Definition | None:
        """The definition that counts at a combination, after the first `rules` rules or all."""
        if key in self.changed:
            return self.changed[key]
        for number, definition in reversed(self.ruled.get(key, ())):
            if (rules is None or number < rules) and self.matches[number].at(positions):
                return definition
        for number in reversed(self.swept.get(key, ())):
            if found := self.axes[number].rows[positions[number]].get(key):
                return found
        return self.fixed.get(key)

    def place(self, key: str, positions: Positions) -> Place:
        """Where the value that a key has at a combination is written."""
        found = self.definition(key, positions)
        return found.place if found else Place(keys.short(key))

    def _add_conditions(self) -> None:
        """Fill `matches`. A rule with `else` holds only where none above it in its chain does."""
        chain: list[Cell[bool]] = []
        for number, rule in enumerate(self.layer.rules):
            if rule.otherwise and not chain:
                raise rule.place.error("else has no rule above it", "Remove else.")
            test: Cell[bool] = constant(True)
            if rule.when:
                with rule.when.place:
                    condition = compile_when(rule.when.value)
                test = self._filled(condition, rule.when.place, number)
            chain = [*chain, test] if rule.otherwise else [test]
            match = Cell(axes_of(chain), functools.partial(_first_to_hold, chain))
            self.matches.append(match if rule.otherwise else test)

    def _cell(self, key: str, rules: int, stage: int) -> Cell[Any]:
        """A key's value after `rules` rules, with other names read at `stage`."""
        steps = self.ruled.get(key, [])
        steps = steps[: bisect.bisect_left(steps, rules, key=itemgetter(0))]
        rules = steps[-1][0] + 1 if steps else 0
        hidden = {id(definition) for _, definition in self.ruled.get(key, [])[len(steps) :]}
        computed = [d for d in self.definitions(key) if d.template and id(d) not in hidden]
        name = (key, rules, stage if computed else 0)
        if name in self._cells:
            return self._cells[name] or self._circle(name, computed[0].place)
        self._cells[name] = None
        before = {id(definition): number for number, definition in steps}
        filled = {
            id(d): self._filled(d.template, d.place, stage, key, before.get(id(d)))
            for d in computed
            if d.template
        }

        def compute(positions: Positions) -> Any:
            found = self.definition(key, positions, rules)
            if found is None:
                return ABSENT
            value = filled[id(found)].at(positions) if found.template else found.value
            if value is None:
                return _DEFAULTS.get(key)
            return self._all_gpus(found) if key == "resources.gpus" and value == "all" else value

        axes = axes_of(filled.values())
        if key not in self.changed:
            axes |= {*self.swept.get(key, ()), *axes_of(self.matches[n] for n, _ in steps)}
        cell = self._cells[name] = Cell(axes, compute)
        return cell

    def _all_gpus(self, definition: Definition) -> int:
        if "backend.devices" in (*self.swept, *self.ruled, *self.changed):
            raise definition.place.error(
                "all cannot follow backend.devices from trial to trial",
                "Write ${{ len(backend.devices) }}.",
            )
        if self.recipe.all_gpus is None:
            raise definition.place.error(
                "all is only known on the local backend", "Give a number: --set resources.gpus=1."
            )
        return self.recipe.all_gpus

    def _circle(self, name: tuple[str, int, int], place: Place) -> Cell[Any]:
        """A key that may read itself. That is an error only in a trial where it really does."""
        inside: set[int] = set()

        def compute(positions: Positions) -> Any:
            if (thread := threading.get_ident()) in inside:
                raise place.error(
                    f"{keys.short(name[0])} depends on itself, in a cycle of expressions",
                    "Give one of them a plain value. Only a rule's set can read its own key.",
                )
            inside.add(thread)
            try:
                return self._cells[name].at(positions)  # type: ignore[union-attr]
            finally:
                inside.discard(thread)

        return Cell(range(len(self.axes)), compute)

    def _filled(
        self, template: Template, place: Place, stage: int, key: str = "", rule: int | None = None
    ) -> Cell[Any]:
        """A template's result. In a rule, the key's own name is its value before that rule."""

        def cell_of(part: Template, last: bool = False) -> Cell[Any]:
            def make(*values: Any) -> Any:
                with place:
                    if part.combine:
                        result = part.combine(*values)
                    else:
                        read = zip(part.names, values, strict=True)
                        result = part.fill({n: None if v is ABSENT else v for n, v in read})
                    return settle(key, result, self.traits) if last and key else result

            if part.combine:
                return derive([cell_of(inner) for inner in part.parts], make)
            return derive([self._name(name, stage, key, rule) for name in part.names], make)

        with place:
            return cell_of(template, last=True)

    def check_change(self, key: str, value: Any) -> None:
        """Refuse now what a retry could not apply later."""
        validate.check_entry(key, value)
        template = define(key, value, Place(), DEFAULT, self.traits).template
        if template is None:
            return
        for name in template.names:
            self.named(name)

    def named(self, name: str) -> Cell[Any]:
        """What a name in an expression stands for after all rules. Raises InputError."""
        return self._name(name, len(self.layer.rules), "", None)

    def key_of(self, name: str) -> str:
        """The key that a name in an expression stands for."""
        return "labels." + name if "labels." + name in self.keys else keys.full(name)

    def _name(self, name: str, stage: int, own: str, rule: int | None) -> Cell[Any]:
        """What a name stands for in an expression that gives the key `own` its value."""
        if name in self.facts:
            return constant(self.facts[name])
        key = name if name in ("vars", "params") else self.key_of(name)
        if key in self.keys:
            self.read.add(key)
            return self._cell(key, stage if key != own or rule is None else rule, stage)
        if inner := [found for found in self.below(key) if found != own]:
            self.read.update(inner)
            cells = {found[len(key) + 1 :]: self._cell(found, stage, stage) for found in inner}
            return collect(cells, _table)
        optional = [f"resources.{field}" for field in schema.keys_of(schema.ResourcesSection)]
        optional += [f"backend.{setting.name}" for setting in self.traits.settings]
        if key in optional:
            return constant(None)
        raise refuse(f"{name} is not defined", self._name_remedy(name, optional))

    def _name_remedy(self, name: str, optional: list[str]) -> str:
        names = [*map(keys.short, self.keys), *self.facts, *optional]
        for known in names:
            if known.startswith(name + "-"):
                return f'Write params["{known}"].'
        match = next((n for n in names if n.endswith("." + name)), None) or closest(name, names)
        return (
            f"Did you mean {match}?" if match else "Define it, or put it in quotes if it is text."
        )


def _first_to_hold(chain: list[Cell[bool]], positions: Positions) -> bool:
    return not any(test.at(positions) for test in chain[:-1]) and chain[-1].at(positions)


def _table(values: Mapping[str, Any]) -> Any:
    """Dotted keys as a mapping. A dot may be part of a name, so both readings are there."""
    table = {key: value for key, value in values.items() if value is not ABSENT}
    nested: dict[str, dict[str, Any]] = {}
    for key, value in table.items():
        for at in (at for at, char in enumerate(key) if char == "."):
            nested.setdefault(key[:at], {})[key[at + 1 :]] = value
    deep = {k: _table(v) if k.count(".") == 0 else gather(v) for k, v in nested.items()}
    return gather(deep | table)


def rule_name(place: Place) -> str:
    """Such as "rule 2", counted in the file or group where it is written."""
    return "rule " + place.field.rpartition(".")[2]
