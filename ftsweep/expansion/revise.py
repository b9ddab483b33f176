"""The `K=V` changes of a resubmit or a retry, fixed against the values that a trial has now."""

from __future__ import annotations

import ast
import copy
from collections.abc import Sequence
from typing import Any

from ftsweep.errors import refuse, suggest
from ftsweep.expansion.cells import Positions
from ftsweep.expansion.key_values import ABSENT, KeyValues
from ftsweep.language import keys
from ftsweep.language.expressions import templates
from ftsweep.language.expressions.symbolic import known, per_trial
from ftsweep.language.overrides import read_sets
from ftsweep.language.values import EXPRESSION, plain, set_text, spell


def apply_changes(
    key_values: KeyValues, positions: Positions, changes: Sequence[str]
) -> tuple[Positions, list[str]]:
    """Settle changes against one trial. Raises InputError for one that a trial cannot take.

    A change that picks a variant moves the positions. The others come back as `K=V` texts, with
    the trial's present value written in wherever one reads its own key, as `lr=${{ lr / 2 }}` does.
    """
    layer = read_sets(changes)
    for place in layer.places.values():
        raise place.error("this is a setting of the whole sweep", "Submit the preset with it.")
    for axis in layer.axes:
        raise axis.place.error("one trial takes one value", "Put a list in [ ], or text in quotes.")
    moved, settled = list(positions), []
    for key, entry in layer.fixed.items():
        name = keys.short(key)
        if (label := key_values.key_of(name)).startswith("labels."):
            (number,) = key_values.swept[label]
            choices, choice = list(key_values.axes[number].source.bundles), spell(entry.value)
            if choice not in choices:
                raise entry.place.error(f"there is no variant {choice}", suggest(choice, choices))
            moved[number] = choices.index(choice)
            continue
        with entry.place:
            value = _without_own(entry.value, key, key_values.cell(key).at(positions))
        settled.append(set_text(name, value))
    return tuple(moved), settled


def _without_own(value: Any, key: str, present: Any) -> Any:
    """The value with `present` in place of each mention of its own key."""
    if isinstance(value, list):
        return [_without_own(item, key, present) for item in value]
    if not isinstance(value, str):
        return value
    now: Any = None if present is ABSENT else present

    def substitute(match: Any) -> str:
        expression = templates.parse(match[1])
        own = [name for name in expression.names if keys.full(name) == key]
        if not own:
            return str(match[0])
        if per_trial(now):
            if not expression.name:
                raise refuse("its value uses trial.*", "Write the new value out.")
            return str(now.value)  # which is the template that it came from
        tree = _Writer(own, plain(known(now))).visit(copy.deepcopy(expression.tree))
        return f"${{{{ {ast.unparse(tree)} }}}}"

    text = EXPRESSION.sub(substitute, value)
    template = templates.compile_value(text)
    if (
        text == value
        or template.names
        or key in ("run.command", "run.launcher_args", "run.wrapper", "run.setup")
    ):
        return text
    result = known(template.fill({}))
    return templates.literal(result) if isinstance(result, str) else result


class _Writer(ast.NodeTransformer):
    """Puts a value in place of some names, and writes odd dotted names in a form that parses."""

    def __init__(self, names: list[str], value: Any) -> None:
        self._names, self._value = names, value

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id in self._names:
            return ast.parse(repr(self._value), mode="eval").body
        first, dot, rest = node.id.partition(".")
        return ast.Subscript(ast.Name(first), ast.Constant(rest)) if dot else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        return ast.Call(node.func, [self.visit(argument) for argument in node.args], [])
