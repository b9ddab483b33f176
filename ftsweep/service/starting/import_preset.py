"""Turn a command or another tool's file into a preset."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from ftsweep.errors import InputError, Problem
from ftsweep.importers import dispatch
from ftsweep.importers.builder import ImportOptions, PresetBuilder
from ftsweep.language.detect_format import TITLES
from ftsweep.language.files import decode, read_text
from ftsweep.language.preset import Preset, dump_preset, from_mapping, parse_preset
from ftsweep.language.syntax.scalars import MAX_BYTES
from ftsweep.language.write_file import write_whole
from ftsweep.logs.terminal_text import plain


class Imported(Struct, frozen=True):
    preset: Preset
    text: str  # YAML, with the notes as comments
    notes: tuple[str, ...]  # what was left out or changed
    format: str  # command, sbatch, wandb, hydra, axolotl or beaker
    needs_trace: bool = False  # it would not run as the script does, and `trace_text` may help


def detect(text: str, file: str = "") -> str | None:
    """The text's format. None for an ftsweep preset, and for anything unknown."""
    return dispatch.detect(_tidy(text), file)


def import_text(
    text: str,
    file: str = "",
    command: str | None = None,
    base: str | Path | None = None,
    trials: int | None = None,
) -> Imported:
    """With no text, `command` itself is imported.

    Raises InputError. A problem whose code is `needs_command`, `needs_base` or `needs_trials`
    names the argument to ask the user for. With `needs_trace`, offer `trace_text`.
    """
    return _import(text, file, "", command, base, trials)


def import_file(
    path: str | Path,
    command: str | None = None,
    base: str | Path | None = None,
    trials: int | None = None,
) -> Imported:
    text = read_text(path, MAX_BYTES)
    on_disk = os.path.abspath(path) if os.path.isfile(path) else ""
    return _import(text, str(path), on_disk, command, base, trials)


def import_bytes(
    data: bytes, command: str | None, base: str | Path | None, trials: int | None
) -> Imported:
    return import_text(decode(data, "standard input"), "", command, base, trials)


def trace_text(text: str, file: str = "", arguments: Sequence[str] = ()) -> Imported:
    """Let restricted bash work out a shell script's commands. No program of the script runs.

    Raises InputError, with the code `needs_arguments` if the script may want some.
    """
    from ftsweep.importers.trace.read import read_traced  # late: few imports trace

    text = _tidy(text)
    if not dispatch.is_shell(text, file):
        raise InputError(
            Problem("only a shell script can be traced", "Leave --trace out.", file=file)
        )
    builder = PresetBuilder(ImportOptions(file, environ=dict(os.environ)))
    found, data = read_traced(builder, text, arguments)
    return _written(found, data, builder.notes)


def trace_file(path: str | Path, arguments: Sequence[str] = ()) -> Imported:
    return trace_text(read_text(path, MAX_BYTES), str(path), arguments)


def trace_bytes(data: bytes, arguments: Sequence[str] = ()) -> Imported:
    return trace_text(decode(data, "standard input"), "", arguments)


def save(imported: Imported, path: Path, replace: bool = False) -> None:
    """Write the preset, as TOML if the name says so."""
    text = imported.text
    if path.suffix.lower() == ".toml":
        text = _comments(imported.format, imported.notes) + dump_preset(imported.preset, "toml")
    if not replace and os.path.lexists(path):
        remedy = "Choose another name, or add --force."
        raise InputError(Problem("cannot be written: File exists", remedy, file=str(path)))
    write_whole(path, text, replace)


def _import(
    text: str,
    file: str,
    path: str,
    command: str | None,
    base: str | Path | None,
    trials: int | None,
) -> Imported:
    text, command = _tidy(text), _tidy(command or "")
    absolute = os.path.abspath(os.path.expanduser(base)) if base else None
    builder = PresetBuilder(
        ImportOptions(file, path, command or None, absolute, trials, dict(os.environ))
    )
    if command and not file and not text.strip():
        found = dispatch.read_shell(builder, command)
    else:
        found = dispatch.read(builder, text)
    if base and found != "axolotl":
        builder.drop("--base", "only an axolotl sweep has a base config")
    if trials is not None and not builder.used_trial_count:
        builder.drop("--trials", "there is no search to count")
    data = builder.finish()
    if needs_trace := builder.is_incomplete and found in ("command", "sbatch"):
        builder.note(
            "As it stands, this preset does not run what the script does. With --trace, bash "
            "works out the script's commands without running any."
        )
    return structs.replace(_written(found, data, builder.notes), needs_trace=needs_trace)


def _written(format: str, data: Mapping[str, Any], notes: Sequence[str]) -> Imported:
    text = _comments(format, tuple(notes)) + dump_preset(from_mapping(data))
    return Imported(parse_preset(text), text, tuple(notes), format)


def _tidy(text: str) -> str:
    """Pasted text has not been through `decode`, and may have a terminal's colours."""
    text = plain(text.encode(errors="replace").decode())
    return text.lstrip("\ufeff").replace("\r\n", "\n")


def _comments(format: str, notes: tuple[str, ...]) -> str:
    lines = [f"Imported from {TITLES[format]}."]
    for note in notes:
        lines += textwrap.wrap(
            f"- {note}", 116, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
    return "".join(f"# {line}\n" for line in lines) + "\n"
