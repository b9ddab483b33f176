"""The safe subset of Python in `${{ }}`, a rule's `when` and `--where`."""

from __future__ import annotations

import ast
import math
import operator
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from ftsweep.errors import InputError, refuse, suggest
from ftsweep.language.expressions.functions import FUNCTIONS, OPERATORS, check_size, index
from ftsweep.language.syntax.ambiguous_values import CURLY
from ftsweep.language.values import check_characters, tidy

MAX_SOURCE = 4000
_WORDS = {"true": True, "false": False, "null": None}
_NODES = (
    *(ast.Constant, ast.List, ast.Tuple, ast.Slice, ast.Load, ast.IfExp, ast.And, ast.Or),
    *(ast.BoolOp, ast.BinOp, ast.UnaryOp, ast.Compare, *OPERATORS),
)
_ERRORS = (ArithmeticError, TypeError, ValueError, LookupError, RecursionError)
_SUBSET = "Expressions have arithmetic, comparisons, `a if c else b`, lists and a few functions."
_local = threading.local()


class _Reader(ast.NodeTransformer):
    """Refuses what is outside the subset, and turns `a.b` and `a["b"]` into the one name "a.b".

    No attribute access is left in the tree, so no Python object can be reached.
    """

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.BitXor):
            raise refuse("^ is not allowed", "Write ** for a power.")
        constant = node.value if isinstance(node, ast.Constant) else None
        if not isinstance(node, _NODES) or not isinstance(constant, str | int | float | None):
            raise refuse(f"{ast.unparse(node) or type(node).__name__} is not allowed", _SUBSET)
        return super().generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        check_characters(node.value)
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_WORDS[node.id]) if node.id in _WORDS else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if node.attr.startswith("__"):
            raise refuse(f"the attribute {node.attr} is not allowed", _SUBSET)
        return self.visit_Subscript(ast.Subscript(node.value, ast.Constant(node.attr)))

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        left, key = self.visit(node.value), self.visit(node.slice)
        if isinstance(left, ast.Name) and isinstance(text := getattr(key, "value", 0), str):
            return ast.Name(f"{left.id}.{text}")
        return ast.Subscript(left, key)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = ast.unparse(node.func)
        if name not in FUNCTIONS:
            hint = suggest(name.rpartition(".")[2], FUNCTIONS)
            raise refuse(f"{name}() is not a function of expressions", hint)
        if node.keywords:
            raise refuse(f"{name}() takes no named arguments", "Give them in order.")
        return ast.Call(node.func, [self.visit(argument) for argument in node.args], [])

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        for at, right in enumerate(node.comparators):
            if isinstance(right, ast.Constant) and right.value is None:
                same = {ast.Eq: ast.Is(), ast.NotEq: ast.IsNot()}
                node.ops[at] = same.get(type(node.ops[at]), node.ops[at])
        return node


def _names(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [node.id]
    children = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
    return [name for child in children for name in _names(child)]


def _computed(node: ast.AST) -> list[str]:
    if isinstance(node, ast.IfExp):
        return _names(node.test) + _computed(node.body) + _computed(node.orelse)
    return [] if isinstance(node, ast.Name) else _names(node)


def _shape(node: Any) -> str:
    """The tree as text that, unlike `ast.dump`, is the same in every version of Python."""
    if isinstance(node, list):
        return ",".join(map(_shape, node))
    if not isinstance(node, ast.AST):
        return ascii(node)
    parts = (getattr(node, name, None) for name in node._fields if name not in ("ctx", "kind"))
    return f"{type(node).__name__}({_shape(list(parts))})"


class Expression:
    """One parsed expression. Raises InputError for one that is outside the subset.

    `names` are the names that it reads, and `computed` those of them that it calculates with and
    does not just return. `name` is set if the expression is nothing but a name.
    """

    def __init__(self, source: str) -> None:
        self.source = source = source.strip()
        if not source:
            raise refuse("an expression is empty", "Write a name or a calculation in it.")
        if len(source) > MAX_SOURCE:
            raise refuse(f"an expression is over {MAX_SOURCE:,} characters", "Split it with vars.")
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = ast.parse(f"({source}\n)", mode="eval")
            self.tree: ast.AST = _Reader().visit(parsed.body)
            self.names = tuple(dict.fromkeys(_names(self.tree)))
            self.computed = frozenset(_computed(self.tree))
            self.shape = _shape(self.tree)
        except (SyntaxError, ValueError):
            raise refuse(f"{source} is not a valid expression", _syntax_remedy(source)) from None
        except (RecursionError, MemoryError):
            raise refuse("an expression is nested too deeply", "Split it with vars.") from None
        self.name = self.tree.id if isinstance(self.tree, ast.Name) else None

    def evaluate(self, values: Mapping[str, Any]) -> Any:
        """Its result, given a value for each of `names`. Raises InputError."""
        if self.name:
            return values[self.name]
        try:
            result = _run(self.tree, values, "strict", OPERATORS)
        except _ERRORS as error:
            read = ", ".join(f"{name} is {values[name]!r:.60}" for name in self.names)
            raise refuse(
                f"{self.source} cannot be computed: {error}{f' ({read})' if read else ''}",
                "Change the expression, or skip these trials with a rule.",
            ) from None
        check_size(result)
        if type(result) is not float:
            return result
        if not math.isfinite(result):
            raise refuse(f"{self.source} builds a huge value", "Use smaller numbers.")
        return tidy(result)


def _syntax_remedy(source: str) -> str:
    if any(quote in source for quote in CURLY):
        return 'Write straight quotes, ", in place of the curly ones.'
    if "&&" in source or "||" in source:
        return "Write `and` and `or`."
    if "=" in source.replace("==", "").replace("!=", "").replace("<=", "").replace(">=", ""):
        return "Compare with ==."
    return 'Write it as in Python, with text in quotes and params["odd-name"] for odd names.'


def _run(tree: ast.AST, values: Mapping[str, Any], mode: str, operators: Any) -> Any:
    evaluator = getattr(_local, mode, None)
    if evaluator is None:
        import simpleeval

        evaluator = simpleeval.SimpleEval(operators, dict(FUNCTIONS))

        def each(*nodes: ast.AST | None) -> list[Any]:
            return [node and evaluator._eval(node) for node in nodes]

        evaluator.nodes[ast.List] = evaluator.nodes[ast.Tuple] = lambda node: each(*node.elts)
        evaluator.nodes[ast.Subscript] = lambda node: index(*each(node.value, node.slice))
        if mode == "lenient":
            evaluator.functions = {name: _or_none(call) for name, call in FUNCTIONS.items()}
        setattr(_local, mode, evaluator)
    evaluator.names = values
    return evaluator.eval("", tree)


def _or_none(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        try:
            return None if any(a is None for a in arguments) else function(*arguments)
        except _ERRORS:
            return None

    return call


_LENIENT = {kind: _or_none(function) for kind, function in OPERATORS.items()} | {
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Not: operator.not_,
}


class Filter:
    """A test of a flat mapping. A missing or None value makes a comparison false."""

    def __init__(self, text: str) -> None:
        self._expression = Expression(text)
        self._keys = {name: name.removeprefix("params.") for name in self._expression.names}
        self.names = tuple(self._keys.values())

    def __call__(self, row: Mapping[str, Any]) -> bool:
        values = {name: row.get(name, row.get(key)) for name, key in self._keys.items()}
        try:
            return bool(_run(self._expression.tree, values, "lenient", _LENIENT))
        except (InputError, *_ERRORS):
            return False


def compile_filter(text: str) -> Filter:
    """The filter of a `--where` text. Raises InputError for bad syntax."""
    return Filter(text)
