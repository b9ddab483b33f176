"""Shell text cut into statements and words. Nothing is run or expanded here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Literal, NoReturn

from msgspec import Struct

from ftsweep.errors import InputError, Problem

_OPERATOR = re.compile(r"&&|\|\||;;|\|&|[;|()\n]|&(?!>)")
_REDIRECT = re.compile(r"(?:\d*(?:<<<|<<-?|>>|>&|<&|>\||[<>])|&>>?)(?!\()")
_BLANK = re.compile(r"(?:[ \t\xa0]|\\[ \t]*(?:\n|\Z))+")
_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*|[0-9@*#?$!])|\{([A-Za-z_]\w*|\d+)(?::?-([^{}$`]*))?\})")
_C_STRING = re.compile(r"\$'((?:[^'\\]|\\.)*)'", re.S)
_PLAIN = re.compile(r"[^ \t\xa0\n;&|()<>'\"\\$`]+|\$")
_QUOTED = re.compile(r'[^"\\$`]+|\\[\\"$`\n]?|\$')
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.S)
_ESCAPES = dict(zip("abefnrtv\\'\"", "\a\b\x1b\f\n\r\t\v\\'\"", strict=True))
_OPENERS = {"for", "while", "until", "if", "case", "select", "{"}
_CLOSERS = {"done", "fi", "esac", "}"}
_LEADERS = {"do", "then", "else", "elif", "if", "while", "until", "!", "{"}


class Piece(Struct, frozen=True):
    """Part of a word. `code` is a substitution, which only a shell could give a value."""

    kind: Literal["text", "variable", "code"]
    text: str  # as written, unless it is text
    quoted: bool = False
    name: str = ""
    default: str | None = None


Word = tuple[Piece, ...]


class Statement(Struct, frozen=True):
    """One simple command."""

    words: tuple[Word, ...]
    redirects: tuple[str, ...]
    redirect_starts: tuple[int, ...]
    ending: str  # the operator after it
    line: int
    start: int
    end: int
    inside: str  # the outermost loop, condition or group that it is part of
    closed: bool  # no such block is open after it


def written(word: Word) -> str:
    """A word without its quotes, and with its variables unexpanded."""
    return "".join(piece.text for piece in word)


def statements(text: str, file: str) -> Iterator[Statement]:
    """The text's simple commands. Raises InputError for an unclosed quote or substitution."""
    return _Scanner(text, file).statements()


class _Scanner:
    def __init__(self, text: str, file: str) -> None:
        self.text, self.file, self.at = text, file, 0
        self.blocks: list[str] = []
        self.here_ends: list[str] = []

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def line(self, at: int) -> int:
        return self.text.count("\n", 0, at) + 1

    def unclosed(self, what: str, at: int) -> NoReturn:
        remedy = "Close it, or put a backslash before it."
        raise InputError(
            Problem(f"{what} is never closed", remedy, file=self.file, line=self.line(at))
        )

    def statements(self) -> Iterator[Statement]:
        while self.at < len(self.text):
            words: list[Word] = []
            redirects: list[str] = []
            redirect_starts: list[int] = []
            start = end = self.at
            ending = "\n"
            while self.take(_BLANK) or self.at < len(self.text):
                start = start if words or redirects else self.at
                here = self.at
                if self.take(re.compile(r"#.*|\Z")):
                    continue
                if operator := self.take(_OPERATOR):
                    ending = operator[0]
                    break
                if redirect := self.take(_REDIRECT):
                    self.take(_BLANK)
                    target = written(self.word())
                    redirects.append(self.text[here : self.at])
                    redirect_starts.append(here)
                    if redirect[0] in ("<<", "<<-"):
                        self.here_ends.append(target)
                else:
                    words.append(self.word())
                end = self.at
            if ending == "\n" and self.here_ends:
                end = self.skip_here_documents()
            inside = self.follow_blocks(words, ending)
            if words or redirects or inside:
                end = self.at if ending in "()" else end
                yield Statement(
                    words=tuple(words),
                    redirects=tuple(redirects),
                    redirect_starts=tuple(redirect_starts),
                    ending=ending,
                    line=self.line(start),
                    start=start,
                    end=end,
                    inside=inside,
                    closed=not self.blocks,
                )

    def follow_blocks(self, words: list[Word], ending: str) -> str:
        """Track nesting, and drop from `words` the keywords that come before a command."""
        inside = self.blocks[:1]
        if words and written(words[0]) == "function":
            del words[:2]
        while words:
            first = written(words[0])
            if first in _OPENERS:
                self.blocks.append(first)
                inside = self.blocks[:1]
            elif first in _CLOSERS and self.blocks:
                self.blocks.pop()
            if first not in _LEADERS:
                break
            del words[0]
        if ending == "(":
            self.blocks.append("(")
        elif ending == ")" and self.blocks[-1:] == ["("]:
            self.blocks.pop()
        return "".join(inside or self.blocks[:1])

    def skip_here_documents(self) -> int:
        for end in self.here_ends:
            if not self.take(re.compile(rf"(?:.*\n)*?\t*{re.escape(end)}(?:\n|\Z)")):
                self.unclosed(f"the here-document <<{end}", self.at - 1)
        self.here_ends.clear()
        return self.at

    def word(self) -> Word:
        pieces: list[Piece] = []
        while self.at < len(self.text):
            start, char = self.at, self.text[self.at]
            if char == "'":
                found = self.take(re.compile("'([^']*)'")) or self.unclosed("a ' quote", start)
                pieces.append(Piece("text", found[1], True))
            elif char == '"':
                pieces += self.double_quoted()
            elif char == "\\":
                if self.take(re.compile(r"\\\n")):
                    continue
                if _BLANK.match(self.text, start):  # a line break with spaces after it
                    break
                self.at += 2
                pieces.append(Piece("text", self.text[start + 1], True))
            elif escaped := self.take(_C_STRING):
                pieces.append(Piece("text", _unescape(escaped[1]), True))
            elif self.text.startswith(("<(", ">("), start) or (
                char == "(" and re.fullmatch(r"\w+\+?=", written(tuple(pieces)))  # an array
            ):
                pieces.append(Piece("code", self.bracketed("()")))
            elif piece := self.expansion(quoted=False):
                pieces.append(piece)
            elif plain := self.take(_PLAIN):
                pieces.append(Piece("text", plain[0]))
            else:
                break
        return tuple(pieces)

    def double_quoted(self) -> list[Piece]:
        start, pieces = self.at, [Piece("text", "", True)]
        self.at += 1
        while not self.take(re.compile('"')):
            if piece := self.expansion(quoted=True):
                pieces.append(piece)
                continue
            text = (self.take(_QUOTED) or self.unclosed('a " quote', start))[0]
            if text[0] == "\\" and len(text) == 2:
                text = text[1].strip("\n")
            pieces.append(Piece("text", text, True))
        return pieces

    def expansion(self, quoted: bool) -> Piece | None:
        start = self.at
        if found := self.take(_VARIABLE):
            default = found[3] and found[3].strip("\"'")
            return Piece("variable", found[0], quoted, found[1] or found[2], default)
        if self.text.startswith(("$(", "${"), start):
            return Piece("code", self.bracketed("()" if self.text[start + 1] == "(" else "{}"))
        if self.text.startswith("`", start):
            found = self.take(re.compile("`[^`]*`")) or self.unclosed("a ` substitution", start)
            return Piece("code", found[0])
        return None

    def bracketed(self, pair: str) -> str:
        start, depth = self.at, 0
        token = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*"|\\.|.""", re.S)
        while found := self.take(token):
            if found[0] == pair[0]:
                depth += 1
            elif found[0] == pair[1]:
                depth -= 1
                if not depth:
                    break
        else:
            self.unclosed(self.text[start : start + 2], start)
        return self.text[start : self.at]


def _unescape(body: str) -> str:
    """The text that the inside of `$'...'` stands for. A numbered escape is one byte."""

    def one(escape: re.Match[bytes]) -> bytes:
        code = escape[1].decode("latin-1")
        if len(code) > 1 and code[0] == "u":
            return chr(int(code[1:], 16)).encode(errors="replace")
        if len(code) > 1 and code[0] == "x":
            return bytes([int(code[1:], 16)])
        if code[0] in "01234567":
            return bytes([int(code, 8) % 256])
        return _ESCAPES[code].encode() if code in _ESCAPES else escape[0]

    escapes = rb"\\(x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|[0-7]{1,3}|.)"
    return re.sub(escapes, one, body.encode(), flags=re.S).decode(errors="replace")
