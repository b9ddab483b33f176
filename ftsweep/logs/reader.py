"""Any part of a log of any size, found by seeking. Places are byte offsets: nothing is indexed.

The file is opened anew for each request, since that is when NFS looks for new data.
"""

from __future__ import annotations

import os
import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from msgspec import Struct

from ftsweep.logs import terminal_text
from ftsweep.logs.failure_causes import find_error

_CHUNK = 1 << 20
_LONG = 16 << 10  # a longer line is shown by its ends
_SPARE_BYTES = 2 << 20  # the most that is read for lines that are not in view yet
_ANY_COLOUR = re.compile(terminal_text.COLOUR.pattern.encode())
_COLOURS = b"(?:%b)*" % _ANY_COLOUR.pattern


class LogLine(Struct, frozen=True):
    start: int
    end: int
    text: str  # see terminal_text.display


class Page(Struct, frozen=True):
    """Consecutive lines. `stamp` changes whenever the file does, and is None if it is absent."""

    lines: tuple[LogLine, ...] = ()
    size: int = 0
    stamp: tuple[int, int, int] | None = None


class _OpenLog:
    """An open log, at the size that it had when it was opened."""

    def __init__(self, fd: int, size: int, long: deque[tuple[int, int]]) -> None:
        self.fd, self.size, self._long = fd, size, long

    def read(self, start: int, end: int) -> bytes:
        return os.pread(self.fd, max(0, min(end, self.size) - start), start)

    def _long_line_at(self, place: int) -> tuple[int, int] | None:
        return next((span for span in tuple(self._long) if span[0] <= place <= span[1]), None)

    def _remember(self, start: int, clear_to: int) -> None:
        """Note a long stretch with no line end, so that it is not searched again."""
        if clear_to - start > 4 * _LONG and not self._long_line_at(clear_to):
            self._long.appendleft((start, clear_to))

    def start_of(self, place: int) -> int:
        """Where the line that holds the byte at `place` starts."""
        high, step = place, 2048
        while high > 0:
            if span := self._long_line_at(high):
                high = span[0]
                break
            low = max(0, high - step)
            base = max(0, low - terminal_text.LOOK_BEHIND)
            data = self.read(base, high)
            found = data.rfind(b"\n", low - base)
            while found >= 0 and not terminal_text.LINE_END.match(data, found):
                found = data.rfind(b"\n", low - base, found)
            if found >= 0:
                high = base + found + 1
                break
            high, step = low, min(step * 4, _CHUNK)
        self._remember(high, place)
        return high

    def end_of(self, start: int) -> int:
        """Where the line that starts at `start` ends."""
        low, step, end = start, 2048, self.size
        if span := self._long_line_at(start):
            low = span[1]
        while low < self.size:
            base = max(0, low - terminal_text.LOOK_BEHIND)
            data = self.read(base, low + step)
            first = data.find(b"\n", low - base)
            if first >= 0 and (match := terminal_text.LINE_END.search(data, first)):
                end = base + match.end()
                break
            low, step = low + step, min(step * 4, _CHUNK)
        self._remember(start, end - 1)
        return end

    def line(self, start: int, end: int, focus: int | None = None) -> LogLine:
        """A line as it is shown. Of a long one, only its ends, or the part around `focus`."""
        if end - start <= _LONG:
            return LogLine(start, end, terminal_text.display(self.read(start, end)))
        tail = self.read(end - _LONG, end)
        redraw = terminal_text.REDRAW.search(tail.rstrip())
        if redraw:
            return LogLine(start, end, terminal_text.display(tail[redraw.start() :]))
        part = _LONG // 4
        gap = f"\x1b[0;7m[… a line of {end - start:,} bytes …]\x1b[0m"
        if focus is not None and start + part // 2 < focus < end:
            return LogLine(
                start, end, gap + _excerpt(self.read(focus - 24, min(end, focus + part)))
            )
        return LogLine(
            start, end, _excerpt(self.read(start, start + part)) + gap + _excerpt(tail[-part:])
        )

    def chunks(self, place: int, backwards: bool, overlap: int) -> Iterator[tuple[int, bytes]]:
        if backwards:
            for high in range(place, 0, -_CHUNK):
                low = max(0, high - _CHUNK)
                yield low, self.read(low, min(place, high + overlap))
        else:
            for low in range(place, self.size, _CHUNK):
                yield low, self.read(low, low + _CHUNK + overlap)


def _excerpt(data: bytes) -> str:
    """Part of a line, which may start inside a character."""
    return terminal_text.display(data.lstrip(bytes(range(0x80, 0xC0))))


def search_pattern(text: str) -> re.Pattern[str]:
    """Matches `text` in a displayed line: in any letter case, unless it has a capital."""
    return re.compile(re.escape(text), re.IGNORECASE if text == text.lower() else 0)


def _finder(text: str) -> Callable[[bytes], Iterator[int]]:
    """Finds `text` in raw bytes, also where a change of colour falls inside it."""
    fold = text == text.lower()

    def spellings(letter: str) -> bytes:
        forms = {letter, letter.upper()} if fold and not letter.isascii() else {letter}
        return b"(?:%b)" % b"|".join(re.escape(form.encode(errors="replace")) for form in forms)

    letters = [spellings(letter) for letter in text]
    whole, broken = re.compile(b"".join(letters)), re.compile(_COLOURS.join(letters))

    def find(data: bytes) -> Iterator[int]:
        pattern = broken if b"\x1b" in data and _ANY_COLOUR.search(data) else whole
        return (match.start() for match in pattern.finditer(data.lower() if fold else data))

    return find


class LogFile:
    """Pages and searches of one log. Each call blocks, and raises OSError if it cannot read."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._stamp = (0, 0, 0)
        # Long stretches with no line end, so that following a bar costs only its new bytes.
        self._long: deque[tuple[int, int]] = deque(maxlen=64)

    @contextmanager
    def _open(self) -> Iterator[tuple[_OpenLog, tuple[int, int, int]]]:
        with open(self.path, "rb", buffering=0) as file:
            stat = os.fstat(file.fileno())
            stamp = (stat.st_ino, stat.st_size, stat.st_mtime_ns)
            grown = stamp[0] == self._stamp[0] and stamp[1] > self._stamp[1]
            if stamp != self._stamp and not grown:
                self._long = deque(maxlen=64)
            self._stamp = stamp
            yield _OpenLog(file.fileno(), stat.st_size, self._long), stamp

    def page(self, place: int | None, rows: int, spare: int = 0, known: Page | None = None) -> Page:
        """`rows` lines on each side of `place`; the last `rows` for None or a place past the end.

        Up to `spare` more on each side are added while they are cheap. If the file has not changed
        since the page `known`, that is returned.
        """
        try:
            with self._open() as (log, stamp):
                if known and known.stamp == stamp:
                    return known
                middle = log.size if place is None or place >= log.size else log.start_of(place)
                found: deque[LogLine] = deque()
                low = high = middle
                for count in range(rows + spare):
                    if low <= 0 or (count >= rows and middle - low > _SPARE_BYTES):
                        break
                    found.appendleft(log.line(log.start_of(low - 1), low))
                    low = found[0].start
                for count in range(rows + spare):
                    if high >= log.size or (count >= rows and high - middle > _SPARE_BYTES):
                        break
                    found.append(log.line(high, log.end_of(high), place))
                    high = found[-1].end
                return Page(tuple(found), log.size, stamp)
        except (FileNotFoundError, NotADirectoryError):
            return Page()

    def search(
        self, text: str, place: int, backwards: bool = False, stop: threading.Event | None = None
    ) -> int | None:
        """The offset of the nearest match from `place` on, or before it.

        A match in a state of a progress bar that was drawn over does not count.
        """
        find, shown = _finder(text), search_pattern(text)
        with self._open() as (log, _):
            passed = range(0)
            for base, data in log.chunks(min(place, log.size), backwards, 4096):
                if stop and stop.is_set():
                    return None
                hits = (base + hit for hit in find(data))
                for hit in reversed(list(hits)) if backwards else hits:
                    if hit not in passed:
                        start = log.start_of(hit)
                        line = log.line(start, log.end_of(start), hit)
                        if shown.search(terminal_text.plain(line.text)):
                            return hit
                        passed = range(line.start, line.end)
        return None

    def first_error(self, stop: threading.Event | None = None) -> int | None:
        """The offset of the first real error."""
        with self._open() as (log, _):
            place = 0
            while not (stop and stop.is_set()) and (data := log.read(place, place + _CHUNK)):
                if (found := find_error(data)) is not None:
                    return place + found
                if len(data) < _CHUNK:
                    break
                # Start the next chunk at a line, early enough for an error that spans the cut.
                place += data.rfind(b"\n", _CHUNK // 2, _CHUNK - _LONG) + 1 or _CHUNK - _LONG
        return None
