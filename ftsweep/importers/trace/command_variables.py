"""Words that differ between commands and that no parameter gives, as keys of `vars`."""

from __future__ import annotations

import keyword
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ftsweep import debug
from ftsweep.errors import InputError
from ftsweep.importers.builder import as_command, number
from ftsweep.importers.shell.tokens import statements
from ftsweep.importers.trace.bash import Step

Values = frozenset[str]

# A word's parts lie between these. A dot counts only before a file's suffix, to keep `0.5` whole.
_BETWEEN_PARTS = re.compile(r"([/_=,:\[\]]|\.(?=[A-Za-z]\w*$))")
_PROGRAM = re.compile(r".*\.(py|sh)|(.*/)?python[\d.]*")


def shell_names(steps: Sequence[Step]) -> dict[Values, str]:
    """The names of the script's variables, by the values that each took in these commands."""
    taken: dict[str, set[str]] = {}
    patterns = {source: _patterns(source) for source in {step.source for step in steps}}
    for step in steps:
        # From the end, because variables set in front of a command are not among its words.
        for (pattern, names), word in zip(
            patterns[step.source][::-1], step.words[::-1], strict=False
        ):
            if names and (found := pattern.fullmatch(word)):
                for name, value in zip(names, found.groups(), strict=True):
                    taken.setdefault(name, set()).add(value)
    return {frozenset(values): name.lower() for name, values in reversed(taken.items())}


def _patterns(source: str) -> list[tuple[re.Pattern[str], list[str]]]:
    """For each word as written, what its expansion looks like, and the variables in it."""
    found = []
    with debug.ignoring(InputError, StopIteration):
        for word in next(statements(source, "")).words:
            texts = ("(.*?)" if piece.kind != "text" else re.escape(piece.text) for piece in word)
            names = [re.sub(r"^\W*(\w*).*", r"\1", p.text) for p in word if p.kind != "text"]
            found.append((re.compile("".join(texts)), names if len(names) < 5 else []))
    return found


def put_variables(rows: list[dict[str, Any]], names: Mapping[Values, str]) -> None:
    """Give all rows one `run.command`, if theirs are alike but for some arguments' values."""
    typed = [row.get("run.command", "") for row in rows]
    commands = [each.split() if isinstance(each, str) else each for each in typed]
    columns = list(zip(*commands, strict=False))
    varying = [at for at, column in enumerate(columns) if len(set(column)) > 1]
    if not varying or len(set(map(len, commands))) > 1 or "${{" in str(commands):
        return
    if 0 in varying or any(_is_no_value(word) for at in varying for word in columns[at]):
        return
    words, variables = list(commands[0]), _Variables(rows, names)
    for at in varying:
        flag = words[at - 1] if words[at - 1].startswith("-") else ""
        given = (row.get(f"params.{flag.lstrip('-')}") for row in rows)
        if not flag or tuple(map(str, given)) != columns[at]:  # or else the parameter replaces it
            words[at] = variables.template(columns[at], flag or f"arg{at}")
    for row in rows:
        row["run.command"] = as_command(words)


def _is_no_value(word: str) -> bool:
    return bool(_PROGRAM.fullmatch(word) or re.fullmatch(r"--?[A-Za-z][^=]*", word))


class _Variables:
    """Adds a key of `vars` to the rows for each distinct column of values."""

    def __init__(self, rows: list[dict[str, Any]], names: Mapping[Values, str]) -> None:
        self._rows, self._names = rows, names
        self._keys: dict[Sequence[str], str] = {}

    def template(self, column: Sequence[str], fallback: str) -> str:
        """A text that gives this column of words, with an expression for each part that varies."""
        split = [_BETWEEN_PARTS.split(word) for word in column]
        parts = list(zip(*split, strict=False))
        is_alike = len(set(map(len, split))) == 1 and all(len(set(p)) == 1 for p in parts[1::2])
        if not is_alike or frozenset(column) in self._names:
            parts = [tuple(column)]
        if "=" in column[0]:
            fallback = column[0].partition("=")[0]
        return "".join(
            part[0] if len(set(part)) == 1 else f"${{{{ {self._key(part, fallback)} }}}}"
            for part in parts
        )

    def _key(self, column: Sequence[str], fallback: str) -> str:
        if column not in self._keys:
            name = self._names.get(frozenset(column)) or fallback
            name = re.sub(r"\W+", "_", name, flags=re.A).strip("_")
            name = name if name[:1].isalpha() else f"arg{name}"
            while keyword.iskeyword(name) or any(f"vars.{name}" in row for row in self._rows):
                name += "_"
            self._keys[column] = f"vars.{name}"
            for row, text in zip(self._rows, column, strict=True):
                row[f"vars.{name}"] = number(text)
        return self._keys[column]
