"""Reduce one line of output to its words: no escapes, and no launcher's prefix."""

from __future__ import annotations

import re

_ESCAPE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)
# Beaker's time, srun's --label, torchrun's --tee, and the rank that torch gives a traceback.
_PREFIX = re.compile(
    r"(?:\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d) ?)?"
    r"(?P<rank>(?: *\d{1,4}: (?!\d+/))?(?:\[[A-Za-z_]+\d+\]:)?)(?:\[rank\d+\]:)?"
)


def clean(line: bytes) -> str:
    """The line as text that is safe to show."""
    text = line.decode(errors="replace")
    return text if text.isprintable() else _ESCAPE.sub("", text).replace("\t", "    ")


def split_rank(text: str) -> tuple[str, str]:
    """Which process wrote a cleaned line, if its prefix says, and the rest of the line."""
    prefix = _PREFIX.match(text)
    assert prefix is not None  # every part is optional
    return prefix["rank"].strip(), text[prefix.end() :]
