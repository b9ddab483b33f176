"""The only module here that touches the disk."""

from __future__ import annotations

import functools
import importlib.util
import os
from pathlib import Path

from ftsweep.errors import Place
from ftsweep.language.decoding import decode
from ftsweep.language.preset import Preset, parse_preset
from ftsweep.language.scalars import MAX_BYTES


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


def read_preset(path: str | Path) -> Preset:
    format = "toml" if str(path).lower().endswith(".toml") else "yaml"
    return parse_preset(read_text(path, MAX_BYTES), str(path), format)


def exists(path: str) -> bool:
    return os.path.exists(path)


def is_file(path: str) -> bool:
    return os.path.isfile(path)


def real(path: str | Path) -> str:
    return os.path.realpath(path)


def absolute(path: str, start: str) -> str:
    return os.path.normpath(os.path.join(start, os.path.expanduser(path)))


@functools.cache
def bundled_folder() -> str:
    spec = importlib.util.find_spec("ftsweep.presets")
    assert spec and spec.origin
    return os.path.dirname(real(spec.origin))
