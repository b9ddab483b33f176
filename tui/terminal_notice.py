"""Telling the user's terminal of a notice, so that it reaches them in another window."""

from __future__ import annotations

from collections.abc import Mapping

from ftsweep.logs.terminal_text import printable

_LONGEST = 300  # characters
# By the start of TERM, which crosses SSH. The rest get iTerm2's code, or else just the bell.
_CODES = {
    "xterm-kitty": "99;;{text}",
    **dict.fromkeys(("foot", "rxvt", "xterm-ghostty"), "777;notify;ftsweep;{text}"),
}


def sequence(text: str, environ: Mapping[str, str]) -> str:
    """What to write to the terminal: a desktop notification, and the bell."""
    term = environ.get("TERM", "")
    if term in ("linux", "dumb") or "STY" in environ:  # these would print the code
        return "\a"
    code = next((c for start, c in _CODES.items() if term.startswith(start)), "9;ftsweep: {text}")
    escape = f"\x1b]{code.format(text=printable(text)[:_LONGEST].replace(';', ','))}\x1b\\"
    if "TMUX" in environ:  # it passes this on where allow-passthrough is set
        doubled = escape.replace("\x1b", "\x1b\x1b")
        escape = f"\x1bPtmux;{doubled}\x1b\\"
    return escape + "\a"
