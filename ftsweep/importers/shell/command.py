"""A command's words as a preset's variables, launcher, command and parameters."""

from __future__ import annotations

import posixpath

from ftsweep.importers.builder import PresetBuilder, literal
from ftsweep.importers.shell.arguments import read_arguments
from ftsweep.importers.shell.find_training_command import runs_trainer
from ftsweep.importers.shell.launchers import PYTHON, read_launcher, read_srun
from ftsweep.importers.shell.tokens import ASSIGNMENT


def split_command(words: list[str]) -> tuple[list[str], list[str]]:
    """What runs, up to its script or module, and the arguments that it is given."""
    python = False
    for at, word in enumerate(words):
        if word.endswith(".py") and "=" not in word:
            if python or not at or not words[at - 1].startswith("--") or "=" in words[at - 1]:
                return words[: at + 1], words[at + 1 :]
        elif python and word in ("-m", "-c"):
            return words[: at + 2], words[at + 2 :]
        python = python or bool(PYTHON.fullmatch(word))
    return words[:1], words[1:]


def read_command(builder: PresetBuilder, words: list[str], arguments: bool = True) -> None:
    """Import a command. With `arguments` false, its flags stay in it and are not parameters."""
    words = read_launcher(builder, _unwrap(builder, words))
    if not words:
        builder.fail("the command names nothing to run", "Expected one such as `python train.py`.")
    if builder.get("run", "launcher") not in (None, "srun"):
        cut = 2 if words[0] == "-m" or PYTHON.fullmatch(words[0]) else 1
        start, rest = words[:cut], words[cut:]
    else:
        start, rest = split_command(words)
    builder.command += literal(start)
    if arguments:
        read_arguments(builder, rest)
    else:
        builder.command += literal(rest)


def _starts(words: list[str]) -> list[int]:
    """The places of the words that start Python or a launcher."""
    return [at for at, word in enumerate(words) if runs_trainer([word])]


def _unwrap(builder: PresetBuilder, words: list[str]) -> list[str]:
    """Take leading variables, and the wrappers whose job ftsweep does itself."""
    while words:
        first, *rest = words
        name, following = posixpath.basename(first), "".join(rest[:1])
        if assignment := ASSIGNMENT.fullmatch(first):
            builder.put_variable(assignment[1], assignment[2])
        elif name == "srun":
            rest = read_srun(builder, rest)
        elif name in ("bsub", "qsub") and (starts := _starts(rest)):
            why = "a trial must not submit a job, so choose a backend and set resources"
            builder.drop(" ".join(words[: starts[0] + 1]), why)
            rest = rest[starts[0] :]
        elif first in ("nohup", "time", "exec") and not following.startswith("-"):
            builder.drop(first, "a trial is detached and timed anyway")
        elif name != "env" or following.startswith("-"):
            break
        words = rest
    return words
