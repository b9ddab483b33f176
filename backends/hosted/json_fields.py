"""Reading a service's JSON, in which any field may be missing or of another type."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

from ftsweep.logs.terminal_text import UNSAFE


def table(value: Any, *path: str) -> dict[str, Any]:
    """The mapping at `path` under `value`, or an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def tables(value: Any) -> list[dict[str, Any]]:
    """The mappings in a list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def whole(value: Any) -> int | None:
    """An integer, which protobuf JSON may write as text."""
    return int(str(value)) if re.fullmatch(r"-?[0-9]{1,18}", str(value)) else None


def nanoseconds(value: Any) -> int | None:
    """An RFC 3339 time as Unix nanoseconds, or None for anything else and for an unset time."""
    if not isinstance(value, str):
        return None
    try:
        moment = datetime.fromisoformat(value.upper())
    except ValueError:
        return None
    if moment.tzinfo is None:  # a bare date, or a number that looks like one
        return None
    second = int(moment.replace(microsecond=0).timestamp())
    if second <= 0:  # Go writes an unset time as year 1, and protobuf as 1970
        return None
    # datetime stops at microseconds, but stored log cursors hold all nine digits.
    fraction = re.search(r"\.(\d{1,9})", value)
    return second * 10**9 + (int(fraction[1].ljust(9, "0")) if fraction else 0)


def seconds(value: Any) -> float | None:
    """An RFC 3339 time as Unix seconds."""
    exact = nanoseconds(value)
    return None if exact is None else exact / 1e9


def brief(text: str, limit: int = 400) -> str:
    """A service's words as one printable line."""
    line = " ".join(UNSAFE.sub(" ", text[: limit * 20]).split())
    return line if len(line) <= limit else line[:limit] + "..."
