"""Recognising another tool's file where a preset was expected."""

from __future__ import annotations

import re
import shlex
from typing import Any

from ftsweep.errors import Place
from ftsweep.language import schema


def refuse_script(text: str, file: str) -> None:
    if re.search(r"^#SBATCH\b", text, re.MULTILINE):
        _refuse("an sbatch script", file)
    if re.match(r"#!.*\b(ba|z)?sh\b", text):
        _refuse("a shell script", file)


def refuse_data(data: dict[str, Any], file: str) -> None:
    ours = schema.keys_of(schema.Preset)
    if "parameters" in data and data.keys() & {"method", "program"}:
        _refuse("a W&B sweep", file)
    if "hydra" in data or isinstance(data.get("defaults"), list):
        _refuse("a Hydra config", file)
    if isinstance(data.get("tasks"), list):
        _refuse("a Beaker spec", file)
    if "base_model" in data:
        _refuse("an axolotl config", file)
    if data and all(isinstance(v, list) and k not in ours for k, v in data.items()):
        _refuse("an axolotl sweep", file)


def _refuse(what: str, file: str) -> None:
    raise Place(file=file).error(
        f"this looks like {what}, not a preset",
        f"Turn it into one: ftsweep import {shlex.quote(file) if file else 'FILE'}",
    )
