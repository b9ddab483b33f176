"""Make text safe for a terminal. Escape sequences and unsafe characters are defined only here.

A user's text goes through `printable`, which hides nothing. A line of a log goes through `display`
to be shown, or through `words` to be parsed or quoted.
"""

from __future__ import annotations

import codecs
import re

# A nested progress bar writes "\n", itself, and ESC[A to go back up, for every update. A newline
# that only undoes such a step up ends no line. The look-behind is at most LOOK_BEHIND bytes.
LINE_END = re.compile(rb"\n(?<!\x1b\[A\n)(?<!\x1b\[A\x1b\[A\n\n)(?<!(?:\x1b\[A){3}\n\n\n)")
LOOK_BEHIND = 12
REDRAW = re.compile(rb"[\r\n]|\x1b\[[0-9]{0,3}[AG]")  # what follows it is drawn over the line

COLOUR = re.compile(r"\x1b\[[0-9;]{0,64}m")
# Controls, the characters that reorder or break a line, and the surrogates of undecodable names.
UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPE = (
    r"(?:\x1b[\]PX^_k]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c]*"  # titles, clipboard, device strings
    r"|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]?"  # colours, cursor moves, modes
    r"|\x1b[ -/]*[0-~]?"
)
# What a log loses. Tabs and backspaces are left, since they move the text around them.
_INVISIBLE = re.compile(rf"{_ESCAPE}|{UNSAFE.pattern}(?<![\t\x08])|\ufeff")
_AROUND_COLOURS = re.compile(f"({COLOUR.pattern})")
_BACKSPACES = re.compile("(\x08+)")


def printable(text: str, keep: str = "") -> str:
    """The text with its unsafe characters spelt out, as in `\\x1b`, apart from those in `keep`."""
    if text.isprintable():
        return text
    return UNSAFE.sub(lambda found: found[0] if found[0] in keep else repr(found[0])[1:-1], text)


def display(raw: bytes) -> str:
    """What one line of a log shows in the end. The only escapes left in it set colours."""
    ended = raw.endswith(b"\n")
    for state in reversed(REDRAW.split(raw)):
        # Only the last state can stop inside a character, which the next write will complete.
        text = codecs.getincrementaldecoder("utf-8")("replace").decode(state, final=ended)
        shown = _lay_out(text)
        if plain(shown).strip():
            return shown
    return ""


def words(line: bytes) -> str:
    """One line of a log with no escapes at all. Unlike `display`, it redraws nothing."""
    text = line.decode(errors="replace")
    if text.isprintable():
        return text
    return _INVISIBLE.sub("", text).replace("\x08", "").replace("\t", "    ")


def plain(text: str) -> str:
    """The text without its colours."""
    return COLOUR.sub("", text)


def split(data: bytes) -> list[bytes]:
    """The raw lines of `data`, each with its line end. The last may have none."""
    ends = [match.end() for match in LINE_END.finditer(data)]
    lines = [data[start:end] for start, end in zip([0, *ends], [*ends, len(data)], strict=True)]
    return lines if lines[-1] else lines[:-1]


def _lay_out(text: str) -> str:
    """Keep the colours, drop the other escapes, and carry out tabs and backspaces."""
    if text.isprintable():
        return text
    pieces = _AROUND_COLOURS.split(text)  # text at the even places, colours at the odd ones
    column = 0
    for index in range(0, len(pieces), 2):
        piece = _apply_backspaces(_INVISIBLE.sub("", pieces[index]))
        indent = column % 8
        pieces[index] = (" " * indent + piece).expandtabs()[indent:]
        column += len(pieces[index])
    return "".join(pieces)


def _apply_backspaces(text: str) -> str:
    kept = ""
    for part in _BACKSPACES.split(text):
        kept = kept[: -len(part)] if part.startswith("\x08") else kept + part
    return kept
