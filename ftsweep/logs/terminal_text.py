"""A log's bytes as lines that are safe to show: one per bar, colours kept, other escapes gone."""

from __future__ import annotations

import codecs
import re

# A nested progress bar writes "\n", itself, and ESC[A to go back up, for every update. A newline
# that only undoes such a step up ends no line. The look-behind is at most LOOK_BEHIND bytes.
LINE_END = re.compile(rb"\n(?<!\x1b\[A\n)(?<!\x1b\[A\x1b\[A\n\n)(?<!(?:\x1b\[A){3}\n\n\n)")
LOOK_BEHIND = 12
REDRAW = re.compile(rb"[\r\n]|\x1b\[[0-9]{0,3}[AG]")

_COLOUR = re.compile(r"(\x1b\[[0-9;]{0,64}m)")
_OTHER = re.compile(
    r"(?:\x1b[\]PX^_k]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c]*"  # titles, clipboard, device strings
    r"|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]?"
    r"|\x1b[ -/]*[0-~]?"
    r"|[\x00-\x07\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff]"
)
_BACKSPACES = re.compile("(\x08+)")


def display(raw: bytes) -> str:
    """What one line shows in the end. The only escapes left in it set colours."""
    ended = raw.endswith(b"\n")
    for state in reversed(REDRAW.split(raw)):
        # Only the last state can stop inside a character, which the next write will complete.
        text = codecs.getincrementaldecoder("utf-8")("replace").decode(state, final=ended)
        shown = _clean(text)
        if plain(shown).strip():
            return shown
    return ""


def plain(shown: str) -> str:
    """A displayed line without its colours."""
    return _COLOUR.sub("", shown)


def split(data: bytes) -> list[bytes]:
    """The raw lines of `data`, each with its line end. The last may have none."""
    ends = [match.end() for match in LINE_END.finditer(data)]
    lines = [data[start:end] for start, end in zip([0, *ends], [*ends, len(data)], strict=True)]
    return lines if lines[-1] else lines[:-1]


def _clean(text: str) -> str:
    if text.isprintable():
        return text
    pieces = _COLOUR.split(text)
    column = 0
    for index in range(0, len(pieces), 2):
        piece = _erase(_OTHER.sub("", pieces[index]))
        indent = column % 8
        pieces[index] = (" " * indent + piece).expandtabs()[indent:]
        column += len(pieces[index])
    return "".join(pieces)


def _erase(text: str) -> str:
    kept = ""
    for part in _BACKSPACES.split(text):
        kept = kept[: -len(part)] if part.startswith("\x08") else kept + part
    return kept


_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str, keep: str = "") -> str:
    """With control characters written as escapes, apart from those in `keep`."""
    return _CONTROL.sub(lambda found: found[0] if found[0] in keep else repr(found[0])[1:-1], text)
