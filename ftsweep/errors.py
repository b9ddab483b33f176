"""The failures that a user is told about, each with its place and its remedy."""

from __future__ import annotations

from msgspec import Struct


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
