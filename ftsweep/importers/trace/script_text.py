"""What is read from a script's text, or changed in it, before bash is given it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ftsweep import debug
from ftsweep.conventions.secrets import is_secret
from ftsweep.errors import InputError
from ftsweep.importers.shell.tokens import statements

# What stands for the output of a program that was not run, or for a variable with no known value.
MARKER = re.compile(r"@UN(RUN|SET)@([\w.+-]*)@")
BARE_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*|\d)|\{([A-Za-z_]\w*|\d+)(?!:?[-=+?])\W)")
OPTIONAL_NAME = re.compile(r"(?i)extra|args|opts|flags|options")

_TO_FILE = re.compile(r"(\d*|&)>[>|]?(?!&)\s*(.*)", re.S)
_TO_NOWHERE = re.compile(r"(&?)>>?\s*/dev/null\b")
_COMPARISON = re.compile(r"\(\(.*?\)\)|\[\[.*?\]\]")  # in these, `>` redirects nothing
_OF_BASH = re.compile(
    r"BASH\w*|_|E?UID|FUNCNAME|HOSTNAME|IFS|LINENO|OLDPWD|OPT(ARG|IND)|OSTYPE|PATH|PIPESTATUS"
    r"|PPID|PS\d|PWD|RANDOM|REPLY|SECONDS|SHELLOPTS|ENV"
)


def unknown(name: str) -> str:
    """The marker for a variable."""
    return f"@UNSET@{name}@"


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
            value = unknown(name)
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


def without_output_files(text: str) -> str:
    """The script with its output sent nowhere. Lines keep their numbers.

    Restricted bash would refuse a command that writes to a file, and skip a whole loop that does.
    """
    for start, end, _ in reversed(list(_redirections(text))):
        stream = "2>&8 >&8" if text[start] == "&" else f"{text[start:end].partition('>')[0]}>&8"
        text = text[:start] + stream + "\\\n" * text.count("\n", start, end) + text[end:]
    text = _TO_NOWHERE.sub(lambda found: ">&8 2>&8" if found[1] else ">&8", text)
    text = re.sub(r"/dev/(tcp|udp)/", "/dev/null/", text)  # bash itself would connect
    return re.sub(r"\bBASH_SOURCE\b(\[0\])?", "0", text)


def output_files(text: str) -> set[str]:
    """The files that a script writes by redirection, as it spells them and without quotes."""
    names = (re.sub("[\"']", "", target) for _, _, target in _redirections(text))
    return {name for name in names if not name.startswith(("/dev/", ">("))}


def _redirections(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, end and target of each redirection of output to a file."""
    comparisons = [found.span() for found in _COMPARISON.finditer(text)]
    with debug.ignoring(InputError):  # bash will say what is wrong
        for statement in statements(text, ""):
            for start, redirect in zip(statement.redirect_starts, statement.redirects, strict=True):
                found = _TO_FILE.fullmatch(redirect)
                if found and not any(first < start < last for first, last in comparisons):
                    yield start, start + len(redirect), found[2]
