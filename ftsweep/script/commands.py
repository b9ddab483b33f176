"""Trials as the fewest commands that hold every distinct argument, grouped by their program."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import structs

from ftsweep.expansion.grid import Grid
from ftsweep.script.ask import SCRATCH, Question
from ftsweep.script.program import Program, split_command
from ftsweep.sweep import trial as late
from ftsweep.sweep.trial import Trial

Argument = tuple[str, ...]  # a flag with its values, or positional words

MOST_VALUES = 1000  # of one flag, beyond which they are not asked about
_FLAG = re.compile(r"--?[A-Za-z_][^\s=]*(=|\Z)")
_PAIR = re.compile(r"[+~]*[\w.@/-]+=")
_LATE_EXAMPLES = {late.NUMBER: "1", late.PORT: "29500", late.HOST: "localhost", late.NODE_RANK: "0"}


def flag_of(argument: Argument) -> str:
    return argument[0].partition("=")[0] if _FLAG.match(argument[0]) else ""


def values_of(argument: Argument) -> Argument:
    _, equals, value = argument[0].partition("=")
    return (value, *argument[1:]) if equals else argument[1:]


def split_arguments(words: Sequence[str], pairs: bool = False) -> list[Argument]:
    """Each flag with the words after it. With `pairs`, `k=v` starts an argument too."""
    found: list[list[str]] = []
    for at, word in enumerate(words):
        if word == "--":
            return [*map(tuple, found), tuple(words[at:])]
        if not found or _FLAG.match(word) or (pairs and _PAIR.match(word)):
            found.append([])
        found[-1].append(word)
    return list(map(tuple, found))


class Commands:
    """What one program is to be asked."""

    def __init__(self, program: Program, first: Trial) -> None:
        self.program, self.first = program, first
        self.arguments: list[Argument] = []
        self.examples: list[Trial] = []  # for each argument, a trial that has it
        self.commands: list[tuple[int, ...]] = []
        self.trials: list[Trial] = []  # for each command, its trial
        self.to_resume: dict[str, Trial] = {}  # flags that only a resumed attempt gets
        self.skipped: set[str] = set()  # flags with more than MOST_VALUES values
        self._configs: dict[str, str] = {}  # a file's name by its text
        self._indices: dict[Argument, int] = {}
        self._counts: Counter[str] = Counter()
        self._shapes: set[tuple[str, ...]] = set()

    def add(self, trial: Trial, words: Sequence[str], pairs: bool) -> None:
        """Keep a trial's command if it has a new argument, or a new set of flags."""
        arguments = split_arguments([self._example(word, trial) for word in words], pairs)
        shape = tuple(map(flag_of, arguments))
        new = {flag_of(argument) for argument in arguments if argument not in self._indices}
        full = {flag for flag in new if self._counts[flag] >= MOST_VALUES}
        if shape in self._shapes and new == full:
            self.skipped |= full
            return
        self._shapes.add(shape)
        for argument in arguments:
            if argument not in self._indices:
                self._indices[argument] = len(self.arguments)
                self._counts[flag_of(argument)] += 1
                self.arguments.append(argument)
                self.examples.append(trial)
        self.commands.append(tuple(self._indices[argument] for argument in arguments))
        self.trials.append(trial)
        for word in set(trial.resume.argv if trial.resume else ()) - set(trial.argv):
            if (flag := flag_of((word,))) and flag not in shape:
                self.to_resume.setdefault(flag, trial)

    def words(self, command: int = 0) -> list[str]:
        return [word for index in self.commands[command] for word in self.arguments[index]]

    def question(self, numbers: Sequence[int], run_anyway: bool) -> Question:
        """The question about the commands with these numbers."""
        trial = self.trials[numbers[0]]
        env = {name: self._example(value, trial) for name, value in trial.env.items()}
        return Question(
            program=self.program,
            arguments=self.arguments,
            commands=[self.commands[number] for number in numbers],
            env=dict.fromkeys(trial.unset) | env,
            files={name: _with_examples(text) for text, name in self._configs.items()},
            run_anyway=run_anyway,
        )

    def _example(self, text: str, trial: Trial) -> str:
        """The text with stand-ins for what exists only once the job starts."""
        if trial.config is not None and trial.config_path and trial.config_path in text:
            config = trial.config.replace(trial.dir, SCRATCH)
            name = f"config-{len(self._configs)}{os.path.splitext(trial.config_path)[1]}"
            name = self._configs.setdefault(config, name)
            text = text.replace(trial.config_path, f"{SCRATCH}/{name}")
        return _with_examples(text.replace(trial.dir, SCRATCH))


def _with_examples(text: str) -> str:
    if "${{" in text:
        for placeholder, example in _LATE_EXAMPLES.items():
            text = text.replace(placeholder, example)
    return text.replace(late.CHECKPOINT, "")


def program_of(trial: Trial, python: str = "python3") -> tuple[Program, list[str]]:
    """What a trial runs, and with which arguments. `python` is its `run.python`."""
    program, words = split_command(trial.argv, python)
    setup = _with_examples(trial.setup.replace(trial.dir, SCRATCH))
    return structs.replace(program, workdir=trial.workdir, setup=setup), words


def group_commands(grid: Grid, trials: Iterable[Trial]) -> list[Commands]:
    """The trials' commands, for each program that some of them run."""
    groups: dict[Program, Commands] = {}
    python, style = grid.builder.key_values.cell("run.python"), grid.builder.parts.style
    for trial in trials:
        positions = grid.positions(trial.point)
        program, words = program_of(trial, str(python.at(positions)))
        # Set-up lines that name the trial do not make it another program.
        setup = program.setup.replace(trial.name, "").replace(trial.id, "")
        key = structs.replace(program, setup=setup)
        if key not in groups:
            groups[key] = Commands(program, trial)
        groups[key].add(trial, words, pairs=style.at(positions).flags == "bare")
    return list(groups.values())
