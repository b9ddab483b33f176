"""How a stored field or value declares that an older ftsweep must not read it.

    wrapper: Format2[tuple[str, ...]] = ()                 # when it differs from its default
    method: Literal["tpe"] | Format2[Literal["sobol"]]     # when it has that value

An older ftsweep skips a field that it does not know. So leave a new field unmarked only if skipping
it can never run, retry or rank a trial wrongly. store/formats.py reads the marks.
"""

from __future__ import annotations

from typing import Annotated, NamedTuple, TypeVar

T = TypeVar("T")


class NeedsFormat(NamedTuple):
    number: int


Format2 = Annotated[T, NeedsFormat(2)]
