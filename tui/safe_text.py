"""What the terminal can show, and the last filter that every line passes on its way there.

Screens write Unicode freely. Where the locale is not UTF-8, `Printable` turns each character into
ASCII of the same width, so nothing needs a second layout.
"""

from __future__ import annotations

import os
import re
import sys
import unicodedata
from functools import lru_cache

from rich.cells import cell_len
from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from ftsweep.logs.terminal_text import UNSAFE, printable

_STAND_INS = {
    "-": "─╌╍┄┅╴╶╸╺–—−▔▄▅",
    "_": "▁",
    "|": "│┃║╎╏┆┇▏▎▕▌▐▊▋▍",
    "*": "●•◆★",
    "o": "○◇",
    ">": "›▶▸►→❯",
    "<": "‹◀◂◄←",
    "^": "▲▴↑▇",
    "v": "▼▾↓",
    "x": "×✗✘",
    "+": "✓✔",
    "~": "…≈±",
    "#": "█▉▓■",
    "=": "━═▆▀▒",
    ".": "░·▂▃",
    "'": "‘’",
    '"': "“”",
    "/": "🔎",
}
_ASCII = {glyph: plain for plain, glyphs in _STAND_INS.items() for glyph in glyphs}
_WIDE = re.compile("[^\x00-\x7f]")


def ascii_only() -> bool:
    """True unless the user's locale is UTF-8. FTSWEEP_ASCII=1 or 0 overrules the locale."""
    env = os.environ
    if forced := env.get("FTSWEEP_ASCII"):
        return forced != "0"
    # Under LANG=C, Python itself sets LC_CTYPE to UTF-8, which says nothing about the terminal.
    coerced = sys.flags.utf8_mode and "PYTHONUTF8" not in env and env.get("LC_CTYPE") == "C.UTF-8"
    locale = env.get("LC_ALL") or ("" if coerced else env.get("LC_CTYPE")) or env.get("LANG", "")
    return "utf8" not in locale.lower().replace("-", "")


def no_colour() -> bool:
    return bool(os.environ.get("NO_COLOR"))


def literal(text: str, lines: bool = False) -> str:
    """A user's text with its control characters spelt out. With `lines`, newlines are kept."""
    return printable(text, keep="\n" if lines else "")


@lru_cache(4096)
def _stand_in(character: str) -> str:
    if character in _ASCII:
        plain = _ASCII[character]
    elif "\u2500" <= character <= "\u257f":
        plain = "+"
    elif "\u2580" <= character <= "\u259f" or "\u2801" <= character <= "\u28ff":
        plain = "*"
    elif character.isspace() or character == "\u2800":
        plain = " "
    else:
        letter = unicodedata.normalize("NFKD", character)[0]
        plain = letter if letter.isascii() else "?"
    width = cell_len(character)
    return plain.ljust(width)[:width]


class Printable(LineFilter):
    """Lets no control character reach the terminal, and with `ascii` nothing but ASCII."""

    def __init__(self, ascii: bool) -> None:
        super().__init__()
        self.ascii = ascii

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        return [
            segment
            if (text := self._clean(segment.text)) is segment.text
            else Segment(text, segment.style)
            for segment in segments
        ]

    def _clean(self, text: str) -> str:
        if not text.isprintable():
            text = UNSAFE.sub(lambda match: "?" * cell_len(match[0]), text)
        if self.ascii and not text.isascii():
            text = _WIDE.sub(lambda match: _stand_in(match[0]), text)
        return text
