"""The commands that `xargs` or GNU `parallel` would start, as shell text."""

from __future__ import annotations

import getopt
import itertools
import re
import shlex
from collections.abc import Iterable, Sequence

from ftsweep.importers.trace.script_text import MARKER

_SLOT = re.compile(r"\{(\d*)\}")
_OTHER_SLOT = re.compile(r"(?<!\$)\{\d*([.#%/]+|=.*)\}")  # such as {.} and {%}
_HARMLESS = ["bar", "eta", "progress", "ungroup", "line-buffer", "will-cite", "keep-order", "tag"]


def fanned_out(name: str, words: Sequence[str], given: str, most: int) -> str:
    """A line for each command. `given` is the standard input. Raises ValueError with the reason."""
    if MARKER.search(given):
        raise ValueError("its input comes from a program that was not run")
    try:
        commands = _xargs(words, given) if name == "xargs" else _parallel(words, given)
    except getopt.GetoptError as error:
        raise ValueError(f"its option {error.opt} is not known here") from None
    lines = list(itertools.islice(commands, most + 1))
    if len(lines) > most:
        raise ValueError(f"it starts more than {most:,} commands")
    return "\n".join(lines)


def _xargs(words: Sequence[str], given: str) -> Iterable[str]:
    longs = ["max-procs=", "max-args=", "verbose", "no-run-if-empty"]
    found, command = getopt.getopt(list(words), "0rtd:I:L:n:P:", longs)
    options = dict(found)
    separator = options.get("-d", "\0" if "-0" in options else "").replace("\\n", "\n")
    if separator:
        rows = [[item] for item in given.removesuffix(separator).split(separator) if given]
    else:
        rows = [shlex.split(line) for line in given.splitlines() if line.strip()]
    if "-I" in options:
        texts = (" ".join(row) for row in rows)
        return (shlex.join(w.replace(options["-I"], text) for w in command) for text in texts)
    size = int(options.get("-L") or 0)
    if not size:
        rows = [[item] for row in rows for item in row]
        size = int(options.get("-n") or options.get("--max-args") or len(rows) or 1)
    groups = (rows[at : at + size] for at in range(0, len(rows), size))
    return (shlex.join([*(command or ["echo"]), *itertools.chain(*group)]) for group in groups)


def _parallel(words: Sequence[str], given: str) -> Iterable[str]:
    longs = ["jobs=", "delay=", "joblog=", "halt=", *_HARMLESS]
    rest = getopt.getopt(list(words), "j:P:kuv", longs)[1]
    lists: list[list[str]] = [[]]
    for word in rest:
        if word == ":::":
            lists.append([])
        elif word.startswith(":::"):
            raise ValueError(f"{word} is not known here")
        else:
            lists[-1].append(word)
    command = " ".join(lists.pop(0))  # which parallel gives to a shell
    lists = lists or [given.splitlines()]
    if other := _OTHER_SLOT.search(command):
        raise ValueError(f"{other[0]} is not known here")
    if any(int(number or 0) > len(lists) for number in _SLOT.findall(command)):
        raise ValueError("it names a list that it is not given")

    def line(values: Sequence[str]) -> str:
        if not command:
            return " ".join(values)
        text = command if _SLOT.search(command) else f"{command} {{}}"
        return _SLOT.sub(lambda at: shlex.join([values[int(at[1]) - 1]] if at[1] else values), text)

    return map(line, itertools.product(*lists))
