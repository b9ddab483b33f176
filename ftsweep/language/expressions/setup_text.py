"""`run.setup`: shell text into which values enter quoted."""

from __future__ import annotations

import re
import shlex
from typing import Any

from ftsweep.errors import refuse
from ftsweep.language.expressions.command_text import HOLE, mask
from ftsweep.language.expressions.templates import Template, Values, compute, join, names_of
from ftsweep.language.values import spell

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


def compile_setup(value: Any) -> Template:
    """Shell text in which each value is one quoted word, whatever quotes stand around it."""
    lines = value if isinstance(value, list) else [value]
    if not all(isinstance(line, str | bool) for line in lines):
        raise refuse(
            f"{spell(value)} is not shell text",
            'Write a text or a list of lines, in quotes if one has ": " in it.',
        )
    masked, expressions = mask("\n".join(map(spell, lines)).strip("\n"))
    texts = masked.split(HOLE)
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
        if escape or (token == "$" and inside not in ("'", "#") and masked[at + 1 :][:1] == HOLE):
            token = masked[at : at + 2]
        elif (token == "$'" and inside == '"') or (token == "))" and inside != "$(("):
            token = token[0]
        at += len(token)
        if HOLE in token:
            if token != HOLE or {"`", "${", "$((", "$'"} & set(stack):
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
