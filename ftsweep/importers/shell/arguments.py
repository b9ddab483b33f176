"""A script's arguments as rows that can be swept, and that give the same arguments back."""

from __future__ import annotations

import keyword
import re
from collections import Counter
from contextlib import suppress
from itertools import takewhile
from typing import Any

from msgspec import Struct

from ftsweep.conventions.parameters import DATASET_FLAGS, MODEL_FLAGS
from ftsweep.expansion.flags import Flag
from ftsweep.importers.builder import PresetBuilder, literal, number
from ftsweep.importers.hydra.grammar import KEY, Sweep, parse_override
from ftsweep.language import keys
from ftsweep.language.scalars import is_number

_LONG = re.compile(r"--([A-Za-z_][\w.-]*)(?:=(.*))?", re.S)
PAIR = re.compile(rf"({KEY})=(.*)", re.S)
_RECOGNISED = {"model": MODEL_FLAGS, "dataset": DATASET_FLAGS}


class Parameter(Struct, frozen=True):
    """A parameter or a variable, with its one value or the values of its axis."""

    name: str
    values: list[Any]
    section: str = "params"

    @property
    def key(self) -> str:
        """As an axis spells it."""
        return keys.short(f"{self.section}.{self.name}")

    def fix(self, draft: PresetBuilder) -> None:
        draft.put(self.section, self.name, self.values[0])


def variable_row(draft: PresetBuilder, name: str, values: list[Any]) -> Parameter:
    """A row that is passed on only where an expression names it."""
    name = re.sub(r"\W+", "_", name, flags=re.A).strip("_")
    while name in draft.variables or not name.isidentifier() or keyword.iskeyword(name):
        name = f"{name}_" if name[:1].isalpha() else f"v{name}"
    draft.variables.add(name)
    return Parameter(name, values, "vars")


def bare_row(draft: PresetBuilder, name: str, texts: list[str], hydra: bool = False) -> Parameter:
    """A row that gives `name=text` for each text. For Hydra, quotes may differ."""
    values = [_bare_value(name, text, hydra) for text in texts]
    if None not in values:
        return Parameter(name, literal(values))
    row = variable_row(draft, name, [literal(number(text)) for text in texts])
    draft.command.append(f"{name}=${{{{ {row.key} }}}}")
    return row


def _bare_value(name: str, text: str, hydra: bool) -> Any:
    with suppress(ValueError, RecursionError):
        value = parse_override(text)
        if isinstance(value, Sweep | dict):
            return None
        if hydra and not re.search(r"\{|null", text, re.I):
            return value
        if Flag(name, "bare", False).words(value) == (f"{name}={text}",):
            return value
    return None


def is_option(word: str) -> bool:
    """As argparse sees it: not a negative number, and not a text with spaces."""
    return bool(re.match(r"-[^\s=]+(=|\Z)", word)) and not is_number(number(word))


def read_arguments(draft: PresetBuilder, words: list[str]) -> None:
    """Long flags or `k=v` pairs become rows, whichever are more. The rest stays in the command."""
    if "--" in words:  # nothing can be added in front of it
        cut = len(words) - words[::-1].index("--")
        draft.command += literal(words[:cut])
        words = words[cut:]
    pairs = [
        at
        for at, word in enumerate(words)
        if PAIR.fullmatch(word) and not (at and re.fullmatch(r"-[\w.-]+", words[at - 1]))
    ]
    if pairs and len(pairs) >= sum(word.startswith("--") for word in words):
        _pairs(draft, words, pairs)
    else:
        _flags(draft, words)


def _pairs(draft: PresetBuilder, words: list[str], pairs: list[int]) -> None:
    draft.put("run", "flags", "bare")
    counts = Counter(word.partition("=")[0].lstrip("+") for word in words if "=" in word)
    rows = [at for at in pairs if counts[words[at].partition("=")[0].lstrip("+")] == 1]
    draft.command += literal([word for at, word in enumerate(words) if at not in rows])
    _note_repeats(draft, counts)
    found = [words[at].partition("=") for at in rows]
    fix_rows(draft, [bare_row(draft, name, [text]) for name, _, text in found])


def _flags(draft: PresetBuilder, words: list[str]) -> None:
    groups: list[list[str]] = [[]]
    for word in words:
        if is_option(word):
            groups += [[word], []] if "=" in word else [[word]]
        else:
            groups[-1].append(word)
    flags = [(_LONG.fullmatch(group[0]), group) for group in groups if group]
    counts = Counter(flag[1] for flag, _ in flags if flag)
    _note_repeats(draft, counts)
    rows, switches, styles = [], [], set()
    for flag, group in flags:
        if not flag or counts[flag[1]] > 1:
            draft.command += literal(group)
            continue
        texts = group[1:] if flag[2] is None else [flag[2]]
        own = _own_values(flag[1], texts)
        if len(own) < len(texts):  # the row replaces only its own values, in their place
            draft.command += literal(group)
            draft.note(f"{' '.join(texts[len(own) :])} stays in run.command, after {group[0]}.")
            texts = own
        values = [{"True": True, "False": False}.get(x, literal(number(x))) for x in texts]
        if len(values) > 1:
            values = [[literal(number(text)) for text in texts]]
        elif not values:
            switches.append(flag[1])
        elif not is_option(texts[0]):
            styles.add("space" if flag[2] is None else "equals")
        rows.append(Parameter(flag[1], values or [True]))
    if styles == {"equals"}:
        draft.put("run", "flags", "equals")
    elif len(styles) > 1:
        draft.note("The command has both --k v and --k=v. The preset passes --k v.")
    if switches:
        draft.put("run", "switches", switches)
    fix_rows(draft, rows, never=switches)


def _own_values(name: str, words: list[str]) -> list[str]:
    """Words after a flag's numbers are positional, unless the numbers weigh data sets."""
    numbers = list(takewhile(lambda word: is_number(number(word)), words))
    mixed = any(is_number(number(word)) for word in words[len(numbers) :])
    return numbers if numbers and not mixed and "data" not in name else words


def _note_repeats(draft: PresetBuilder, counts: Counter[str]) -> None:
    for name in (name for name, count in counts.items() if count > 1):
        draft.note(f"{name} is given more than once, so it stays in run.command.")


def fix_rows(draft: PresetBuilder, rows: list[Parameter], never: list[str] | None = None) -> None:
    """Put rows in as fixed values, calling the model's `model` and the dataset's `dataset`."""
    named = {row.name.replace("-", "_"): row for row in rows if row.section == "params"}
    ours = {}
    for name, usual in _RECOGNISED.items():
        row = next((named[theirs] for theirs in usual if theirs in named), None)
        if row and row.name != name and row.name not in (never or ()):
            ours[row.name] = name
            draft.put("run", "rename", name, row.name)
    for row in rows:
        name = ours.get(row.name, row.name) if row.section == "params" else row.name
        Parameter(name, row.values, row.section).fix(draft)
