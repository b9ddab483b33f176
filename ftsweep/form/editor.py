"""The round trip of a whole preset through the user's editor."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from ftsweep.errors import InputError, Problem
from ftsweep.language.files import read_text


def _command() -> list[str]:
    named = os.environ.get("VISUAL") or os.environ.get("EDITOR") or ""
    try:
        words = shlex.split(named) or [next(filter(shutil.which, ("nano", "vim", "vi")), "vi")]
    except ValueError:
        words = [named]
    if not shutil.which(words[0]):
        remedy = "Set EDITOR to a program on this machine, such as nano."
        raise InputError(Problem(f"the editor {words[0]} was not found", remedy))
    return words


def edit(text: str, format: str) -> str:
    """Blocks while the editor has the terminal. It edits a copy, never the preset's own file."""
    command = _command()
    try:
        with tempfile.TemporaryDirectory(prefix="ftsweep-") as folder:
            path = Path(folder, f"preset.{format}")
            path.write_text(text, encoding="utf-8", errors="replace")
            if status := subprocess.run([*command, str(path)], check=False).returncode:
                raise InputError(f"{command[0]} exited with status {status}, so nothing changed.")
            return read_text(path)
    except OSError as error:
        raise InputError(f"{command[0]} could not edit the preset: {error.strerror}.") from None
