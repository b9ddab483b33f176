"""The prefix that a launcher or a service puts before each line of a job's output."""

from __future__ import annotations

import re

# Beaker's time, srun's --label, torchrun's --tee, and the rank that torch gives a traceback.
_PREFIX = re.compile(
    r"(?:\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d) ?)?"
    r"(?P<rank>(?: *\d{1,4}: (?!\d+/))?(?:\[[A-Za-z_]+\d+\]:)?)(?:\[rank\d+\]:)?"
)


def split_rank(text: str) -> tuple[str, str]:
    """Which process wrote a cleaned line, if its prefix says, and the rest of the line."""
    prefix = _PREFIX.match(text)
    assert prefix is not None  # every part is optional
    return prefix["rank"].strip(), text[prefix.end() :]
