"""The training scripts in a folder, found by reading them. Runs nothing."""

from __future__ import annotations

import itertools
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

from ftsweep import debug
from ftsweep.script.probe import signs

_SUBFOLDERS = ("scripts", "src", "examples", "tools")
_NOT_A_SCRIPT = re.compile(r"(_.*|test_.*|.*_test|conftest|setup|noxfile)\.py")
_TRAINING_NAME = re.compile(r"train|tun(e|ing)|sft|dpo|grpo|^(run|main|fit)", re.I)
_RUNS = re.compile(rb"__main__|parse_(known_)?args|sys\.argv|LightningCLI\(")
_MOST_ENTRIES = 2000  # a folder on a cluster can hold millions
_MOST_READ = 60
_HEAD = 200_000  # bytes of each


def nearby_scripts(folder: Path) -> list[Path]:
    """The Python files that can be run, the likeliest to train first."""
    paths = [path for name in ("", *_SUBFOLDERS) for path in _python_files(folder / name)]
    paths.sort(
        key=lambda p: (not _TRAINING_NAME.search(p.stem), p.parent != folder, p.stem != "train")
    )
    return [path for path in paths[:_MOST_READ] if _is_script(path)]


def _python_files(folder: Path) -> Iterator[Path]:
    names: list[str] = []
    with debug.ignoring(OSError), os.scandir(folder) as entries:
        names = [entry.name for entry in itertools.islice(entries, _MOST_ENTRIES)]
    names = [name for name in names if name.endswith(".py") and not _NOT_A_SCRIPT.fullmatch(name)]
    return (folder / name for name in sorted(names))


def _is_script(path: Path) -> bool:
    with debug.ignoring(OSError):
        if path.is_file():
            with open(path, "rb") as file:
                return bool(_TRAINING_NAME.search(path.stem) or _RUNS.search(file.read(_HEAD)))
    return False


def written_flags(script: str) -> dict[str, bool]:
    """The flags in a script and the modules beside it that it uses, and which are switches."""
    folder = os.path.dirname(script)
    with (
        debug.ignoring(OSError, SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # of odd escapes in the user's strings
        return signs.scan(script, lambda _: folder, most_files=30).flags
    return {}
