"""Reading text files and presets, however they were saved."""

from __future__ import annotations

import functools
import importlib.util
import json
import os
from pathlib import Path

from ftsweep.errors import Place
from ftsweep.language.preset import Preset, parse_preset
from ftsweep.language.syntax.scalars import MAX_BYTES


def read_text(path: str | Path, limit: int = 16 * MAX_BYTES) -> str:
    """A text file of at most `limit` bytes, however it was saved. Raises InputError."""
    place = Place(file=str(path))
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise place.error(f"cannot be read: {reason}", "Check the path.") from None
    if len(data) > limit:
        raise place.error(f"this file is over {limit / MAX_BYTES:g} MiB", "Make it smaller.")
    return decode(data, str(path))


def decode(data: bytes, file: str) -> str:
    """UTF-8, -16 or -32 as text, with `\\n` line ends and no byte-order mark. Raises InputError."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        place = Place(file=file, line=error.object.count(b"\n", 0, error.start) + 1)
        raise place.error(
            f"the byte 0x{error.object[error.start]:02x} is not {error.encoding.upper()}, so this "
            "file is in another encoding, such as Windows-1252, or is not text",
            "Save it as UTF-8.",
        ) from None
    if "\0" in text:
        raise Place(file=file).error("this is not a text file", "Give a file saved as UTF-8.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_preset(path: str | Path) -> Preset:
    """TOML if the name ends in .toml, and otherwise YAML. Raises InputError."""
    format = "toml" if str(path).lower().endswith(".toml") else "yaml"
    return parse_preset(read_text(path, MAX_BYTES), str(path), format)


def absolute(path: str, start: str) -> str:
    """A path with `~` expanded, taken from the folder `start` if it is relative."""
    return os.path.normpath(os.path.join(start, os.path.expanduser(path)))


@functools.cache
def bundled_folder() -> str:
    """Where the presets that come with ftsweep are."""
    spec = importlib.util.find_spec("ftsweep.presets")
    assert spec and spec.origin
    return os.path.dirname(os.path.realpath(spec.origin))
