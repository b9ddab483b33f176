"""Which of a script's commands is the one that trains."""

from __future__ import annotations

import re

from ftsweep.importers.builder import PresetBuilder
from ftsweep.importers.shell.tokens import ASSIGNMENT, Statement, written

_TRAINER = re.compile(
    r"(.*/)?(python[\d.]*|torchrun|deepspeed|accelerate|srun|trl|axolotl|tune|llamafactory-cli)"
    r"|.*\.py"
)
_HOUSEKEEPING = re.compile(
    r"export|source|\.|module|ml|cd|set|unset|ulimit|echo|printf|mkdir|cp|mv|rm|ln|cat|which|eval|"
    r"pip3?|git|date|hostname|nvidia-smi|wait|exit|sleep|trap|for|case|done|fi|esac|\}|\[\[?|test"
)
_NOT_TRAINING = re.compile(r"-c\b|-V\b|--version\b|-m (pip|venv)\b")
_TRAINS = re.compile(r"train|tun(e|ing)|sft|dpo")
_PREPARES = re.compile(r"eval|test|infer|predict|generate|prep|download|convert|merge|tokeniz")
_TRAINING_FLAG = re.compile(
    r"-*([\w.]+\.)?(lr|learning[_-]rate|\w*epochs|max[_-]steps|do_train|weight[_-]decay)(=|$)"
)
_BLOCKS = {"if": "an `if`", "case": "a `case`", "{": "a function or group", "(": "parentheses"}


def starts_training(statement: Statement) -> bool:
    """Whether a statement runs Python, a launcher or a known trainer."""
    words = [written(word) for word in statement.words]
    while words and ASSIGNMENT.fullmatch(words[0]):
        del words[0]
    if not words or _HOUSEKEEPING.fullmatch(words[0]) or _NOT_TRAINING.match(" ".join(words[1:])):
        return False
    return any(map(_TRAINER.fullmatch, words[:4]))


def _likeness(statement: Statement) -> tuple[int, int]:
    """How much a command looks like training, and not like evaluating or preparing."""
    words = [written(word) for word in statement.words]
    scripts = (word.rpartition("/")[2] for word in words if word.endswith(".py"))
    name = next(scripts, " ".join(word for word in words[:3] if "/" not in word))
    named = bool(_TRAINS.search(name)) - bool(_PREPARES.search(name))
    return 2 * any(map(_TRAINING_FLAG.match, words)) + named, len(words)


def training_command(builder: PresetBuilder, found: list[Statement]) -> Statement:
    """The command that looks most like training."""
    possible = list(filter(starts_training, found)) or [
        statement
        for statement in found
        if not all(ASSIGNMENT.fullmatch(written(word)) for word in statement.words)
        and not _HOUSEKEEPING.fullmatch(written(statement.words[0]))
    ]
    if not possible:
        builder.fail(
            "there is no training command", "Expected one such as `python train.py --lr 1`."
        )
    training = max(reversed(possible), key=_likeness)
    if len(possible) > 1:
        start = " ".join(written(word) for word in training.words[:3])
        builder.note(
            f"Of {len(possible)} commands, `{start} ...` is the one to sweep.", training.line
        )
    if training.ending == "(":
        message = "a shell would not accept the `(` in this command"
        builder.fail(message, "Put quotes around that argument.", line=training.line)
    if training.inside:
        block = _BLOCKS.get(training.inside, f"a `{training.inside}` loop")
        builder.fail(
            f"the training command is inside {block}, which cannot be read without running it",
            "Import the command alone, with one set of values, then list the others under `grid`.",
            line=training.line,
        )
    return training
