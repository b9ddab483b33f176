"""Following a log that can only be read from its end, by overlapping what was already read."""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ftsweep.backends.contract import LogChunk

# A line and its time in nanoseconds, which is 0 if the service gave none.
Entry = tuple[int, bytes]

# Lines from several streams can arrive out of order. One that is up to this many late is kept.
_WINDOW = 16


class Mark(Struct, frozen=True, omit_defaults=True):
    """How far a log has been read: all lines before the time `floor`, and those `seen` since."""

    floor: int = 0
    seen: tuple[int, ...] = ()

    def reached(self, entries: Iterable[Entry]) -> bool:
        """Whether these entries go back to what was read, so that nothing older is needed."""
        return any(0 < time < self.floor for time, _ in entries)

    def advance(self, entries: Sequence[Entry]) -> tuple[list[Entry], Mark]:
        """The entries that are new, and the mark after them. `entries` are oldest first."""
        recent = [entry for entry in entries if entry[0] >= self.floor]
        held = Counter(self.seen)
        new = []
        for entry in recent:
            key = _fingerprint(entry)
            if held[key]:
                held[key] -= 1
            else:
                new.append(entry)
        if not new:
            return [], self
        floor = min(time for time, _ in recent[-_WINDOW:])
        seen = [_fingerprint(entry) for entry in recent if entry[0] >= floor]
        return new, Mark(floor, (*seen, *held.elements()))


def _fingerprint(entry: Entry) -> int:
    return zlib.crc32(b"%d %b" % entry)


def dated(lines: Sequence[tuple[int | None, bytes]]) -> list[Entry]:
    """Give a line without a time that of the line before it, or at the start, of the next."""
    last = next((time for time, _ in lines if time), 0)
    entries = []
    for time, line in lines:
        last = time or last
        entries.append((last, line))
    return entries


def chunk(entries: Iterable[Entry], cursor: str) -> LogChunk:
    """The entries as the contract wants them, with times in seconds."""
    return LogChunk(tuple((time / 1e9 or None, line) for time, line in entries), cursor)
