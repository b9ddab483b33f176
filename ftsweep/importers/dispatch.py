"""Tell the formats apart, and hand the text to the right reader."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from ftsweep.errors import InputError
from ftsweep.importers.axolotl import read_axolotl
from ftsweep.importers.beaker import read_beaker
from ftsweep.importers.builder import PresetBuilder
from ftsweep.importers.hydra.config import is_multirun, read_hydra_file, read_multirun
from ftsweep.importers.sbatch import DIRECTIVE, read_directives
from ftsweep.importers.shell.command import read_command
from ftsweep.importers.shell.find_training_command import starts_training
from ftsweep.importers.shell.script import read_script, unframed
from ftsweep.importers.shell.tokens import statements
from ftsweep.importers.wandb.sweep import read_wandb
from ftsweep.language.yaml_io import load_yaml

TITLES = {
    "command": "a command",
    "sbatch": "an sbatch script",
    "wandb": "a W&B sweep",
    "hydra": "a Hydra sweep",
    "axolotl": "an axolotl sweep",
    "beaker": "a Beaker spec",
}
_READERS: dict[str, Callable[[PresetBuilder, dict[str, Any]], None]] = {
    "wandb": read_wandb,
    "hydra": read_hydra_file,
    "axolotl": read_axolotl,
    "beaker": read_beaker,
}
_EXPECTED = (
    "Expected a command line, an sbatch script, a W&B sweep (`method` and `parameters`), a Hydra "
    "config (`hydra.sweeper`), an axolotl sweep (a list under each key) or a Beaker spec (`tasks`)."
)
_PRESET_KEYS = {"run", "grid", "zip", "variants", "rules", "search", "params", "extends", "groups"}
_DATA_SUFFIXES = (".yaml", ".yml", ".json", ".toml")
_STARTS_AS_DATA = re.compile(
    r"""(\s*#.*\n)*\s*(---|%YAML|[\w"'./@-]+ ?:(\s|$)|\{\s*["\w]+:|\[\w[\w.]*]\s*\n|[\w.]+ = )"""
)


def detect(text: str, file: str = "") -> str | None:
    """A key of TITLES. None for an ftsweep preset, and for anything unknown."""
    try:
        if not _is_shell(text, file):
            return _find(load_yaml(unframed(text), file))[0]
        if DIRECTIVE.search(text):
            return "sbatch"
        found = list(statements(unframed(text), file))
    except InputError:
        return None
    marked = text.startswith("#!") or file.endswith((".sh", ".bash", ".sbatch", ".slurm"))
    flagged = re.search(r"^[ \t]*[\w./~$][^\n:]*\s(--\w|\\$)", text, re.M)
    return "command" if marked or flagged or any(map(starts_training, found)) else None


def _is_shell(text: str, file: str) -> bool:
    if file.lower().endswith(_DATA_SUFFIXES) and not text.startswith("#!"):
        return False
    return not _STARTS_AS_DATA.match(unframed(text))


def _find(document: Any) -> tuple[str | None, str]:
    """The format, and the key that wraps it, if any."""
    if not isinstance(document, dict) or not document:
        return None, ""
    hydra = document.get("hydra")
    if _is_wandb(document):
        return "wandb", ""
    if isinstance(hydra, dict) and {"sweeper", "launcher"} & hydra.keys():
        return "hydra", ""
    tasks = document.get("tasks")
    if isinstance(tasks, list) and any(isinstance(task, dict) for task in tasks):
        return "beaker", ""
    if _PRESET_KEYS & document.keys():
        return None, ""
    if wrapper := next((key for key, value in document.items() if _is_wandb(value)), ""):
        return "wandb", wrapper
    lists = all(isinstance(value, list) for value in document.values())
    return "axolotl" if "_" in document or (lists and "defaults" not in document) else None, ""


def _is_wandb(document: Any) -> bool:
    keys = document.keys() if isinstance(document, dict) else set()
    return "parameters" in keys and bool({"method", "program"} & keys)


def read_shell(draft: PresetBuilder, text: str) -> str:
    """Read a command or a script, and return its format."""
    read_directives(draft, text)
    words = read_script(draft, text)
    if multirun := is_multirun(words):
        read_multirun(draft, words, {})
        draft.note("Only the command was read. If a config file sweeps too, import that file.")
    else:
        read_command(draft, words)
    return "sbatch" if DIRECTIVE.search(text) else "hydra" if multirun else "command"


def read(draft: PresetBuilder, text: str) -> str:
    """Fill `draft` from text in any format, and return which. Raises InputError for none."""
    if stem := PurePath(draft.file).stem:
        draft.name(stem)
    if _is_shell(text, draft.file):
        if not detect(text, draft.file):
            if re.match(r"\s*(python|torchrun)", text):
                read_shell(draft, text)  # to say where its quoting goes wrong
            draft.fail("this is nothing that can be imported", _EXPECTED)
        if draft.given.command:
            draft.drop("--command", "the script has its own")
        return read_shell(draft, text)
    if draft.file.lower().endswith(".toml"):
        draft.fail("no TOML file can be imported", f"A preset needs no import. {_EXPECTED}")
    document = load_yaml(unframed(text), draft.file)
    found, wrapper = _find(document)
    if found is None and isinstance(document, dict):
        if _PRESET_KEYS & document.keys():
            draft.fail("this looks like a preset already", "Use it with `ftsweep preview`.")
        found = "axolotl" if draft.given.base else None
    if found is None:
        draft.fail("this is nothing that can be imported", _EXPECTED)
    if wrapper:
        draft.drop_others(document, (wrapper,))
    if found != "beaker":
        _note_scalars(draft, text)
    _READERS[found](draft, draft.mapping(document[wrapper] if wrapper else document, wrapper))
    return found


def _note_scalars(draft: PresetBuilder, text: str) -> None:
    """Those tools read YAML 1.1, in which these are booleans, octal or base 60."""
    import yaml

    odd = re.compile(r"(?i:yes|no|on|off)|[-+]?0[0-7]+|[1-9]\d*(:[0-5]?\d)+")
    for token in yaml.scan(unframed(text), yaml.SafeLoader):
        if isinstance(token, yaml.ScalarToken) and token.plain and odd.fullmatch(token.value):
            theirs = yaml.safe_load(token.value)
            told = f"{token.value} is text here, where a YAML 1.1 reader takes it for {theirs}."
            draft.note(told, token.start_mark.line + 1)
