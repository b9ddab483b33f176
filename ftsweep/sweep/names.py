"""Names for sweeps and trials that suit folders and backends."""

from __future__ import annotations

import hashlib
import re
import unicodedata

MAX_NAME = 120
_LEGAL = re.compile(rf"[A-Za-z0-9_][A-Za-z0-9._-]{{0,{MAX_NAME - 1}}}")


def legal(name: str) -> str:
    """The name in ASCII letters, digits, `.`, `_` and `-`. It starts with neither `.` nor `-`."""
    if _LEGAL.fullmatch(name):
        return name
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c)
    )
    text = re.sub(r"[^A-Za-z0-9._-]+", "-", letters).lstrip(".-").rstrip("-")
    if text and len(text) <= MAX_NAME and not any(c.isalnum() and not c.isascii() for c in letters):
        return text
    # Too much was lost for the rest to tell two names apart.
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{text[: MAX_NAME - 9]}-{digest}".lstrip("-")
