"""Reading a line of K=V changes, as it is typed into a dialog."""

from __future__ import annotations

import re
from itertools import pairwise

from ftsweep.errors import InputError

_KEY = r"[^\s=\"']+=(?!=)"
# A space before `key=` starts the next change, unless it is inside quotes, brackets or ${{ }}.
_TOKEN = re.compile(
    rf"""(?<==)"(?:\\.|[^"\\])*"|(?<==)'[^']*'|\{{\{{.*?\}}\}}|\[[^\]]*\]|(\s+)(?={_KEY})"""
)


def split_changes(text: str) -> list[str]:
    """The `K=V` pairs in a line. Raises InputError if it does not start with one."""
    text = text.strip()
    if not re.match(_KEY, text):
        raise InputError("Write each change as KEY=VALUE, such as learning_rate=1e-5.")
    cuts = [0, *(match.end() for match in _TOKEN.finditer(text) if match[1]), len(text)]
    return [text[start:end].strip() for start, end in pairwise(cuts)]
