"""The debug log: swallowed errors and outside calls, written to a file if FTSWEEP_DEBUG is set."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import logging

VARIABLE = "FTSWEEP_DEBUG"
_DEFAULT_FILE = "~/ftsweep-debug.log"
_FORMAT = "%(asctime)s %(process)d %(module)s:%(lineno)d %(message)s"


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
    setting = os.environ.get(VARIABLE, "")
    if setting in ("", "0"):
        return None
    return _open(_DEFAULT_FILE if setting == "1" else setting)


@functools.cache
def _open(path: str) -> logging.Logger | None:
    """None if the file cannot be opened: a debug log must never stop the work."""
    import logging

    try:
        handler = logging.FileHandler(os.path.expanduser(path), errors="backslashreplace")
    except OSError:
        return None
    handler.setFormatter(logging.Formatter(_FORMAT))
    logger = logging.Logger("ftsweep", logging.DEBUG)
    logger.addHandler(handler)
    return logger
