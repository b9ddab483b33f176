"""The changes that would cure an argument error, read from the parser's message in a job's log."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from ftsweep.conventions.parameters import plain_name
from ftsweep.errors import closest
from ftsweep.language.syntax.scalars import read_scalar
from ftsweep.language.values import set_text, spell
from ftsweep.script.names import meant_flag
from ftsweep.sweep.trial import Trial

_FLAG = r"--[A-Za-z_][\w.-]*"
# argparse, HfArgumentParser and click, each with the words that it could not place.
_LEFT_OVER = re.compile(
    r"(?:unrecognized arguments|not used by the HfArgumentParser|no such option"
    r"|unexpected extra arguments?|ambiguous option)\W (.*?)(?: could match| Did you| \(Possible|$)"
    r"|(?:no such option|unexpected extra arguments?) (\S+)",
    re.I,
)
_GIVEN_A_VALUE = re.compile(rf"({_FLAG})\S* (?:ignored explicit argument|does not take a value)")
_NOT_A_CHOICE = re.compile(
    rf"({_FLAG})\S* (?:invalid choice: )?'(.*?)' (?:\(choose from|is not one of) (.*?)[).]?$"
)


class Correction(Struct, frozen=True):
    changes: tuple[str, ...]  # K=V texts
    advice: str


def correct(failures: Sequence[tuple[Trial, str]], flags: Mapping[str, bool]) -> Correction | None:
    """The cure for trials, each with its error's line.

    `flags` are those that the script is known to have, each with whether it is a switch.
    """
    trials = [trial for trial, _ in failures]
    switches: dict[str, None] = {}
    meant: dict[str, str | None] = {}
    choices: dict[str, dict[str, str]] = {}
    for trial, line in failures:
        known = [*flags, *re.findall(_FLAG, _hinted(line))]
        sure = {_parameter(trial, flag) for flag, is_switch in flags.items() if is_switch}
        left_over = _left_over(line)
        for before, word in zip(["", *left_over], left_over, strict=False):
            if name := _parameter(trial, word):
                meant[name] = meant_flag(word.partition("=")[0], [f for f in known if f != word])
            elif not before.startswith("--"):  # or else it is the value of an unknown flag
                given = list(_given_as(trial, word))
                switches |= dict.fromkeys([name for name in given if name in sure] or given)
        if (found := _GIVEN_A_VALUE.search(line)) and (name := _parameter(trial, found[1])):
            switches[name] = None
        if (found := _NOT_A_CHOICE.search(line)) and (name := _parameter(trial, found[1])):
            allowed = [choice.strip(" '") for choice in found[3].split(",")]
            if choice := closest(found[2], allowed):
                choices.setdefault(name, {})[found[2]] = choice
    cures = [_rename(trials, name, flag) for name, flag in meant.items()]
    cures += [_choose(trials, name, pairs) for name, pairs in choices.items()]
    if new := [name for name in switches if name not in meant]:
        listed = list(dict.fromkeys([*(name for t in trials for name in _switches(t)), *new]))
        advice = f"Make {' and '.join(new)} a switch, which takes no value."
        cures.append(Correction((set_text("run.switches", listed),), advice))
    if not cures:
        return None
    changes = tuple(change for cure in cures for change in cure.changes)
    return Correction(changes, " ".join(cure.advice for cure in cures))


def _left_over(line: str) -> list[str]:
    found = _LEFT_OVER.search(line)
    return re.findall(r"[^\s\[\]()',]+", found[1] or found[2].rstrip(".")) if found else []


def _hinted(line: str) -> str:
    """The part of a message in which the parser itself says what may have been meant."""
    return "".join(re.split("Did you mean|Possible options|could match", line)[1:])


def _parameter(trial: Trial, word: str) -> str | None:
    name = plain_name(word.partition("=")[0]) if word.startswith("--") else ""
    return next((key for key in trial.params if plain_name(key) == name), None)


def _given_as(trial: Trial, word: str) -> Iterator[str]:
    """The true or false parameters whose value is this word."""
    for flag, value in zip(trial.argv, trial.argv[1:], strict=False):
        name = _parameter(trial, flag)
        if name and value == word and isinstance(trial.params[name], bool):
            yield name


def _switches(trial: Trial) -> Iterator[str]:
    """The parameters that are switches already: their value is not in the command."""
    valued = {name for word in ("True", "False") for name in _given_as(trial, word)}
    valued |= {_parameter(trial, word) or "" for word in trial.argv if "=" in word}
    return (
        name for name, value in trial.params.items() if type(value) is bool and name not in valued
    )


def _rename(trials: Sequence[Trial], name: str, flag: str | None) -> Correction:
    if flag is None:
        return Correction((f"{name}=null",), f"The script has no {name}, so leave it out.")
    right, values = flag.lstrip("-"), [trial.params.get(name) for trial in trials]
    advice = f"The script has no {name}. Did you mean {right}?"
    is_fixed = all(value == values[0] for value in values) and trials[0].dir not in spell(values[0])
    if is_fixed and not any(name in trial.varying or right in trial.params for trial in trials):
        return Correction((f"{name}=null", set_text(right, values[0])), advice)
    return Correction((f"run.rename.{name}={right}",), advice)  # so each keeps its own value


def _choose(trials: Sequence[Trial], name: str, pairs: dict[str, str]) -> Correction:
    advice = " ".join(f"{name} cannot be {old}. Did you mean {new}?" for old, new in pairs.items())
    if len({spell(trial.params.get(name)) for trial in trials}) == 1:
        return Correction((set_text(name, read_scalar(next(iter(pairs.values())))),), advice)
    own = name if name.isidentifier() else f"params[{name!r}]"
    formula = "".join(f"{new!r} if {own} == {old!r} else " for old, new in pairs.items())
    return Correction((f"{name}=${{{{ {formula}{own} }}}}",), advice)
