"""A failed read or write, as an error that says what happened and what will help."""

from __future__ import annotations

import contextlib
import errno
from collections.abc import Iterator
from pathlib import Path

from ftsweep.errors import Problem, StoreError
from ftsweep.runner.records import PASSING
from ftsweep.runner.room import FULL

_ELSEWHERE = "set FTSWEEP_HOME to a folder"
_NO_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EMLINK)
_REMEDIES = {
    **dict.fromkeys(FULL, "Free some space or remove some files there; then try again."),
    **dict.fromkeys(PASSING, "The file server may be busy or restarting; try again."),
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM),
        f"Check its owner and permissions, or {_ELSEWHERE} of your own.",
    ),
    errno.EROFS: f"Use a host that can write there, or {_ELSEWHERE} that is writable.",
}


class Unavailable(StoreError):
    """A read or write failed, and may work later. It says nothing about what is stored."""


class Unwritable(Unavailable):
    """A write failed."""


def explain(error: OSError, path: Path | str, verb: str) -> Problem:
    """The problem that `path` cannot be "read" or "written"."""
    why = error.strerror or str(error)
    remedy = _REMEDIES.get(error.errno or 0, "Run `ftsweep doctor`; then try again.")
    if error.filename2 and error.errno in _NO_LINKS:
        why = f"its file system makes no hard links ({why})"
        remedy = f"The records need them, so {_ELSEWHERE} on another file system."
    return Problem(f"cannot be {verb}: {why}", remedy, file=str(path))


@contextlib.contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Turn a failed write into a StoreError that names the place."""
    try:
        yield
    except OSError as error:
        raise Unwritable(explain(error, path, "written")) from None
