"""Conditions that cannot do what they seem to, because a value that they test is text."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from ftsweep.errors import Place, Problem
from ftsweep.expansion.definitions import when_source
from ftsweep.expansion.grid import Grid
from ftsweep.expansion.key_values import KeyValues
from ftsweep.language.expressions import templates
from ftsweep.language.expressions.parse import Expression
from ftsweep.language.syntax.scalars import ANSWERS, read_scalar


def text_conditions(grid: Grid) -> Iterator[Problem]:
    """A test that takes a text for a boolean or a number.

    YAML's `no` and every variant's name are text: never false, and never equal to 13.
    """
    key_values = grid.builder.key_values
    for place, test in _tests(key_values):
        for name, compared in _uses(test):
            for text in _texts(key_values, name):
                meant = ANSWERS.get(text.lower(), read_scalar(text))
                if compared is None and not meant and text:
                    message = f'{name} can be the text "{text}", which counts as true'
                elif compared is not None and meant == compared:
                    message = f'{name} can be the text "{text}", which is not {compared}'
                else:
                    continue
                remedy = f'Compare it with "{text}" in quotes, or give it true, false or numbers.'
                yield place.problem(message, remedy, "text-condition")


def _tests(key_values: KeyValues) -> Iterator[tuple[Place, ast.AST]]:
    """Every rule's `when`, and the test of every `a if test else b`."""
    for rule in key_values.layer.rules:
        if rule.when and isinstance(rule.when.value, str):
            yield rule.when.place, templates.parse(when_source(rule.when.value)).tree
    for key in key_values.keys:
        for definition in key_values.definitions(key):
            if definition.template and isinstance(definition.value, str):
                for part in templates.parts_of(definition.value):
                    nodes = ast.walk(part.tree) if isinstance(part, Expression) else ()
                    yield from ((definition.place, n.test) for n in nodes if type(n) is ast.IfExp)


def _uses(test: ast.AST) -> Iterator[tuple[str, Any]]:
    """Each name, with the number or boolean that it is compared with, if it is."""
    match test:
        case ast.Name(name):
            yield name, None
        case ast.UnaryOp(ast.Not(), operand):
            yield from _uses(operand)
        case ast.BoolOp(_, values):
            for value in values:
                yield from _uses(value)
        case ast.Compare(ast.Name(name), _, [right]):
            for item in right.elts if isinstance(right, ast.List | ast.Tuple) else [right]:
                if isinstance(item, ast.Constant) and isinstance(item.value, int | float):
                    yield name, item.value


def _texts(key_values: KeyValues, name: str) -> list[str]:
    definitions = key_values.definitions(key_values.key_of(name))
    return list({d.value: None for d in definitions if type(d.value) is str and not d.template})
