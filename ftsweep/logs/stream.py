"""A log as a stream of new output, for printing."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ftsweep.logs.reader import LogFile
from ftsweep.logs.terminal_text import display, split

_CHUNK = 1 << 20


class Stream:
    """Gives what a log has gained since the last read, from its start or its last `tail` lines.

    With `clean`, that is whole lines in which only colours survive; otherwise the raw bytes.
    """

    def __init__(self, path: str, tail: int | None = None, clean: bool = False) -> None:
        self.path = path
        self.clean = clean
        self.missing = not os.path.exists(path)
        self._offset = 0
        self._partial = b""
        if tail is not None and not self.missing:
            lines = LogFile(path).page(None, tail).lines if tail else ()
            self._offset = lines[0].start if lines else os.path.getsize(path)

    def read(self, last: bool = False) -> Iterator[bytes]:
        """What is new. The `last` read also gives a line that has no end."""
        try:
            with open(self.path, "rb") as file:
                self.missing = False
                file.seek(self._offset)
                while data := file.read(_CHUNK):
                    self._offset += len(data)
                    yield self._cleaned(data) if self.clean else data
        except FileNotFoundError:
            return
        if last and self._partial:
            yield self._cleaned(b"\n")

    def _cleaned(self, data: bytes) -> bytes:
        whole, end, partial = (self._partial + data).rpartition(b"\n")
        self._partial = partial[-_CHUNK:]
        lines = map(display, split(whole + end)) if end else ()
        text = "".join(f"{line}\x1b[0m\n" if "\x1b" in line else f"{line}\n" for line in lines)
        return text.encode(errors="replace")
