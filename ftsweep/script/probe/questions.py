"""Putting commands to a caught parser, and finding out which argument it refuses."""

from __future__ import annotations

import enum
import typing
from collections.abc import Sequence
from typing import Any, NamedTuple

HELP = "--help"
Words = typing.Sequence[str]  # 3.8 cannot subscript the one in collections


class Reply(NamedTuple):
    """What a parser made of some words. It took them if both are empty."""

    error: str = ""
    left_over: Words = ()


class Parser:
    """A parser of any library, as far down its subcommands as the script's arguments lead."""

    library = ""
    takes_leftovers = False  # it hands unknown arguments back to the script
    abbreviates = False

    def __init__(self) -> None:
        self.subcommand: list[str] = []
        self.subcommands: list[str] = []  # those to choose from, if none was named

    def options(self) -> list[dict[str, Any]]:
        """Each option, with the fields of `description.Option`."""
        raise NotImplementedError

    def parse(self, words: Words, whole: bool) -> Reply:
        """Unless the words are the `whole` command, a missing option is no error."""
        raise NotImplementedError

    def choose(self, names: Sequence[str], words: list[str], preferred: Words) -> str | None:
        """The subcommand that the words name, which are used up as far as that one."""
        name = next((word for word in words if word in names), None)
        if name:
            del words[: words.index(name) + 1]
        elif preferred:
            only = names if len(names) == 1 else ()
            name = next((each for each in (*preferred, *only) if each in names), None)
        if name:
            self.subcommand.append(name)
        else:
            self.subcommands = list(names)
        return name


def spelt(value: Any) -> str | None:
    """A default or a choice as it would be typed. None for an object that cannot be."""
    if isinstance(value, enum.Enum):
        value = value.value if isinstance(value, str) else value.name
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(spelt(item) or 'null' for item in value)}]"[:200]
    is_plain = isinstance(value, (str, int, float)) or hasattr(value, "__fspath__")
    return str(value)[:200] if is_plain else None


def flag_of(argument: Words) -> str:
    return argument[0].partition("=")[0] if argument[0].startswith("-") else ""


class Questions:
    """Asks about commands, each a list of indices into `arguments`."""

    def __init__(self, parser: Parser, arguments: Sequence[Words]) -> None:
        self._parser, self._arguments = parser, arguments
        self.refused: dict[int, Reply] = {}
        self.whole_errors: dict[int, str] = {}  # by the command's number
        self._shapes: set[tuple[str, ...]] = set()

    def ask(self, number: int, command: Sequence[int]) -> None:
        taken = [index for index in command if index not in self.refused]
        if any(self._parse(taken)):
            taken = self._one_by_one(taken)
        shape = tuple(flag_of(self._arguments[index]) for index in taken if self._arguments[index])
        if shape not in self._shapes:
            self._shapes.add(shape)
            if error := self._parse(taken, whole=True).error:
                self.whole_errors[number] = error

    def _one_by_one(self, command: Sequence[int]) -> list[int]:
        """Each argument is tried after the good ones before it, which can give it its meaning."""
        taken: list[int] = []
        for index in command:
            reply = self._parse([*taken, index])
            if not any(reply):
                taken.append(index)
                continue
            self.refused[index] = reply
            if self._parser.subcommands and not flag_of(self._arguments[index]):
                break  # with no subcommand, all the rest would be refused too
        return taken

    def _parse(self, command: Sequence[int], whole: bool = False) -> Reply:
        words = [word for index in command for word in self._arguments[index]]
        try:
            return self._parser.parse(words, whole)
        except SystemExit:
            return Reply("the script ends as soon as it reads this")
        except Exception as error:  # from a type or an action of the script's own
            return Reply(f"{type(error).__name__}: {error}")
