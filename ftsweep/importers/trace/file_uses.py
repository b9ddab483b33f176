"""How a traced script uses files, which tracing neither writes nor looks for after a `cd`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import pairwise

# The first words of the steps that stand for a redirection. The second is the file.
READS, WRITES = "<", ">"

_TESTS = ("[", "[[", "test")
_ABOUT_A_FILE = re.compile(r"-[defhLrswx]|-[no]t")
_NO_PATTERN = re.compile(r"""\\.|'[^']*'|"[^"]*"|\$\(\(.*?\)\)|\$\{.*?\}|\$[*?]""", re.S)
_TAKES_NO_FILES = re.compile(r"(\[\[|\(\(|case|let|for +\(\()|(export +|local +)?\w+\+?=(?!\()")
_RELATIVE_PATTERN = re.compile(r"(?<![^\s(])(?![/~-])[^\s(=]*[*?]")
_IN_PLACE = re.compile(r"-[nEr]*i.*|--in-place.*")
_LOG = re.compile(r"(?i).*(\.(out|err)|(\b|_)logs?(\.txt)?)|/dev/.*")


def looks_in_folder(words: list[str], source: str) -> bool:
    """Whether bash itself looks in its working directory for a command: by a test or a pattern."""
    if words[0] in _TESTS:
        paths = (path for test, path in pairwise(words) if _ABOUT_A_FILE.fullmatch(test))
        return any(not path.startswith(("/", "@UN")) for path in paths)
    plain = _NO_PATTERN.sub("x", source)
    return not _TAKES_NO_FILES.match(plain) and bool(_RELATIVE_PATTERN.search(plain))


def written_by(words: list[str], folder: str) -> Iterator[str]:
    """The paths that a redirection, `tee` or `sed -i` would write, apart from logs."""
    names = []
    if words[0] in (WRITES, "tee"):
        names = words[1:]
    elif words[0] == "sed" and any(map(_IN_PLACE.fullmatch, words[1:])):
        names = words[-1:]
    for name in names:
        if not name.startswith("-") and not _LOG.fullmatch(name):
            yield os.path.normpath(os.path.join(folder, name))


def named_by(words: list[str], folder: str) -> dict[str, str]:
    """What a command's arguments would be as paths, each with its spelling."""
    names = (name for word in words[1:] for name in (word, word.partition("=")[2]) if name)
    return {os.path.normpath(os.path.join(folder, name)): name for name in names}
