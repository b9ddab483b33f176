"""A script's arguments as parameters that can be swept, and that give the same arguments back."""

from __future__ import annotations

import keyword
import re
from collections import Counter
from contextlib import suppress
from itertools import takewhile
from typing import Any

from msgspec import Struct

from ftsweep.conventions.parameters import DATASET_FLAGS, MODEL_FLAGS
from ftsweep.expansion.building.flags import Flag
from ftsweep.importers.builder import PresetBuilder, literal, number
from ftsweep.importers.hydra_grammar import KEY, Sweep, parse_override
from ftsweep.language import keys
from ftsweep.language.syntax.scalars import is_number

_LONG = re.compile(r"--([A-Za-z_][\w.-]*)(?:=(.*))?", re.S)
PAIR = re.compile(rf"({KEY})=(.*)", re.S)
_PATH_WITH_EQUALS = re.compile(r"[^=]*/[^=]*=\d.*\.[A-Za-z]+")  # such as configs/r=8.json
_CONFIG_KEY = re.compile(r"[A-Z][A-Z\d_]*(\.[A-Z][A-Z\d_]*)+")  # yacs takes `SOLVER.LR 0.1`
_RENAMED = {"model": MODEL_FLAGS, "dataset": DATASET_FLAGS}


class Parameter(Struct, frozen=True):
    """A parameter or a variable, with its one value or the values of its axis."""

    name: str
    values: list[Any]
    section: str = "params"

    @property
    def key(self) -> str:
        """As an axis spells it."""
        return keys.short(f"{self.section}.{self.name}")

    def put_fixed(self, builder: PresetBuilder) -> None:
        builder.put(self.section, self.name, self.values[0])


def variable_parameter(builder: PresetBuilder, name: str, values: list[Any]) -> Parameter:
    """A new key of `vars`, which reaches the script only where an expression names it."""
    name = re.sub(r"\W+", "_", name, flags=re.A).strip("_")
    while name in builder.variables or not name.isidentifier() or keyword.iskeyword(name):
        name = f"{name}_" if name[:1].isalpha() else f"v{name}"
    builder.variables.add(name)
    return Parameter(name, values, "vars")


def bare_parameter(
    builder: PresetBuilder, name: str, texts: list[str], hydra: bool = False
) -> Parameter:
    """A parameter that gives the argument `name=text` for each text.

    With `hydra`, any spelling that Hydra reads the same will do, so quotes may differ.
    """
    values = [_bare_value(name, text, hydra) for text in texts]
    if None not in values:
        return Parameter(name, literal(values))
    parameter = variable_parameter(builder, name, [literal(number(text)) for text in texts])
    builder.command.append(f"{name}=${{{{ {parameter.key} }}}}")
    return parameter


def _bare_value(name: str, text: str, hydra: bool) -> Any:
    """The value that a preset would pass as `name=text`, or None if there is none."""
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
    """Whether argparse takes a word for an option: not a negative number, nor a text with
    spaces.
    """
    return bool(re.match(r"-[^\s=]+(=|\Z)", word)) and not is_number(number(word))


def read_arguments(builder: PresetBuilder, words: list[str]) -> None:
    """Make parameters of the long flags or of the `k=v` pairs, whichever are more.

    The other words stay in the command.
    """
    if "--" in words:  # nothing can be added in front of it
        cut = len(words) - words[::-1].index("--")
        builder.command += literal(words[:cut])
        words = words[cut:]
    pairs = [
        at
        for at, word in enumerate(words)
        if PAIR.fullmatch(word) and not (at and re.fullmatch(r"-[\w.-]+", words[at - 1]))
        if not _PATH_WITH_EQUALS.fullmatch(word)
    ]
    if pairs and len(pairs) >= sum(word.startswith("--") for word in words):
        _pairs(builder, words, pairs)
    else:
        _flags(builder, words)


def _pairs(builder: PresetBuilder, words: list[str], pairs: list[int]) -> None:
    builder.put("run", "flags", "bare")
    counts = Counter(word.partition("=")[0].lstrip("+") for word in words if "=" in word)
    unique = [at for at in pairs if counts[words[at].partition("=")[0].lstrip("+")] == 1]
    builder.command += literal([word for at, word in enumerate(words) if at not in unique])
    _note_repeats(builder, counts)
    found = [words[at].partition("=") for at in unique]
    put_fixed_parameters(
        builder, [bare_parameter(builder, name, [text]) for name, _, text in found]
    )


def _flags(builder: PresetBuilder, words: list[str]) -> None:
    groups: list[list[str]] = [[]]
    for word in words:
        if is_option(word):
            groups.append([word])
            if "=" in word:  # it has its value, so what follows is not its own
                groups.append([])
        else:
            groups[-1].append(word)
    flags = [(_LONG.fullmatch(group[0]), group) for group in groups if group]
    counts = Counter(flag[1] for flag, _ in flags if flag)
    _note_repeats(builder, counts)
    parameters, switches, styles = [], [], set()
    # A parser takes all that follows such a key as more of them, so no flag may move behind it.
    keeps_order = any(map(_CONFIG_KEY.fullmatch, groups[-1][1:]))
    for flag, group in flags:
        if not flag or counts[flag[1]] > 1:
            builder.command += literal(group)
            continue
        texts = group[1:] if flag[2] is None else [flag[2]]
        own = _own_values(flag[1], texts)
        if len(own) < len(texts):  # the parameter replaces only its own values, in their place
            builder.command += literal(group)
            builder.note(f"{' '.join(texts[len(own) :])} stays in run.command, after {group[0]}.")
            texts = own
        elif keeps_order:
            builder.command += literal(group)
        values = [{"True": True, "False": False}.get(x, literal(number(x))) for x in texts]
        if len(values) > 1:
            values = [[literal(number(text)) for text in texts]]
        elif not values:
            switches.append(flag[1])
        elif not is_option(texts[0]):
            styles.add("space" if flag[2] is None else "equals")
        parameters.append(Parameter(flag[1], values or [True]))
    if styles == {"equals"}:
        builder.put("run", "flags", "equals")
    elif len(styles) > 1:
        builder.note("The command has both --k v and --k=v. The preset passes --k v.")
    if switches:
        builder.put("run", "switches", switches)
    put_fixed_parameters(builder, parameters, switches=switches)


def _own_values(name: str, words: list[str]) -> list[str]:
    """The words after a flag that are its values.

    Words that follow its numbers are positional, unless the numbers weigh data sets. So are
    a config's keys and `k=v` pairs that follow a plain value.
    """
    are_keys = [bool(_CONFIG_KEY.fullmatch(word) or PAIR.fullmatch(word)) for word in words[:2]]
    if are_keys == [False, True]:
        return words[:1]
    numbers = list(takewhile(lambda word: is_number(number(word)), words))
    mixed = any(is_number(number(word)) for word in words[len(numbers) :])
    return numbers if numbers and not mixed and "data" not in name else words


def _note_repeats(builder: PresetBuilder, counts: Counter[str]) -> None:
    for name, count in counts.items():
        if count > 1:
            builder.note(f"{name} is given more than once, so it stays in run.command.")


def put_fixed_parameters(
    builder: PresetBuilder, parameters: list[Parameter], switches: list[str] | None = None
) -> None:
    """Put parameters in as fixed values. The model's and the dataset's get our names."""
    named = {
        parameter.name.replace("-", "_"): parameter
        for parameter in parameters
        if parameter.section == "params"
    }
    ours = {}
    for name, usual in _RENAMED.items():
        parameter = next((named[theirs] for theirs in usual if theirs in named), None)
        if parameter and parameter.name != name and parameter.name not in (switches or ()):
            ours[parameter.name] = name
            builder.put("run", "rename", name, parameter.name)
    for parameter in parameters:
        name = (
            ours.get(parameter.name, parameter.name)
            if parameter.section == "params"
            else parameter.name
        )
        Parameter(name, parameter.values, parameter.section).put_fixed(builder)
