"""TensorBoard's checksum, CRC-32C, which the standard library lacks.

A byte at a time in Python would take longer than all the rest of reading. So records of one length
are summed side by side: each byte of their states is one large integer, and a table is `translate`.
"""

from __future__ import annotations

from collections.abc import Sequence


def _table_entry(state: int) -> int:
    for _ in range(8):
        state = state >> 1 ^ (0x82F63B78 if state & 1 else 0)
    return state


_TABLE = [_table_entry(byte) for byte in range(256)]
_TABLES = [bytes(entry >> shift & 255 for entry in _TABLE) for shift in (0, 8, 16, 24)]
_FEW = 12  # for so few records, the plain loop is the quicker


def masked_checksums(records: Sequence[bytes]) -> list[int]:
    """The checksum of each of these records, which have one length, as TensorBoard stores it."""
    sums = _side_by_side(records) if len(records) > _FEW else map(_alone, records)
    return [((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF for crc in sums]


def _alone(record: bytes) -> int:
    state = 0xFFFFFFFF
    for byte in record:
        state = state >> 8 ^ _TABLE[state & 255 ^ byte]
    return state ^ 0xFFFFFFFF


def _side_by_side(records: Sequence[bytes]) -> list[int]:
    count, length, joined = len(records), len(records[0]), b"".join(records)
    ones = (1 << 8 * count) - 1
    state = [ones] * 4
    for column in range(length):
        index = (state[0] ^ int.from_bytes(joined[column::length])).to_bytes(count)
        state = [
            higher ^ int.from_bytes(index.translate(table))
            for higher, table in zip((*state[1:], 0), _TABLES, strict=True)
        ]
    parts = ((part ^ ones).to_bytes(count) for part in state)
    return [a | b << 8 | c << 16 | d << 24 for a, b, c, d in zip(*parts, strict=True)]
