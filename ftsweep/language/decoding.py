"""Bytes to text, however an editor saved them."""

from __future__ import annotations

import codecs

from ftsweep.errors import Place

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes, file: str) -> str:
    """The text, with `\\n` line ends and no byte-order mark. Raises InputError."""
    encoding = _encoding(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        place = Place(file=file, line=data.count(b"\n", 0, error.start) + 1)
        raise place.error(
            f"the byte 0x{data[error.start]:02x} is not {encoding.upper()}, so this file is in "
            "another encoding, such as Windows-1252, or is not text",
            "Save it as UTF-8.",
        ) from None
    if "\0" in text:
        raise Place(file=file).error("this is not a text file", "Give a file saved as UTF-8.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:8]
    if len(start) == 8 and not any(start[1::2]) and all(start[::2]):
        return "utf-16-le"
    if len(start) == 8 and not any(start[::2]) and all(start[1::2]):
        return "utf-16-be"
    return "utf-8"
