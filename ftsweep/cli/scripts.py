"""What the commands say and ask before they run the user's script."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ftsweep.cli.output import say
from ftsweep.errors import InputError
from ftsweep.script.check import NEEDS_SECOND_YES, Probing
from ftsweep.script.program import Program
from ftsweep.wording.checks import SECOND_QUESTION, running
from ftsweep.workspace import Workspace

if TYPE_CHECKING:
    from ftsweep.service.starting.from_script import FromScript


def announce(program: Program) -> None:
    say(running(program))


def second_yes() -> bool:
    """Whether to run a script that shows no sign of a parser. With no terminal, no."""
    return sys.stdin.isatty() and click.confirm(SECOND_QUESTION, err=True)


def preset_from_script(ws: Workspace, words: Sequence[str], yes: bool) -> FromScript:
    from ftsweep.service.starting.from_script import from_script  # late: it brings the importers

    try:
        return from_script(ws, words, Probing(run_anyway=yes, announce=announce))
    except InputError as error:
        if error.problems[0].code != NEEDS_SECOND_YES:
            raise
    if second_yes():
        return from_script(ws, words, Probing(run_anyway=True, announce=announce))
    say("It shows no sign of a parser, so it was not run. `ftsweep import --yes` would run it.")
    return from_script(ws, words, Probing(), run=False)
