"""The options of a Hydra config group, for `glob()`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

from ftsweep import debug
from ftsweep.errors import InputError
from ftsweep.importers.builder import PresetBuilder
from ftsweep.importers.hydra_grammar import Choice, Glob
from ftsweep.language.files import read_text

_CONFIG_PATH = re.compile(r"""config_path\s*=\s*["']([^"'\n]+)["']""")


def matching_options(builder: PresetBuilder, key: str, glob: Glob) -> Choice:
    """The group's options that match, in Hydra's order. Fails if its folder cannot be found."""
    group = key.lstrip("+").partition("@")[0]
    folders = [root / group for root in _config_folders(builder) if (root / group).is_dir()]
    if not folders:
        remedy = "Import from the project's folder, add --config-dir, or list the options."
        builder.fail(f"glob() needs the config group's folder, {group}/", remedy, key)
    names = sorted(path.stem for path in folders[0].glob("*.yaml"))
    builder.note(f"glob() in {key} took its options from {folders[0]}. A later file is not added.")
    return Choice(
        tuple(
            name
            for name in names
            if any(fnmatchcase(name, pattern) for pattern in glob.include)
            and not any(fnmatchcase(name, pattern) for pattern in glob.exclude)
        )
    )


def _config_folders(builder: PresetBuilder) -> Iterator[Path]:
    """Where Hydra would look: as the command says, as its script says, or around the file."""
    words = [part for word in builder.command for part in word.split("=", 1)]
    script = Path(next((word for word in words if word.endswith(".py")), "train.py"))
    for option, value in pairwise(words):
        if option in ("--config-path", "-cp"):
            yield script.parent / value
        elif option in ("--config-dir", "-cd"):
            yield Path(value)
    with debug.ignoring(InputError):
        yield from (script.parent / path for path in _CONFIG_PATH.findall(read_text(script)))
    if builder.options.path:
        yield from Path(builder.options.path).parents[:3]
