"""Shell syntax: splitting a command into words, and quoting values inside set-up lines."""

from __future__ import annotations

import re
import shlex
from itertools import chain
from typing import Any

from ftsweep.sweep.ambiguity import CURLY
from ftsweep.sweep.expressions import Expression
from ftsweep.sweep.places import refuse
from ftsweep.sweep.templates import (
    Part,
    Template,
    Values,
    compile_parts,
    compile_value,
    compose,
    compute,
    join,
    names_of,
    parts_of,
    then,
)
from ftsweep.sweep.values import spell

_HOLE = "\0"  # stands for an expression while the text around it is read; no preset holds one
# YAML folds a backslash and the line end after it into a backslash and a space.
_GAP = re.compile(r"(?:\s|\\\n|(?<=\s)\\(?:\s|$)|(?<!\S)#.*)*+")
_PIECE = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)|([^\s'"\\]+)""", re.DOTALL | re.ASCII)
_OPERATOR = re.compile(r"&&|\|\|?|;|&|[12&]?>>?(&[12])?|<")


def _mask(text: str) -> tuple[str, list[Expression]]:
    parts = parts_of(text)
    masked = "".join(part if isinstance(part, str) else _HOLE for part in parts)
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
        words.append(word)
    return words


def _check_word(typed: str, first: bool) -> None:
    if _OPERATOR.fullmatch(typed):
        raise refuse(
            f"{typed} needs a shell, and the command is not run by one",
            f"Put earlier steps in run.setup, or write '{typed}' to pass it as text.",
        )
    if first and re.match(r"[A-Za-z_]\w*=", typed):
        name = typed.partition("=")[0]
        raise refuse(f"the command starts by setting {name}", f"Move {name} to env.")
    if typed[0] in CURLY or re.match(rf"[-\w.]+=[{CURLY}]", typed):
        raise refuse(f"{typed} has curly quotes", 'Write straight quotes: ".')
    if typed[0] in "–—" and len(typed) > 1:
        raise refuse(f"{typed} starts with a long dash", f"Write --{typed[1:].lstrip('-')}.")


def compile_words(value: Any) -> Template:
    """A command as a tuple of words. A null gives no word, and a list one for each item."""
    if isinstance(value, str):
        masked, expressions = _mask(value)
        waiting = iter(expressions)
        words = []
        for word in _split(_uncomment(masked, expressions)):
            pieces = [piece for piece in re.split(f"({_HOLE})", word) if piece]
            parts: list[Part] = [next(waiting) if piece == _HOLE else piece for piece in pieces]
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
            before = masked.count(_HOLE, 0, match.start())
            del expressions[before : before + match[1].count(_HOLE)]
            masked = masked[: match.start()] + masked[match.end() :]
    return masked


def compile_setup(value: Any) -> Template:
    """Shell text in which each value is one quoted word, whatever quotes stand around it."""
    lines = value if isinstance(value, list) else [value]
    if not all(isinstance(line, str | bool) for line in lines):
        raise refuse(
            f"{spell(value)} is not shell text",
            'Write a text or a list of lines, in quotes if one has ": " in it.',
        )
    masked, expressions = _mask("\n".join(map(spell, lines)).strip("\n"))
    texts = masked.split(_HOLE)
    holes = list(zip(expressions, _quotes_around(masked), texts[1:], strict=True))

    def fill(values: Values) -> Any:
        items: list[Any] = [texts[0]]
        for expression, quote, text in holes:
            if quote != "#":
                items += [quote, join([compute(expression, values)], _quote), quote]
            items.append(text)
        return join(items)

    return Template(names_of(expressions), fill)


def _quote(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return " ".join(shlex.quote("" if item is None else spell(item)) for item in items)


def _quotes_around(masked: str) -> list[str]:
    """For each hole, the quote that is open there, or `#` in a comment."""
    found, stack = [], [""]
    heredoc = r"""(?<!<)<<-?[ \t]*['"\\]?(\w+)['"]?(?s:.*?)(?:\n\t*\1(?=\n|$)|$)"""
    tokens = re.compile(rf"""{heredoc}|\$\(\(|\)\)|\$\(|\$\{{|\$'|(?<![^\s;])#|[\s\S]""")
    at = 0
    while match := tokens.match(masked, at):
        token, inside = match[0], stack[-1]
        if inside in ("'", "#", "$'") or (inside == '"' and token[0] != "$"):
            token = token[0]
        escape = token == "\\" and inside not in ("'", "#")
        if escape or (token == "$" and inside not in ("'", "#") and masked[at + 1 :][:1] == _HOLE):
            token = masked[at : at + 2]
        elif (token == "$'" and inside == '"') or (token == "))" and inside != "$(("):
            token = token[0]
        at += len(token)
        if _HOLE in token:
            if token != _HOLE or {"`", "${", "$((", "$'"} & set(stack):
                raise refuse(
                    "a value cannot be quoted safely in a here-document, in backticks, in ${ } or "
                    "$(( )), or straight after \\ or $",
                    "Put it in a shell variable on the line before: X=${{ ... }}.",
                )
            found.append(inside if inside in ("'", '"', "#") else "")
        elif token == _CLOSERS.get(inside):
            stack.pop()
        elif inside not in ("'", "#", "$'") and token in _CLOSERS:
            opens = token in ("$(", "$((", "${", "`") or inside != '"'
            stack += [token] if opens and (token, inside) != ("#", "${") else []
    return found


_CLOSERS = {
    "'": "'",
    '"': '"',
    "`": "`",
    "#": "\n",
    "(": ")",
    "$(": ")",
    "$((": "))",
    "${": "}",
    "$'": "'",
}
