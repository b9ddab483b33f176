"""Read a stretch of a log in pieces, so that its size costs no memory."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import BinaryIO

_CHUNK = 100_000  # malloc maps a larger buffer afresh each time, and its page faults cost a tenth


def read_chunks(log: BinaryIO, start: int, stop: int) -> Iterator[bytes]:
    while start < stop and (chunk := os.pread(log.fileno(), min(_CHUNK, stop - start), start)):
        start += len(chunk)
        yield chunk
