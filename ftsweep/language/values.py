"""Values to text and back: as typed on a command line, as shown, and as hashed."""

from __future__ import annotations

import itertools
import json
import math
import os
import re
from collections.abc import Mapping
from typing import Any

from ftsweep.errors import InputError, refuse
from ftsweep.language import ambiguous_values
from ftsweep.language.scalars import MAX_VALUES, Float, is_number, read_scalar

QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
# An atomic group, because a possessive one matches wrongly before Python 3.11.5 (gh-106052).
EXPRESSION = re.compile(r"\$\{\{((?>(?:" + QUOTED + r"""|[^"'}]|\}(?!\}))*))\}\}""", re.DOTALL)
_ITEM_QUOTE = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'""", re.DOTALL)
_UNUSABLE = re.compile("[\0\ud800-\udfff]")
_SERIES = re.compile(r"(range|linspace|logspace)\((.*)\)")


def check_characters(value: Any) -> None:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            check_characters(item)
    elif isinstance(value, str) and _UNUSABLE.search(value):
        raise refuse("no program can be given a NUL or a broken character", "Remove it.")


def plain(value: Any) -> Any:
    """A copy made of Python's own types, without spellings."""
    if value is None or type(value) in (bool, str, int, float):
        return value
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    for kind in (str, int, float):
        if isinstance(value, kind):
            return kind(value)
    return value


def has_non_finite(value: Any) -> bool:
    """Whether a value is an infinity or a NaN, or holds one."""
    if isinstance(value, float):
        return not math.isfinite(value)
    if isinstance(value, dict):
        return any(map(has_non_finite, value.values()))
    return isinstance(value, list) and any(map(has_non_finite, value))


def spell(value: Any) -> str:
    """For people to read: a number as typed, and text without quotes."""
    if isinstance(value, str):
        return value
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return f"[{', '.join(_quote(item, True) for item in value)}]"
    if isinstance(value, Mapping):
        pairs = (f"{_quote(key, True)}: {_quote(item, True)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    return str(value)


def write_value(value: Any) -> str:
    """The text that `parse_value` and `parse_values` read back as this one value."""
    return _quote(value, False)


def set_text(key: str, value: Any) -> str:
    """The `K=V` text that gives a key exactly this one value."""
    return f"{key}={write_value(value)}"


def write_values(values: list[Any]) -> str:
    return ", ".join(map(write_value, values))


def _quote(value: Any, nested: bool) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return str(float(value)).replace("inf", ".inf").replace("nan", ".nan")
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str):
        return spell(value)
    outside = value if nested else EXPRESSION.sub("x", value)
    safe = r"[\w/.+-]+" if nested else r"""[^\s,"'\[\]{}()]+( [^\s,"'\[\]{}()]+)*"""
    if (
        re.fullmatch(safe, outside)
        and value.isprintable()
        and value != "-"
        and isinstance(read_scalar(value), str)
        and not ambiguous_values.doubt(value)
    ):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return re.sub(
        "[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda m: f"\\u{ord(m[0]):04x}", text
    )


def tidy(number: float) -> int | float:
    """A computed number without binary noise, and as an integer if it is whole."""
    if number.is_integer() and abs(number) < 2**53:
        return int(number)
    number = float(f"{number:.15g}")
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def parse_value(text: str) -> Any:
    """One value, read as YAML would, but with any other text left as it is."""
    text = text.strip()
    if not text:
        return ""
    if _ITEM_QUOTE.fullmatch(text) or text[0] == "[" or re.match(r'\{(\}|"|[^{}]*:)', text):
        from ftsweep.language.yaml_io import Document

        try:
            return Document(text, "", careful=True).data
        except InputError as error:
            first = error.problems[0]
            remedy = (
                first.remedy if "valid YAML" not in first.message else "Quote it if it is text."
            )
            raise refuse(f"{text} cannot be read: {first.message}", remedy) from None
    value = read_scalar(text)
    if isinstance(value, str) and (problem := ambiguous_values.doubt(text)):
        raise InputError(problem)
    return value


def parse_values(text: str) -> list[Any]:
    """The values of `a,b`, with `range`, `linspace` and `logspace` written out."""
    items = _split(text)
    for left, right in itertools.pairwise(items):
        if ambiguous_values.split_number(left.strip(), right.rstrip()):
            raise InputError(ambiguous_values.decimal_comma(f"{left.strip()},{right.strip()}"))
    if len(items) > 1 and not items[-1].strip():
        items.pop()
    values: list[Any] = []
    for item in items:
        if len(items) > 1 and not item.strip():
            raise refuse(f"{text} has an empty value", 'Remove the comma, or write "".')
        series = _SERIES.fullmatch(item.strip())
        values += _series(series[1], series[2]) if series else [parse_value(item)]
    return values


def _split(text: str) -> list[str]:
    items, start, depth, at = [], 0, 0, 0
    while at < len(text):
        char = text[at]
        protected = EXPRESSION.match(text, at) if char == "$" else None
        if char in "\"'" and (depth or not text[start:at].strip()):
            protected = _ITEM_QUOTE.match(text, at)
            if not protected and not depth:
                raise refuse(f"{text} has a quote that is never closed", f"Add the {char}.")
        if protected:
            at = protected.end()
            continue
        if char in "[{(":
            depth += 1
        elif char in "]})":
            depth = max(depth - 1, 0)
        elif char == "," and not depth:
            items.append(text[start:at])
            start = at + 1
        at += 1
    return [*items, text[start:]]


def _series(name: str, inside: str) -> list[Any]:
    numbers = [read_scalar(part.strip()) for part in inside.split(",")]
    usage = "range(START, STOP, STEP)" if name == "range" else f"{name}(FIRST, LAST, COUNT)"
    wrong = refuse(f"{name}({inside}) cannot be written out", f"Write {usage} with numbers.")
    if not all(is_number(n) and math.isfinite(n) for n in numbers):
        raise wrong
    if name == "range":
        numbers = {1: [0, *numbers, 1], 2: [*numbers, 1]}.get(len(numbers), numbers)
    if len(numbers) != 3 or not numbers[2]:
        raise wrong
    first, last, third = numbers
    count = round((last - first) / third, 9) if name == "range" else third
    if not 0 < count <= MAX_VALUES:
        raise refuse(f"{name}({inside}) has no values, or over {MAX_VALUES:,}", f"Check {usage}.")
    if name == "range":
        exact = isinstance(first + third, int)
        made = [first + i * third for i in range(math.ceil(count))]
        return made if exact else [tidy(round(float(n), 14)) for n in made]
    if count != int(count) or (name == "logspace" and min(first, last) <= 0):
        raise wrong
    shares = [i / max(count - 1, 1) for i in range(int(count))]
    if name == "linspace":
        return [tidy(round(first + (last - first) * share, 14)) for share in shares]
    return [_short(first * (last / first) ** share) for share in shares]


def _short(number: float) -> int | float:
    number = float(f"{number:.4g}")
    if number >= 0.01:
        return tidy(number)
    return Float(re.sub(r"\.?0*e-0?", "e-", f"{number:.3e}"))
