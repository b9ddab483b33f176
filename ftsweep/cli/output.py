"""Data to stdout and messages to stderr, with no control character of a user's let through."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click

from ftsweep.errors import InputError, Problem
from ftsweep.logs import terminal_text

if TYPE_CHECKING:
    from ftsweep.results.status import SweepStatus


def printable(text: str) -> str:
    return terminal_text.printable(text, keep="\n\t")


def say(message: str) -> None:
    """Print a message, to stderr."""
    click.echo(printable(message), err=True)


def show(text: str) -> None:
    """Print data, to stdout."""
    click.echo(printable(text))


def warn(problems: Iterable[Problem]) -> None:
    for problem in problems:
        say(f"warning [{problem.code}]: {problem}" if problem.code else f"warning: {problem}")


def report_staleness(status: SweepStatus) -> None:
    """Say if the backend could not be asked, and whatever else qualifies this status."""
    if status.unreachable:
        age = f", from {time.time() - status.polled:,.0f} s ago" if status.polled else ""
        say(f"warning: these are the last known states{age}. {status.unreachable}")
    for notice in status.notices:
        say(f"note: {notice}")


def show_json(data: object) -> None:
    click.echo(json.dumps(data, indent=2))


def show_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print one line a row, never wrapped or cut, so that it also suits grep and `less -S`."""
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
    from rich.cells import cell_len  # slow to import, and seldom needed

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
