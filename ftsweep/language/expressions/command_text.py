"""Splitting a command into words as a shell would, and refusing what only a shell could do."""

from __future__ import annotations

import os
import re
from itertools import chain
from typing import Any

from ftsweep.errors import refuse
from ftsweep.language.expressions.parse import Expression
from ftsweep.language.expressions.templates import (
    Part,
    Template,
    compile_parts,
    compile_value,
    compose,
    join,
    parts_of,
    then,
)
from ftsweep.language.syntax.ambiguous_values import CURLY
from ftsweep.language.values import spell

HOLE = "\0"  # stands for an expression while the text around it is read; no preset holds one
# YAML folds a backslash and the line end after it into a backslash and a space.
_GAP = re.compile(r"(?>(?:\s|\\\n|(?<=\s)\\(?:\s|$)|(?<!\S)#.*)*)")
_PIECE = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)""", re.DOTALL | re.ASCII)
_OPERATOR = re.compile(r"""\|\|?|&|<|[12&]?>.*|[^'"\\]*&&.*|.*(?<!\\);""")
_BUILT_IN = ("cd", "source", ".", "export", "module", "set", "unset", "ulimit")


def mask(text: str) -> tuple[str, list[Expression]]:
    """The text with a HOLE in place of each expression, and those expressions."""
    parts = parts_of(text)
    masked = "".join(part if isinstance(part, str) else HOLE for part in parts)
    return masked, [part for part in parts if isinstance(part, Expression)]


def _split(text: str) -> list[str]:
    words: list[str] = []
    at = 0
    while (at := _GAP.match(text, at).end()) < len(text):  # type: ignore[union-attr]
        word, start = "", at
        while piece := _PIECE.match(text, at):
            single, double, escaped, bare = piece.groups("")
            double = re.sub(r'\\(?:\n|([$`"\\]))', r"\1", double)
            word += single + double + escaped.strip("\n") + bare
            at = piece.end()
        if at < len(text) and not text[at].isspace():
            raise refuse(
                f"the command has a {text[at]} that is never closed",
                "Close it, or write the command as a list.",
            )
        _check_word(text[start:at], first=not words)
        words.append(os.path.expanduser(word) if text.startswith("~/", start) else word)
    return words


def _check_word(typed: str, first: bool) -> None:
    shown = typed.replace(HOLE, "${{ ... }}")
    if _OPERATOR.fullmatch(typed):
        raise refuse(
            f"{shown} needs a shell, and the command is not run by one",
            f"Put earlier steps in run.setup, or write '{shown}' to pass it as text.",
        )
    if first and typed in _BUILT_IN:
        raise refuse(
            f"{typed} needs a shell, and the command is not run by one",
            "Put earlier steps in run.setup.",
        )
    if first and re.match(r"[A-Za-z_]\w*=", typed):
        name = typed.partition("=")[0]
        raise refuse(f"the command starts by setting {name}", f"Move {name} to env.")
    if typed[0] in CURLY or re.match(rf"[-\w.]+=[{CURLY}]", typed):
        raise refuse(f"{shown} has curly quotes", 'Write straight quotes: ".')
    if typed[0] in "–—" and len(typed) > 1:
        raise refuse(f"{shown} starts with a long dash", f"Write --{shown[1:].lstrip('-')}.")


def compile_words(value: Any) -> Template:
    """A command as a tuple of words. A null gives no word, and a list one for each item."""
    if isinstance(value, str):
        masked, expressions = mask(value)
        waiting = iter(expressions)
        words = []
        for word in _split(_uncomment(masked, expressions)):
            pieces = [piece for piece in re.split(f"({HOLE})", word) if piece]
            parts: list[Part] = [next(waiting) if piece == HOLE else piece for piece in pieces]
            words.append(compile_parts(parts))
    elif isinstance(value, list) and not any(isinstance(item, dict) for item in value):
        words = [compile_value(item) for item in value]
    else:
        raise refuse(
            f"{spell(value)} is not a command",
            'Write a text or a list of texts, in quotes if it has ": " in it.',
        )

    return compose([then(word, _as_words) for word in words], lambda *each: (*chain(*each),))


def _as_words(value: Any) -> tuple[Any, ...]:
    items = value if isinstance(value, list) else [value]
    return tuple(item if type(item) is str else join([item]) for item in items if item is not None)


def _uncomment(masked: str, expressions: list[Expression]) -> str:
    """The text without comments. Their expressions are taken out of the list."""
    pattern = r"""'[^']*'|"(?:[^"\\]|\\[\s\S])*"|\\[\s\S]|((?<!\S)#.*)"""
    for match in reversed(list(re.finditer(pattern, masked))):
        if match[1]:
            before = masked.count(HOLE, 0, match.start())
            del expressions[before : before + match[1].count(HOLE)]
            masked = masked[: match.start()] + masked[match.end() :]
    return masked
