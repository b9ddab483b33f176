"""Data to stdout and messages to stderr, with no control character of a user's let through."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Sequence

import click

from ftsweep.errors import InputError, Problem
from ftsweep.logs import terminal_text


def printable(text: str) -> str:
    return terminal_text.printable(text, keep="\n\t")


def say(message: str) -> None:
    click.echo(printable(message), err=True)


def show(text: str) -> None:
    click.echo(printable(text))


def warn(problems: Iterable[Problem]) -> None:
    for problem in problems:
        say(f"warning [{problem.code}]: {problem}" if problem.code else f"warning: {problem}")


def show_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """One line a row, never wrapped or cut, so that it also suits grep and `less -S`."""
    lines = [list(map(terminal_text.printable, row)) for row in (header, *rows)]
    widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
    padded = (
        "  ".join(cell + " " * (n - _width(cell)) for cell, n in zip(line, widths, strict=True))
        for line in lines
    )
    click.secho(next(padded).rstrip(), bold=True)
    click.echo("".join(f"{line.rstrip()}\n" for line in padded), nl=False)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def confirm(question: str, yes: bool) -> None:
    """Return only if the user agrees."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise InputError(Problem(f'there is no terminal to ask "{question}"', "Add --yes."))
    if not click.confirm(printable(question), err=True):
        say("Nothing was changed.")
        sys.exit(1)
