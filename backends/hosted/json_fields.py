"""Reading a service's JSON, in which any field may be missing or of another type."""

from __future__ import annotations

import re
from datetime import datetime
from typing import Any

_TIME = re.compile(r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)", re.I)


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
    """An RFC 3339 time, exactly. Go writes an unset time as year 1, and protobuf as 1970."""
    match = _TIME.fullmatch(value) if isinstance(value, str) else None
    if not match:
        return None
    try:
        second = int(datetime.fromisoformat((match[1] + match[3]).upper()).timestamp())
    except (ValueError, OverflowError):
        return None
    return second * 10**9 + int((match[2] or "").ljust(9, "0")[:9]) if second > 0 else None


def seconds(value: Any) -> float | None:
    """An RFC 3339 time as Unix seconds."""
    exact = nanoseconds(value)
    return None if exact is None else exact / 1e9


def brief(text: str, limit: int = 400) -> str:
    """A service's words as one printable line."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: limit * 20]).split())
    return line if len(line) <= limit else line[:limit] + "..."
