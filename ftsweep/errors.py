"""The failures that a user is told about, each with its place and its remedy."""

from __future__ import annotations

from collections.abc import Iterable
from types import TracebackType

from msgspec import Struct, structs


class Problem(Struct, frozen=True, omit_defaults=True):
    """One error or warning. `field` is a dotted preset key, such as `resources.time`."""

    message: str
    remedy: str = ""
    field: str = ""
    file: str = ""
    line: int = 0
    code: str = ""

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        text = ": ".join(part for part in (place, self.field, self.message) if part)
        if not self.remedy:
            return text
        return f"{text}{'' if text.endswith(('.', '?', '!')) else '.'} {self.remedy}"


class FtsweepError(Exception):
    """Base of every failure that is shown without a traceback."""

    exit_status = 1

    def __init__(self, *problems: Problem | str) -> None:
        self.problems = tuple(p if isinstance(p, Problem) else Problem(p) for p in problems)
        super().__init__("\n".join(map(str, self.problems)))


class InputError(FtsweepError):
    """A preset, file or argument is wrong. Nothing was submitted or changed."""

    exit_status = 2


class BackendError(FtsweepError):
    """A backend refused a request or could not be asked."""


class StoreError(FtsweepError):
    """A record could not be read or written."""


class Place(Struct, frozen=True):
    """Where something is written: a dotted preset key, a file and a line.

    In `with place:`, an InputError that has no place of its own gets this one.
    """

    field: str = ""
    file: str = ""
    line: int = 0

    def problem(self, message: str, remedy: str = "", code: str = "") -> Problem:
        return Problem(message, remedy, field=self.field, file=self.file, line=self.line, code=code)

    def error(self, message: str, remedy: str = "") -> InputError:
        return InputError(self.problem(message, remedy))

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: object, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if isinstance(error, InputError) and not all(p.file for p in error.problems):
            raise InputError(*map(self._lend, error.problems)) from None

    def _lend(self, problem: Problem) -> Problem:
        if problem.file or (problem.field and self.field):
            return problem
        return structs.replace(
            problem,
            field=problem.field or self.field,
            file=self.file,
            line=problem.line or self.line,
        )


def refuse(message: str, remedy: str = "") -> InputError:
    """An error whose place the caller supplies."""
    return InputError(Problem(message, remedy))


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that this one is most like, in any letter case, if any is like it."""
    import difflib

    by_lower = {name.lower(): name for name in known}
    found = difflib.get_close_matches(word.lower()[:200], list(by_lower), 1, cutoff)
    return by_lower[found[0]] if found else None


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
    """A remedy that names the closest known word, or else `otherwise`."""
    close = closest(word, known)
    return f"Did you mean {close}?" if close else otherwise


def suggest(word: str, known: Iterable[str]) -> str:
    """The remedy for a word that is not among `known`."""
    names = list(known)
    if match := closest(word, names):
        return f"Did you mean {match}?"
    if not names:
        return "None is defined."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else '.'}"
