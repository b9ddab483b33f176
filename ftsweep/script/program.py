"""Which Python program a command runs, without the launcher around it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

_PYTHON = re.compile(r"(.*/)?(python|pypy)[\d.]*")
_LAUNCHER = re.compile(r"(.*/)?(torchrun|deepspeed|accelerate)")
_LAUNCHER_MODULE = re.compile(r"torch\.distributed\.|deepspeed\.launcher|accelerate\.commands")
# These give the program its environment, so the probe goes through them too.
_ENVIRONMENTS = {
    *("env", "uv", "poetry", "pdm", "pipenv", "pixi", "hatch"),
    *("conda", "mamba", "micromamba", "apptainer", "singularity"),
}
# These only place or watch it, and some would start a job, so the probe leaves them out.
_STARTERS = {"srun", "mpirun", "mpiexec", "nohup", "time", "nice", "taskset", "numactl", "stdbuf"}


class Program(Struct, frozen=True, kw_only=True):
    """A script, a module or an installed command, with all that decides how it is found."""

    kind: Literal["script", "module", "command"]
    target: str
    python: str = ""  # if empty, it is the one in the first line of the command `python_of`
    python_of: str = ""
    prefix: tuple[str, ...] = ()  # such as `uv run`
    workdir: str = ""
    setup: str = ""


def split_command(argv: Sequence[str], python: str = "python3") -> tuple[Program, list[str]]:
    """A command's program and its arguments. `python` is an interpreter of any name."""
    words, prefix = list(argv), []

    def is_start(word: str) -> bool:
        return word == python or word.endswith(".py") or bool(_PYTHON.fullmatch(word))

    while (name := os.path.basename(words[0])) in _ENVIRONMENTS | _STARTERS and len(words) > 1:
        stop = next(
            (
                at
                for at, word in enumerate(words[1:], 1)
                if is_start(word)
                or _LAUNCHER.fullmatch(word)
                or word in _ENVIRONMENTS | _STARTERS
                or (_ends_prefix(words[at - 1]) and not word.startswith("-"))
            ),
            None,
        )
        if stop is None:
            break
        prefix += words[:stop] if name in _ENVIRONMENTS else []
        words = words[stop:]

    def program(kind: Literal["script", "module", "command"], at: int) -> tuple[Program, list[str]]:
        found = Program(
            kind=kind,
            target=words[at],
            python=interpreter,
            python_of="" if interpreter else words[0],
            prefix=tuple(prefix),
        )
        return found, words[at + 1 :]

    first, interpreter = words[0], ""
    if first.endswith(".py"):
        interpreter = "" if first.startswith("./") and not prefix else python
        return program("script", 0)
    if is_start(first):
        interpreter = first
    elif not _LAUNCHER.fullmatch(first):
        return program("command", 0)
    for at, word in enumerate(words[1:], 1):
        before = words[at - 2] if words[at - 1] == "--" else words[at - 1]
        if word == "-c" and at == 1:
            break
        if word.startswith("-") or _LAUNCHER_MODULE.match(word):
            continue
        if before in ("-m", "--module"):
            return program("module", at)
        if before in ("--no_python", "--no-python"):
            return split_command([*prefix, *words[at:]], python)
        if word.endswith(".py") or (interpreter and at == 1):
            return program("script", at)
    interpreter = ""
    return program("command", 0)


def _ends_prefix(word: str) -> bool:
    return word == "run" or word.endswith(".sif")
