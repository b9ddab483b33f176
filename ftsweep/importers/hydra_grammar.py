"""Hydra's override grammar: one value, a choice, a range or an interval."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from msgspec import Struct, structs

from ftsweep.language.syntax.scalars import read_scalar

KEY = r"(?:\+{0,2})[A-Za-z_][\w./@$-]*"
_DIGITS = r"\d(?:_?\d)*"
_WHOLE = r"(?:0|[1-9](?:_?\d)*)"
_NUMBER = re.compile(
    rf"[+-]?(?:(?:{_WHOLE}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][+-]?{_DIGITS})?|inf|nan)", re.I
)
_QUOTED = re.compile(r"""(['"])((?:\\\1|\\\\|(?!\1).)*)\1""", re.S)
_BARE = r"(?:\$\{(?:[^{}]|\{[^{}]*\})*\}|\\[\\()\[\]{}:=, \t]|[^,()\[\]{}='\"%s])*"
_UNQUOTED = re.compile(r"(?:[\w/.@+-]|\$\{[^{}]*\})+", re.A)
_MOST = 100_000


class Choice(Struct, frozen=True):
    items: tuple[Any, ...]


class Range(Struct, frozen=True):
    start: float
    stop: float
    step: float

    def items(self) -> tuple[float, ...]:
        """The values that Hydra's basic sweeper gives. Its rounding can let `stop` slip in."""
        if abs((self.stop - self.start) / self.step) > _MOST:
            raise ValueError(f"the range has over {_MOST:,} values")
        kind = float if any(isinstance(x, float) for x in structs.astuple(self)) else int
        at, stop, step = map(Decimal, structs.astuple(self))
        found = []
        while at < stop if step > 0 else at > stop:
            found.append(kind(at))
            at += step
        return tuple(found)


class Interval(Struct, frozen=True):
    low: float
    high: float
    log: bool = False


class Glob(Struct, frozen=True):
    """The options of a config group whose names match."""

    include: tuple[str, ...]
    exclude: tuple[str, ...] = ()


Sweep = Choice | Range | Interval | Glob


def parse_override(text: str) -> Any:
    """What follows `key=`, as a Sweep or a plain value. Raises ValueError with the reason."""
    parser = _Parser(text)
    items = [parser.element()]
    while parser.skip(","):
        items.append(parser.element())
    if parser.rest.strip():
        raise ValueError(f"cannot be read from {parser.rest!r} on")
    if len(items) > 1 and parser.blanks:
        raise ValueError("an item is empty")
    return items[0] if len(items) == 1 else _choice(*items)


def spell_override(value: Any) -> str:
    """A plain value as Hydra reads it."""
    if isinstance(value, list):
        return f"[{','.join(map(spell_override, value))}]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{k}:{spell_override(v)}" for k, v in value.items()) + "}"
    if isinstance(value, str):
        if _UNQUOTED.fullmatch(value) and isinstance(parse_override(value), str):
            return value
        # Backslashes are doubled only before a quote, the closing one included.
        doubled = re.sub(r"\\+(?='|\Z)", lambda slashes: slashes[0] * 2, value)
        return "'" + doubled.replace("'", "\\'") + "'"
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)


class _Parser:
    def __init__(self, text: str) -> None:
        self.rest, self.blanks = text, 0

    def take(self, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        self.rest = self.rest.lstrip()
        if found := re.match(pattern, self.rest):
            self.rest = self.rest[found.end() :]
        return found

    def skip(self, mark: str) -> bool:
        return bool(self.take(re.escape(mark)))

    def until(self, closer: str, item: Callable[[], Any]) -> list[Any]:
        """Read items, divided by commas, up to a closing bracket."""
        items: list[Any] = []
        blanks = self.blanks
        while not self.skip(closer):
            if items and not self.skip(","):
                raise ValueError(f"a {closer} is missing")
            items.append(item())
            if self.blanks > blanks:
                raise ValueError(f"an item is empty, or a {closer} is missing")
        return items

    def element(self, stops: str = "") -> Any:
        """Read one value or sweep. An unquoted text also ends at any character of `stops`."""
        if quoted := self.take(_QUOTED):
            return re.sub(rf"(\\+)(?={quoted[1]}|\Z)", lambda m: m[1][: len(m[1]) // 2], quoted[2])
        if self.skip("["):
            return self.until("]", lambda: _plain(self.element()))
        if self.skip("{"):
            return dict(self.until("}", self.entry))
        if call := self.take(r"([A-Za-z_]\w*)\s*\("):
            return self.call(call[1])
        found = self.take(_BARE % stops)
        text = found[0].rstrip() if found else ""
        if not text:
            self.blanks += 1
        if text.lower() in ("null", "true", "false"):
            return json.loads(text.lower())
        if _NUMBER.fullmatch(text):
            spelt = read_scalar(text)
            return float(text) if isinstance(spelt, str) else spelt
        return re.sub(r"\\([\\()\[\]{}:=, \t])", r"\1", text)

    def entry(self) -> tuple[str, Any]:
        key = str(self.element(stops=":"))
        if not self.skip(":"):
            raise ValueError(f"the key {key} has no value")
        return key, _plain(self.element())

    def call(self, name: str) -> Any:
        if name not in _FUNCTIONS:
            raise ValueError(f"{name}() is not one of {', '.join(_FUNCTIONS)}")
        pairs = self.until(")", lambda: (self.take(r"(\w+)\s*="), self.element()))
        try:
            return _FUNCTIONS[name](
                *(value for key, value in pairs if not key),
                **{key[1]: value for key, value in pairs if key},
            )
        except (TypeError, OverflowError):
            raise ValueError(f"{name}() does not take these arguments") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Sweep):
        raise ValueError("a sweep cannot be inside another, or inside a list")
    return value


def _choice(*items: Any) -> Choice:
    return Choice(tuple(map(_plain, items)))


def _range(start: float, stop: float | None = None, step: float = 1) -> Range:
    if not step:
        raise ValueError("a range's step cannot be 0")
    # Adding 0 raises TypeError for anything but a number.
    return Range(0, start + 0, step + 0) if stop is None else Range(start + 0, stop + 0, step + 0)


def _glob(include: Any, exclude: Any = ()) -> Glob:
    def patterns(given: Any) -> tuple[str, ...]:
        return tuple(map(str, given if isinstance(given, list | tuple) else [given]))

    return Glob(patterns(include), patterns(exclude))


def _tag(*items: Any, sweep: Any = None) -> Any:
    tags, sweep = (items, sweep) if sweep else (items[:-1], items[-1] if items else None)
    if isinstance(sweep, Interval):
        return structs.replace(sweep, log="log" in tags)
    if "log" in tags or not isinstance(sweep, Sweep):
        raise ValueError("tag() takes a sweep, and `log` is honoured only on an interval")
    return sweep


def _each(arguments: tuple[Any, ...], change: Callable[[list[Any]], list[Any]]) -> Any:
    """Apply `change` to the items of a list, of a sweep, or of the arguments themselves."""
    only = arguments[0] if len(arguments) == 1 else _choice(*arguments)
    if isinstance(only, Glob):
        raise ValueError("glob() cannot be sorted or cast")
    if isinstance(only, Interval):
        return Interval(*change([only.low, only.high]), only.log)  # type: ignore[call-arg]
    if isinstance(only, Choice | Range):
        return Choice(tuple(change(list(only.items if isinstance(only, Choice) else only.items()))))
    return change(only) if isinstance(only, list) else change([only])[0]


def _sort(*items: Any, reverse: bool = False, **named: Any) -> Any:
    return _each((*items, *named.values()), lambda found: sorted(found, reverse=reverse))


def _cast(kind: Callable[[Any], Any]) -> Callable[..., Any]:
    """Hydra's `int()`, `float()`, `str()` or `bool()`, from its conversion of one value."""

    def cast(*items: Any, **named: Any) -> Any:
        only = (*items, *named.values())
        if len(only) == 1 and isinstance(only[0], Range) and kind in (int, float):
            return Range(*map(kind, structs.astuple(only[0])))
        return _each(only, lambda found: [kind(item) for item in found])

    return cast


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "choice": _choice,
    "range": _range,
    "interval": lambda start, end: Interval(float(start), float(end)),
    "glob": _glob,
    "tag": _tag,
    "sort": _sort,
    "shuffle": lambda *items, **named: _each((*items, *named.values()), list),
    "int": _cast(int),
    "float": _cast(float),
    "str": _cast(lambda x: x if isinstance(x, str) else json.dumps(x)),
    "bool": _cast(lambda x: x.lower() == "true" if isinstance(x, str) else bool(x)),
}
