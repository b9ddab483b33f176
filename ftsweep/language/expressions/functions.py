"""The operators and functions of expressions, none of which can build a huge value."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable
from typing import Any

from ftsweep.errors import InputError, refuse
from ftsweep.language.expressions.symbolic import Symbolic
from ftsweep.language.units import parse_memory, parse_time
from ftsweep.language.values import spell, tidy

MAX_SIZE = 100_000  # characters and items
_MAX_BITS = 256


def _huge() -> InputError:
    return refuse("an expression builds a huge value", "Use smaller numbers or shorter texts.")


def check_size(value: Any) -> Any:
    """The value itself. Raises InputError if it is too large or too deep."""
    if isinstance(value, int) and value.bit_length() > _MAX_BITS:
        raise _huge()
    left, waiting = MAX_SIZE, [(value, 0)]
    while waiting:
        item, depth = waiting.pop()
        if isinstance(item, Symbolic):
            waiting += [(item.value, depth)] if len(item.symbol) < MAX_SIZE else [(item.symbol, 0)]
        elif isinstance(item, str | list | dict):
            left -= len(item)
            if left < 0 or depth > 32:
                raise _huge()
            if not isinstance(item, str):
                waiting += [(i, depth + 1) for i in (item.values() if type(item) is dict else item)]
    return value


def _multiply(left: Any, right: Any) -> Any:
    for items, times in ((left, right), (right, left)):
        if (
            isinstance(items, str | list)
            and isinstance(times, int)
            and len(items) * times > MAX_SIZE
        ):
            raise _huge()
    return check_size(left * right)


def _power(base: Any, exponent: Any) -> Any:
    if abs(base) > 1 and exponent * math.log2(abs(base)) > _MAX_BITS:
        raise _huge()
    result = base**exponent
    if isinstance(result, complex):
        raise ValueError("the result is not a real number")
    return result


def _remainder(left: Any, right: Any) -> Any:
    if isinstance(left, str):
        raise TypeError("% does not format text")
    return left % right


def _ordered(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: left is not None and right is not None and compare(left, right)


def _contains(item: Any, items: Any) -> bool:
    return items is not None and (spell(item) if isinstance(items, dict) else item) in items


def index(items: Any, key: Any) -> Any:
    if not isinstance(items, dict):
        return items[key]
    if spell(key) not in items:
        raise LookupError(f"there is no entry {spell(key)}")
    return items[spell(key)]


def _text(value: Any) -> str:
    if value is None:
        raise TypeError("the value is null")
    return spell(tidy(value) if type(value) is float else check_size(value))


def _replace(value: Any, old: Any, new: Any) -> str:
    value, old, new = _text(value), _text(old), _text(new)
    if len(value) + value.count(old) * (len(new) - len(old)) > MAX_SIZE:
        raise _huge()
    return str(value.replace(old, new))


def _round(number: Any, digits: int = 0) -> Any:
    if abs(digits) > 300:
        raise _huge()
    return round(number, digits) if digits else round(number)


OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: lambda left, right: check_size(left + right),
    ast.Sub: operator.sub,
    ast.Mult: _multiply,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: _remainder,
    ast.Pow: _power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.Lt: _ordered(operator.lt),
    ast.LtE: _ordered(operator.le),
    ast.Gt: _ordered(operator.gt),
    ast.GtE: _ordered(operator.ge),
    ast.In: _contains,
    ast.NotIn: lambda item, items: not _contains(item, items),
}

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "round": _round,
    "ceil": math.ceil,
    "floor": math.floor,
    "sqrt": math.sqrt,
    "int": lambda value: check_size(int(tidy(value) if type(value) is float else value)),
    "float": lambda value: float(value) + 0.0,
    "str": _text,
    "len": len,
    "basename": lambda path: _text(path).rstrip("/").rpartition("/")[2],
    "replace": _replace,
    "lower": lambda value: _text(value).lower(),
    "upper": lambda value: _text(value).upper(),
    "minutes": lambda time: tidy(parse_time(time) / 60),
    "gigabytes": lambda memory: tidy(parse_memory(memory) / 1024),
}
