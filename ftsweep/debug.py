"""The debug log: swallowed errors and outside calls, written to a file if FTSWEEP_DEBUG is set."""

from __future__ import annotations

import contextlib
import functools
import os
import stat
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import logging

VARIABLE = "FTSWEEP_DEBUG"
_DEFAULT_FILE = "~/ftsweep-debug.log"
_FORMAT = "%(asctime)s %(process)d %(place)s %(message)s"


def log(message: str, *values: object) -> None:
    """Add a line, with `values` put into the message's `%s`. Never pass a secret."""
    if logger := _logger():
        logger.debug(message, *values, stacklevel=2)


def swallowed(error: BaseException) -> None:
    """Note an error that the caller goes on without."""
    if logger := _logger():
        logger.debug("went on after %s: %s", type(error).__name__, error, stacklevel=2)


@contextlib.contextmanager
def ignoring(*kinds: type[BaseException]) -> Iterator[None]:
    """Like `contextlib.suppress`, but the error reaches the debug log."""
    try:
        yield
    except kinds as error:
        if logger := _logger():
            logger.debug("went on after %s: %s", type(error).__name__, error, stacklevel=3)


def _logger() -> logging.Logger | None:
    path = _pin_path()
    return _open(path) if path else None


def _pin_path() -> str:
    """The log's absolute path, or nothing if the log is off.

    The path is written back to the variable, so that it names the same file after a change of
    folder, and in the background processes that inherit it.
    """
    setting = os.environ.get(VARIABLE, "")
    if setting in ("", "0"):
        return ""
    if not os.path.isabs(setting):
        path = os.path.expanduser(_DEFAULT_FILE if setting == "1" else setting)
        with contextlib.suppress(OSError):  # the working folder is gone, which `_open` will say
            setting = os.environ[VARIABLE] = os.path.abspath(path)
    return setting


@functools.cache
def _open(path: str) -> logging.Logger | None:
    """A logger for that file, or None if it cannot be opened. A log must never stop the work."""
    import logging  # late: it is slow to import, and the log is usually off

    from ftsweep.conventions.secrets import without_secrets

    class Handler(logging.StreamHandler):  # type: ignore[type-arg]
        def format(self, record: logging.LogRecord) -> str:
            folder = os.path.basename(os.path.dirname(record.pathname))
            record.place = f"{folder}/{record.filename}:{record.lineno}"
            # No secret is ever passed, but an error can quote one.
            return _one_line(without_secrets(super().format(record), os.environ.copy()))

        def handleError(self, record: logging.LogRecord) -> None:
            """Drop the line. On a full disk, the default would print a traceback for each."""

    try:
        file = open(path, "a", encoding="utf-8", opener=_open_private)  # noqa: SIM115
    except OSError as error:
        print(f"warning: {VARIABLE}: {path} cannot be written: {error.strerror}", file=sys.stderr)
        return None
    handler = Handler(file)
    handler.setFormatter(logging.Formatter(_FORMAT))
    logger = logging.Logger("ftsweep", logging.DEBUG)
    logger.addHandler(handler)
    return logger


def _open_private(path: str, flags: int) -> int:
    descriptor = os.open(path, flags, 0o600)
    if stat.S_ISREG(os.fstat(descriptor).st_mode):  # not a terminal or /dev/null
        with contextlib.suppress(OSError):  # some mounts have no modes
            os.fchmod(descriptor, 0o600)  # it may have been there already
    return descriptor


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


_pin_path()  # now, before the environment is recorded or the folder changes
