"""Likely mistakes in a sweep's axes, rules and values. `hazards` has those in its commands."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from ftsweep.checks import commands
from ftsweep.checks.conditions import find_mistyped_tests
from ftsweep.checks.keys import find_slips
from ftsweep.conventions.secrets import is_secret
from ftsweep.errors import Place, Problem
from ftsweep.expansion.cells import Cell, Positions, axes_of, linked
from ftsweep.expansion.counting import Census
from ftsweep.expansion.definitions import Rows
from ftsweep.expansion.key_values import KeyValues, rule_name
from ftsweep.expansion.trial_builder import TrialBuilder
from ftsweep.language.expressions.canonical import canonical
from ftsweep.language.scalars import is_number, read_scalar
from ftsweep.language.values import spell

_ASSIGNMENT = re.compile(r"""(?:--([\w-]+)[= ]|(?<![\w-])(\w+)=)['"]?([^\s'"]+)""")
_CREDENTIAL = re.compile(r"(^|_)(hub|hf|auth|access|api|wandb)_?(token|key)$|^token$|passw|secret")
_UNEXPANDED = re.compile(r"(^|:)~/|\$\{?[A-Z_]+\b")
_NOT_IN_ID = ("resources.time", "resources.mem", "resources.cpus", "backend.", "run.")


def find_warnings(assembler: TrialBuilder, counted: Census, trials: int) -> list[Problem]:
    """`trials` counts the sweep's earlier ones too."""
    model = assembler.model
    found = [*_values(model), *find_slips(model), *find_mistyped_tests(model)]
    if counted.count:
        found += [*_axes(assembler, counted), *_rules(model)]
        found += commands.find_hazards(assembler, trials)
    elif all(axis.rows for axis in model.axes):
        place = Place("rules", model.recipe.source)
        found.append(place.problem("the rules skip every trial", "Loosen one.", "no-trials"))
    return list(dict.fromkeys(found))


def _axes(assembler: TrialBuilder, counted: Census) -> Iterator[Problem]:
    reached = _reached(assembler)
    for number, axis in enumerate(assembler.model.axes):
        place, title = axis.source.place, axis.source.title()
        if len(axis.rows) > 1 and number not in reached:
            yield place.problem(
                f"{title} reaches neither the command nor the config",
                "Use it in an expression or a rule, or remove the axis.",
                "unused-axis",
            )
        elif number in counted.culprits and (repeated := _repeated(axis)):
            drawn = axis.source.kind == "search"
            yield place.problem(
                f"{title} has the same value more than once ({repeated}), and it runs once",
                "Widen the space for more trials." if drawn else "Remove the repeats.",
                "duplicate-value",
            )
        elif number in counted.culprits:
            uncounted = all(key.startswith(_NOT_IN_ID) for key in axis.shown)
            yield place.problem(
                f"some combinations that differ only in {title} are one trial, which runs once",
                "It is not part of a trial's identity: make it variants to compare its values."
                if uncounted
                else "Nothing is needed if a rule or an expression is meant to do that.",
                "merged-trials",
            )


def _reached(assembler: TrialBuilder) -> frozenset[int]:
    model, parts = assembler.model, assembler.parts
    cells = [assembler.command, parts.variables, parts.hardware, parts.target]
    styles = (parts.style.at(positions) for positions in assembler.cover(parts.style))
    if not model.traits.needs_command or any(s.flags != "none" or s.config for s in styles):
        cells += model.section("params").values()
    return axes_of([*cells, *model.section("run").values()])


def _repeated(axis: Rows) -> str:
    spellings: dict[str, list[str]] = {}
    for row in axis.rows:
        values = {key: definition.value for key, definition in row.items()}
        spellings.setdefault(canonical(values), []).append(" ".join(map(spell, values.values())))
    return "; ".join([", ".join(same[:5]) for same in spellings.values() if len(same) > 1][:3])


def _rules(model: KeyValues) -> Iterator[Problem]:
    search = model.recipe.search
    skips: list[Cell[bool]] = []
    for rule, match in zip(model.layer.rules, model.matches, strict=True):
        axes = linked(match.axes, [skip.axes for skip in skips])
        ranges = [range(len(axis.rows) if n in axes else 1) for n, axis in enumerate(model.axes)]
        reached: Iterator[Positions] = itertools.product(*ranges)
        for skip in (skip for skip in skips if skip.axes & axes):
            reached = itertools.filterfalse(skip.at, reached)
        later_draws = search and search.method == "tpe" and len(model.axes) - 1 in axes
        if not later_draws and not any(map(match.at, reached)):
            yield rule.place.problem(
                f"{rule_name(rule.place)} matches no trial",
                "Check its when: a glob must match the whole value, in the same letter case.",
                "unused-rule",
            )
        skips = [*skips, match] if rule.skip else skips


def _values(model: KeyValues) -> Iterator[Problem]:
    for key in model.keys:
        for definition in model.definitions(key):
            value, place = definition.value, definition.place
            if key.startswith("backend.") or not isinstance(value, str | list):
                continue
            if _holds_secret(
                key, " ".join(map(spell, value)) if type(value) is list else spell(value)
            ):
                yield place.problem(
                    "this looks like a secret, and a preset is stored with its sweep and shown",
                    "Remove it, and export it in the shell that submits: jobs inherit it.",
                    "secret",
                )
            elif key.startswith("env.") and _UNEXPANDED.search(spell(value)):
                yield place.problem(
                    f"no shell expands {value}, so the job gets it as it is written",
                    f"Write the value out, or put `export {key[4:]}=...` in run.setup.",
                    "unexpanded",
                )
                break
            elif key.startswith(("params.", "vars.")) and (meant := _numbers(value)):
                yield place.problem(
                    f'"{value}" is in quotes, so it is text and not a number',
                    f"Write {meant} without quotes, unless text is meant.",
                    "quoted-number",
                )
                break


def _numbers(value: object) -> str:
    if not isinstance(value, str) or len(value) > 200:
        return ""
    items = value.split(", ")
    if not all(is_number(read_scalar(item)) for item in items):
        return ""
    return value if len(items) == 1 else f"[{value}]"


def _holds_secret(key: str, text: str) -> bool:
    section, _, name = key.partition(".")
    pairs = [(name, text)]
    if section == "run":
        pairs = [(flag or variable, value) for flag, variable, value in _ASSIGNMENT.findall(text)]
    for name, value in pairs:
        # Parameters such as pad_token and text_key are not credentials.
        word = name.rpartition(".")[2].replace("-", "_")
        named = is_secret(name) if word.isupper() else _CREDENTIAL.search(word.lower())
        if named and value and not value.startswith(("$", "/")):
            return True
    return is_secret("", text)
