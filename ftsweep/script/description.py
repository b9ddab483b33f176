"""A description: a script's options, as its own parser gave them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

# "other" has a type that only the parser can judge, and "config" names a file of more options.
OptionKind = Literal["switch", "boolean", "integer", "number", "text", "config", "other"]


class Option(Struct, frozen=True, kw_only=True):
    """One option. A positional argument has no flags."""

    flags: tuple[str, ...]
    dest: str
    kind: OptionKind
    least: int = 0  # the fewest values that it takes
    many: bool = False  # it takes more than one
    required: bool = False
    default: str | None = None
    choices: tuple[str, ...] = ()
    help: str = ""
    hidden: bool = False  # the parser knows it, but it is nothing to sweep

    @property
    def flag(self) -> str:
        """Its first long flag, or else its short one."""
        long = (flag for flag in self.flags if flag.startswith("--"))
        return next(long, self.flags[0] if self.flags else "")

    @property
    def name(self) -> str:
        return self.flag.lstrip("-") or self.dest


class Description(Struct, frozen=True, kw_only=True):
    """The options under one subcommand, or of a script that has none."""

    library: str
    options: tuple[Option, ...]
    subcommand: tuple[str, ...] = ()
    subcommands: tuple[str, ...] = ()  # those to choose from, if none was named
    takes_leftovers: bool = False  # the parser hands unknown arguments back to the script
    abbreviates: bool = False
    passes_on: tuple[str, ...] = ()  # flags that are for the script itself, or for its launcher
    decided_by: tuple[str, ...] = ()  # flags of a first stage, which can change the other options

    def offered(self) -> list[Option]:
        """The options that a parameter can give, the required ones first."""
        shown = (option for option in self.options if option.flags and not option.hidden)
        return sorted(shown, key=lambda option: not option.required)

    def flags(self) -> list[str]:
        return [flag for option in self.offered() for flag in option.flags]

    def find(self, flag: str) -> Option | None:
        """The option that a flag names, in full or by a start that only it has."""
        found = list(self.matches(flag))
        return found[0] if len(found) == 1 else None

    def matches(self, flag: str) -> Iterator[Option]:
        exact = [option for option in self.options if flag in option.flags]
        if exact or not (self.abbreviates and flag.startswith("--")):
            return iter(exact[-1:])
        return (o for o in self.options if any(known.startswith(flag) for known in o.flags))
