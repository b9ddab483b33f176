"""Telling other tools' files apart, for the importers and where a preset was expected."""

from __future__ import annotations

import re
import shlex
from typing import Any

from ftsweep.errors import Place
from ftsweep.language import schema

TITLES = {
    "command": "a command",
    "sbatch": "an sbatch script",
    "wandb": "a W&B sweep",
    "hydra": "a Hydra sweep",
    "axolotl": "an axolotl sweep",
    "beaker": "a Beaker spec",
}
SHELL_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm")
SBATCH_DIRECTIVE = re.compile(r"^[ \t]*#SBATCH[ \t\xa0]+(.*)", re.MULTILINE)
# Any one of these marks a mapping as a preset.
PRESET_KEYS = {"run", "grid", "zip", "variants", "rules", "search", "params", "extends", "groups"}


def data_format(document: Any) -> tuple[str | None, str]:
    """The format of a parsed file that can be imported, and the key that wraps it, if any."""
    if not isinstance(document, dict) or not document:
        return None, ""
    if _is_wandb(document):
        return "wandb", ""
    hydra = document.get("hydra")
    if isinstance(hydra, dict) and {"sweeper", "launcher"} & hydra.keys():
        return "hydra", ""
    tasks = document.get("tasks")
    if isinstance(tasks, list) and any(isinstance(task, dict) for task in tasks):
        return "beaker", ""
    if PRESET_KEYS & document.keys():
        return None, ""
    for key, value in document.items():
        if _is_wandb(value):
            return "wandb", key
    if "_" in document or (_has_only_lists(document) and "defaults" not in document):
        return "axolotl", ""
    return None, ""


def _is_wandb(document: Any) -> bool:
    if not isinstance(document, dict):
        return False
    return "parameters" in document and ("method" in document or "program" in document)


def _has_only_lists(document: dict[str, Any]) -> bool:
    return bool(document) and all(isinstance(value, list) for value in document.values())


def refuse_script(text: str, file: str) -> None:
    """Raise InputError if a text that should be a preset is a script."""
    if file.endswith(".py"):
        _refuse("a Python script", file)
    # An indented directive can be part of a preset, inside `run.setup`.
    if re.search(r"^#SBATCH\b", text, re.MULTILINE):
        _refuse(TITLES["sbatch"], file)
    if re.match(r"#!.*\b(ba|z)?sh\b", text) or file.endswith(SHELL_SUFFIXES):
        _refuse("a shell script", file)


def refuse_data(data: dict[str, Any], file: str) -> None:
    """Raise InputError if a mapping that should be a preset is another tool's file.

    This knows more files than `data_format`: a training config is no sweep, but no preset either.
    """
    if _is_wandb(data):
        _refuse(TITLES["wandb"], file)
    if "hydra" in data or isinstance(data.get("defaults"), list):
        _refuse("a Hydra config", file)
    if isinstance(data.get("tasks"), list):
        _refuse(TITLES["beaker"], file)
    if "base_model" in data:
        _refuse("an axolotl config", file)
    if _has_only_lists(data) and data.keys().isdisjoint(schema.keys_of(schema.PresetSection)):
        _refuse(TITLES["axolotl"], file)


def _refuse(what: str, file: str) -> None:
    raise Place(file=file).error(
        f"this looks like {what}, not a preset",
        f"Turn it into one: ftsweep import {shlex.quote(file) if file else 'FILE'}",
    )
