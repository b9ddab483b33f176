"""Reading values as they are typed after `--set K=`, or in a field of the form."""

from __future__ import annotations

import itertools
import math
import re
from typing import Any

from ftsweep.errors import InputError, refuse
from ftsweep.language.syntax import ambiguous_values
from ftsweep.language.syntax.scalars import MAX_VALUES, Float, is_number, read_scalar
from ftsweep.language.syntax.yaml_io import SYNTAX, Document
from ftsweep.language.values import EXPRESSION, tidy

_ITEM_QUOTE = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'""", re.DOTALL)
_SERIES = re.compile(r"(range|linspace|logspace)\((.*)\)")


def parse_value(text: str) -> Any:
    """One value, read as YAML would, but with any other text left as it is."""
    text = text.strip()
    if not text:
        return ""
    if _ITEM_QUOTE.fullmatch(text) or text[0] == "[" or re.match(r'\{(\}|"|[^{}]*:)', text):
        try:
            return Document(text, "", careful=True).data
        except InputError as error:
            first = error.problems[0]
            remedy = "Quote it if it is text." if first.code == SYNTAX else first.remedy
            raise refuse(f"{text} cannot be read: {first.message}", remedy) from None
    value = read_scalar(text)
    if isinstance(value, str) and (problem := ambiguous_values.ambiguity(text)):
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
    """Split at the commas that are outside quotes, brackets and expressions."""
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
    """The numbers of `range`, `linspace` or `logspace`, given the text between its brackets."""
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
    """Rounded to four digits, and spelt like `3e-5` if it is small."""
    number = float(f"{number:.4g}")
    if number >= 0.01:
        return tidy(number)
    return Float(re.sub(r"\.?0*e-0?", "e-", f"{number:.3e}"))
