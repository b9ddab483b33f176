"""How each kind of field writes a value as one line of text, and reads it back."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from ftsweep.errors import InputError, refuse
from ftsweep.language.parse_values import parse_value, parse_values
from ftsweep.language.syntax.scalars import is_number
from ftsweep.language.values import write_value, write_values

Kind = Literal["values", "value", "text", "list", "pairs", "when", "then", "dimension"]

_PAIR = re.compile(r"""\s*("(?:[^"\\]|\\.)*"|[^\s=:,"]+)\s*(?:=(?!=)|:\s)(.*)""", re.DOTALL)
_PIECE = re.compile(
    r"""\$\{\{.*?\}\}|(?<![^\s=:,\[{(])(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')|.""", re.DOTALL
)
_SPAN = re.compile(r"(\S+) to (\S+?),?( log)?")
_ELSE = re.compile(r"else(\s+|$)")


def items(text: str) -> list[str]:
    """The parts between commas that no quote or bracket protects. The text may be unfinished."""
    parts, depth = [""], 0
    for piece in _PIECE.findall(text):
        if piece == "," and not depth:
            parts.append("")
            continue
        if piece in ("[", "{", "("):
            depth += 1
        elif piece in ("]", "}", ")"):
            depth = max(0, depth - 1)
        parts[-1] += piece
    return parts


def _is_literal(text: str) -> bool:
    """Whether a text field holds a list or a quoted text. `[ -f x ]` is a shell's test."""
    return bool(re.fullmatch(r'\[.*\]|"(?:[^"\\]|\\.)*"', text)) and not text.startswith("[ ")


def _write_text(value: Any) -> str:
    line = value.removesuffix("\n") if isinstance(value, str) else ""
    bare = line and line.isprintable() and line == line.strip() and not _is_literal(line)
    return line if bare else write_value(value)


def _read_text(text: str) -> Any:
    return parse_value(text) if _is_literal(text) else text


def _write_list(value: Any) -> str:
    flat = isinstance(value, list) and value and not any(isinstance(v, list) for v in value)
    return write_values(value) if flat else write_value(value)


def _read_list(text: str) -> Any:
    values = parse_values(text)
    return values[0] if len(values) == 1 and isinstance(values[0], list | None) else values


def _write_pairs(value: Any) -> str:
    if not isinstance(value, dict) or not value:
        return write_value(value)
    return ", ".join(f"{_write_key(key)}={write_value(item)}" for key, item in value.items())


def _write_key(key: str) -> str:
    if re.fullmatch(r"[\w./+-]+", key):
        return key
    return write_value(f"{key},").removesuffix(',"') + '"'  # the comma forces quotes


def _read_pairs(text: str) -> Any:
    if text.startswith("{") or text == "null":
        return parse_value(text)
    pairs = {}
    for item in filter(str.strip, items(text)):
        if not (match := _PAIR.fullmatch(item)):
            remedy = "Write name=value, with commas between pairs and a list in [brackets]."
            raise refuse(f"{item.strip()} is not a name with a value", remedy)
        key = parse_value(match[1]) if match[1].startswith('"') else match[1]
        if key in pairs:
            raise refuse(f"{key} is given twice", "Remove one.")
        if re.match(r"[^\s\"'$\[{]+\s+[\w.]+=", match[2].strip()):
            raise refuse(f"{item.strip()} looks like two pairs", "Put a comma between them.")
        pairs[key] = parse_value(match[2])
    return pairs


def _write_when(rule: dict[str, Any]) -> str:
    when = rule.get("when", "")
    text = when.strip() if isinstance(when, str) else _write_pairs(when)
    return f"{'else ' if rule.get('else') in (True, 'yes') else ''}{text}".strip()


def _read_when(text: str) -> dict[str, Any]:
    rule: dict[str, Any] = {"else": True} if _ELSE.match(text) else {}
    if text := _ELSE.sub("", text, 1) if rule else text:
        mapping = re.match(r"""\{|("[^"]*"|[\w./+-]+)\s*(=(?!=)|:\s)""", text)
        rule["when"] = _read_pairs(text) if mapping else text
    return rule


def _write_then(rule: dict[str, Any]) -> str:
    if rule.get("skip") in (True, "yes"):
        return "skip"
    return _write_pairs(rule["set"]) if "set" in rule else ""


def _read_then(text: str) -> dict[str, Any]:
    return {"skip": True} if text.lower() == "skip" else {"set": _read_pairs(text)}


def _write_dimension(value: Any) -> str:
    if isinstance(value, list):
        return write_values(value)
    if isinstance(value, dict):
        if value.keys() == {"values"} and isinstance(value["values"], list):
            return write_values(value["values"])
        if value.keys() - {"log"} == {"min", "max"} and isinstance(value.get("log", True), bool):
            return f"{value['min']} to {value['max']}{' log' if value.get('log') else ''}"
    return _write_pairs(value)


def _read_dimension(text: str) -> Any:
    if span := _SPAN.fullmatch(text):
        ends = {"min": parse_value(span[1]), "max": parse_value(span[2])}
        return ends | {"log": True} if span[3] else ends
    if re.match(r"\{|null$|\w+\s*(=|:\s)", text):
        return _read_pairs(text)
    return {"values": parse_values(text)}


_SPELLINGS: dict[Kind, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    "values": (write_values, parse_values),
    "value": (write_value, parse_value),
    "text": (_write_text, _read_text),
    "list": (_write_list, _read_list),
    "pairs": (_write_pairs, _read_pairs),
    "when": (_write_when, _read_when),
    "then": (_write_then, _read_then),
    "dimension": (_write_dimension, _read_dimension),
}


def write(kind: Kind, value: Any) -> str:
    return _SPELLINGS[kind][0](value)


@functools.lru_cache(maxsize=64)  # a long range is read again at each key in any field
def read(kind: Kind, text: str) -> Any:
    """The value of a text that is not blank. It is cached: do not change it. Raises InputError."""
    return _SPELLINGS[kind][1](text.strip())


class Understood(NamedTuple):
    """What a list of values was read as."""

    remark: str = ""  # such as "3 numbers"
    expansion: str = ""  # a range or a logspace, written out
    several: bool = False


@functools.lru_cache(maxsize=512)
def understood(text: str) -> Understood:
    """Says nothing of a text that cannot be read, whose error the form shows instead."""
    try:
        values = read("values", text) if text.strip() else []
    except InputError:
        return Understood()
    expansion = ""
    if re.search(r"(^|,)\s*(range|linspace|logspace)\(", text):
        if len(values) > 12:
            expansion = f"{write_values(values[:4])}, …, {write_value(values[-1])}"
        else:
            expansion = write_values(values)
    return Understood(_remark(values), expansion, several=len(values) > 1)


def _remark(values: list[Any]) -> str:
    if not values:
        return ""
    if len(values) == 1:
        return "left out" if values[0] is None else _noun(values[0])
    nouns = {_noun(value) for value in values if value is not None}
    if nouns <= {"text"}:
        return f"{len(values):,} values"
    return f"{len(values):,} mixed" if len(nouns) > 1 else f"{len(values):,} {nouns.pop()}s"


def _noun(value: Any) -> str:
    if isinstance(value, str):
        return "formula" if "${{" in value else "text"
    if is_number(value):
        return "number"
    return {bool: "boolean", list: "list", dict: "mapping"}.get(type(value), "null")
