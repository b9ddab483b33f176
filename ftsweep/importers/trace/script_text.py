"""What is read from a script's text, or changed in it, before bash is given it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping

from ftsweep import debug
from ftsweep.conventions.secrets import is_secret
from ftsweep.errors import InputError
from ftsweep.importers.shell.tokens import statements

# What stands for the output of a program that was not run, or for a variable with no known value.
MARKER = re.compile(r"@UN(RUN|SET)@([\w.+-]*)@")
BARE_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*|\d)|\{([A-Za-z_]\w*|\d+)(?!:?[-=+?])\W)")
OPTIONAL_NAME = re.compile(r"(?i)extra|args|opts|flags|options")

_OF_A_FILE = re.compile(r"(\d*|&)(>[>|]?(?!&)|<(?![&>]|\s*<))\s*(.*)", re.S)
_TEST = re.compile(r"(?<!\S)\[\[? .*? \]\]?|\btest [^;&|\n]*")
_TO_NOWHERE = re.compile(r"(&?)>>?\s*/dev/null\b")
_COMPARISON = re.compile(r"\(\(.*?\)\)|\[\[.*?\]\]")  # in these, `>` redirects nothing
_OF_BASH = re.compile(
    r"BASH\w*|_|E?UID|FUNCNAME|HOSTNAME|IFS|LINENO|OLDPWD|OPT(ARG|IND)|OSTYPE|PATH|PIPESTATUS"
    r"|PPID|PS\d|PWD|RANDOM|REPLY|SECONDS|SHELLOPTS|ENV"
)


def unknown(name: str) -> str:
    """The marker for a variable."""
    return f"@UNSET@{name}@"


def spelt(marker: re.Match[str]) -> str:
    """A marker as a shell would spell it. That of `date` holds its format, in hexadecimal."""
    if marker[1] == "SET":
        return f"${{{marker[2]}}}"
    if found := re.fullmatch(r"date\+((?:[0-9a-f]{2})+)", marker[2]):
        return f"$(date {shlex.quote(bytes.fromhex(found[1]).decode(errors='replace'))})"
    return f"$({marker[2]})"


def names_in(text: str) -> set[str]:
    """The variables and numbered arguments that a text reads with no default."""
    return {plain or braced for plain, braced in BARE_VARIABLE.findall(text)}


def starting_variables(text: str, environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that a script finds set: those of this shell that it names, and markers.

    A secret or a search path is a marker, because the job has its own. So is a variable that
    nothing sets, unless the script seems to expect that.
    """
    found = {"HOME": environ.get("HOME", "/")}
    for name in set(re.findall(r"\$\{?[#!]?([A-Za-z_]\w*)", text)):
        if _OF_BASH.fullmatch(name):
            continue
        value = environ.get(name)
        if name.endswith("PATH") and not re.search(r"(MODEL|DATA\w*|OUTPUT)_?PATH", name):
            value = value and unknown(name)
        if name.startswith("SLURM_") or (value and is_secret(name, value)):
            value = None if _may_be_unset(name, text) else unknown(name)
        elif value is None and not _may_be_unset(name, text):
            value = None if _is_only_tested(name, text) else unknown(name)
        if value is not None:
            found[name] = value
    return found


def _may_be_unset(name: str, text: str) -> bool:
    """Whether the script sets a variable itself, gives it a default or asks if it is set."""
    extends = re.search(rf"\b{name}=\S*\$\{{?{name}\b(?!:?-)", text) and name.endswith("PATH")
    setter = "for|read|mapfile|readarray|getopts|local"
    sets = rf"(?<![\w$-]){name}(\[.*\])?\+?=|\b({setter})\b[^\n$;]*\b{name}\b"
    asks = rf"""\$\{{{name}:?[-=+]|(-n|! +-z) +"?\$\{{?{name}\b|{name}\}}?"? +!= +(""|'')"""
    return not extends and bool(re.search(f"{sets}|{asks}", text) or OPTIONAL_NAME.search(name))


def _is_only_tested(name: str, text: str) -> bool:
    """Whether a variable only steers the script, as in `[ -z "$QUICK" ]`, and is no value."""
    return name not in names_in(_TEST.sub("", text))


def without_output_files(text: str) -> str:
    """The script with its output sent nowhere. Lines keep their numbers.

    Restricted bash would refuse a command that writes to a file, and skip a whole loop that does.
    Each file's name goes through prelude.sh, which tells of it, and finds an input after a `cd`.
    """
    for start, end, found in reversed(list(_redirections(text))):
        stream, sign, file = found[1], found[2], found[3].replace("\\\n", "").strip()
        if sign == "<":
            new = f'{stream}<"$(_ft_reads {file} _ft_end)"'
        else:
            to = "8" if file.startswith((">(", "/dev/")) else f"$(_ft_writes {file} _ft_end)"
            new = f"2>&8 >&{to}" if stream == "&" else f"{stream}>&{to}"
        lost = text.count("\n", start, end) - new.count("\n")
        text = text[:start] + new + "\\\n" * lost + text[end:]
    text = re.sub(r"\$\( *<(?![<(])", "$(cat ", text)
    text = _TO_NOWHERE.sub(lambda found: ">&8 2>&8" if found[1] else ">&8", text)
    text = re.sub(r"/dev/(tcp|udp)/", "/dev/null/", text)  # bash itself would connect
    return re.sub(r"\bBASH_SOURCE\b(\[0\])?", "0", text)


def without_our_calls(source: str) -> str:
    """A command of that text, with its inputs as the script has them and its outputs as `>&8`."""
    source = re.sub(r"\$\(_ft_writes .*? _ft_end\)", "8", source)
    return re.sub(r'"\$\(_ft_reads (.*?) _ft_end\)"', r"\1", source)


def _redirections(text: str) -> Iterator[tuple[int, int, re.Match[str]]]:
    """The start, end and parts of each redirection to or from a file."""
    comparisons = [found.span() for found in _COMPARISON.finditer(text)]
    with debug.ignoring(InputError):  # bash will say what is wrong
        for statement in statements(text, ""):
            for start, redirect in zip(statement.redirect_starts, statement.redirects, strict=True):
                found = _OF_A_FILE.fullmatch(redirect)
                if found and not any(first < start < last for first, last in comparisons):
                    yield start, start + len(redirect), found
