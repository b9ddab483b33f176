"""Writing a file that belongs to the user: whole, or not at all."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from ftsweep.errors import Place
from ftsweep.runner import records


def write_whole(target: str | Path, text: str | bytes, overwrite: bool = True) -> None:
    """Write a file in one step. An old file keeps its mode, and a link is written through.

    Raises InputError.
    """
    try:
        path = os.path.realpath(target)
        temporary = os.path.join(os.path.dirname(path), f".ftsweep-{os.urandom(6).hex()}")
        try:
            with open(temporary, "xb") as file:
                if os.path.exists(path):
                    os.chmod(temporary, stat.S_IMODE(os.stat(path).st_mode))
                file.write(
                    text.encode(errors="backslashreplace") if isinstance(text, str) else text
                )
                file.flush()
                os.fsync(file.fileno())
            if not overwrite and os.path.exists(path):
                raise Place(file=path).error("it has just been created", "Save again.")
            os.replace(temporary, path)
        finally:
            records.discard(temporary)
    except (OSError, ValueError) as error:
        message = f"cannot be written: {getattr(error, 'strerror', None) or error}"
        raise Place(file=str(target)).error(message, "Choose another place.") from None
