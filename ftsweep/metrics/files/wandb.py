"""Read the history in a W&B run's `.wandb` file.

After a header it is LevelDB's log: blocks of 32 KiB, in which a record is one or more fragments.
A fragment is a checksum, a length, a type and data. The format is W&B's private one.
"""

from __future__ import annotations

import struct
from typing import ClassVar
from zlib import crc32

from ftsweep import debug
from ftsweep.conventions.metrics import STEPS
from ftsweep.metrics.files.protobuf import fields
from ftsweep.metrics.files.reader import Reader
from ftsweep.metrics.record import as_number
from ftsweep.metrics.source import Scope

_MAGIC = b":W&B\xe1\xbe\x00"  # its last byte is the format's version
_BLOCK = 32_768
_FRAGMENT = struct.Struct("<IHB")
_WHOLE, _FIRST, _LAST = 1, 2, 4
_LARGEST_RECORD = 4 << 20
_HISTORY = 2  # a field of a record
_ITEM = 1  # of a history row
_KEYS, _JSON = (1, 2), 16  # of an item: its key, or the parts of a nested one, and its value


class WandbReader(Reader):
    TITLE: ClassVar[str] = "W&B"

    unfinished: bytes = b""  # the fragments of a record so far
    has_own_steps: bool = False  # rows hold the trainer's step
    skips_steps: bool = False  # `_step` was chosen by the script, and does not just count calls
    next_row: int = 0

    @property
    def is_counted(self) -> bool:
        return not (self.has_own_steps or self.skips_steps)

    def consume(self, data: bytes, left: int, scope: Scope) -> int:
        if not self.offset:
            if len(data) >= len(_MAGIC) and not data.startswith(_MAGIC):
                self.problem = "it is not in the version of W&B's format that ftsweep knows"
            return len(_MAGIC) if data.startswith(_MAGIC) else 0
        at = 0
        while at + _FRAGMENT.size <= len(data):
            room = _BLOCK - (self.offset + at) % _BLOCK
            if room < _FRAGMENT.size:  # padding
                at += room
                continue
            checksum, length, kind = _FRAGMENT.unpack_from(data, at)
            end = at + _FRAGMENT.size + length
            if end > len(data) and end - at <= room:
                break
            if end - at <= room and crc32(data[end - length - 1 : end]) == checksum:
                self._fragment(kind, data[end - length : end])
                at = end
            elif self.is_damaged(at, scope) and at + room <= left:
                self.unfinished, at = b"", at + room
            else:
                break
        return at

    def _fragment(self, kind: int, data: bytes) -> None:
        if kind in (_WHOLE, _FIRST):
            self.unfinished = data
        elif self.unfinished:
            self.unfinished += data
        if kind in (_WHOLE, _LAST):
            with debug.ignoring(ValueError):
                if history := dict(fields(self.unfinished)).get(_HISTORY):
                    self._row(_numbers(history))
        if kind in (_WHOLE, _LAST) or len(self.unfinished) > _LARGEST_RECORD:
            self.unfinished = b""

    def _row(self, row: dict[str, float]) -> None:
        numbers = {name: value for name, value in row.items() if not name.startswith("_")}
        self.has_own_steps |= not numbers.keys().isdisjoint(STEPS)
        if "_step" in row and not self.has_own_steps:
            self.skips_steps |= row["_step"] != self.next_row
            numbers["_step"] = row["_step"]
        self.next_row += 1
        if 0 < row.get("_timestamp", 0) < 1e11:
            self.written = row["_timestamp"]
            self.begun = self.begun or self.written
        self.add(numbers)


def _numbers(history: bytes) -> dict[str, float]:
    """The numbers in a row. Histograms, images and tables are objects that have a `_type`."""
    items: dict[tuple[bytes, ...], bytes] = {}
    for number, message in fields(history):
        if number == _ITEM:
            item = list(fields(message))
            items[tuple(part for n, part in item if n in _KEYS)] = dict(item).get(_JSON, b"")
    media = {key[:-1] for key in items if key[-1:] == (b"_type",) and key[1:]}
    numbers = {}
    for key, text in items.items():
        value = as_number(text.decode(errors="replace").strip('"'))
        if value is not None and not any(key[:n] in media for n in range(1, len(key))):
            numbers[b"/".join(key).decode(errors="replace")] = value
    return numbers
