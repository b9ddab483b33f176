"""Where in a preset something was written, and the errors that point there."""

from __future__ import annotations

from collections.abc import Iterable
from types import TracebackType

from msgspec import Struct, structs

from ftsweep.errors import InputError, Problem


class Place(Struct, frozen=True):
    """As a context manager, it lends itself to the errors inside that have no place yet."""

    field: str = ""
    file: str = ""
    line: int = 0

    def problem(self, message: str, remedy: str = "", code: str = "") -> Problem:
        return Problem(message, remedy, self.field, self.file, self.line, code)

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
    import difflib

    by_lower = {name.lower(): name for name in known}
    found = difflib.get_close_matches(word.lower()[:200], list(by_lower), 1, cutoff)
    return by_lower[found[0]] if found else None


def did_you_mean(word: str, known: Iterable[str], otherwise: str) -> str:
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
