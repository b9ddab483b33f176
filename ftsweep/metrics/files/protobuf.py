"""Just enough of Protocol Buffers' wire format to pick fields out of a message."""

from __future__ import annotations

from collections.abc import Iterator

_FIXED_SIZES = {1: 8, 5: 4}  # by wire type


def fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Each field's number and its bytes. Raises ValueError if it is no message."""
    at = 0
    while at < len(message):
        key, start = varint(message, at)
        if key & 7 == 0:
            at = varint(message, start)[1]
        elif key & 7 == 2:
            size, start = varint(message, start)
            at = start + size
        elif key & 7 in _FIXED_SIZES:
            at = start + _FIXED_SIZES[key & 7]
        else:
            raise ValueError("an unknown wire type")
        if at > len(message):
            raise ValueError("a field is cut short")
        yield key >> 3, message[start:at]


def varint(data: bytes, at: int = 0) -> tuple[int, int]:
    """The whole number that starts at `at`, and where it ends. Raises ValueError if none does."""
    number = shift = 0
    for byte in data[at : at + 10]:
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            return number, at + shift // 7
    raise ValueError("a number is cut short")
