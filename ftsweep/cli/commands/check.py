"""`ftsweep check`: put a preset's arguments to the script's own parser."""

from __future__ import annotations

import sys
from typing import Any

import click
from msgspec import structs

from ftsweep.cli import options
from ftsweep.cli.output import say, show_json, warn
from ftsweep.cli.scripts import announce, second_yes
from ftsweep.expansion.resolve import Choices
from ftsweep.script.ask import DEADLINE
from ftsweep.script.check import Probing
from ftsweep.service.planning.check import check
from ftsweep.service.planning.preview import Preview
from ftsweep.service.starting.presets import load_preset
from ftsweep.wording.checks import check_json, describe_check
from ftsweep.workspace import Workspace

_EXIT_STATUS = {"accepted": 0, "refused": 2, "not_checked": 3}


@click.command("check")
@options.preset
@click.option("-y", "--yes", is_flag=True, help="Run even a script that shows no sign of a parser.")
@click.option(
    "--timeout",
    type=click.FloatRange(0, 86400, min_open=True),
    default=DEADLINE,
    show_default=True,
    metavar="SECONDS",
    help="How long the script may take to reach its parser.",
)
@options.as_json
def command(preset: str, yes: bool, timeout: float, as_json: bool, **choices: Any) -> None:
    """Ask the script's own parser about every distinct argument.

    This runs run.setup, and the script as far as its parser. The exit status is 0 if all were
    accepted, 2 if any was refused, and 3 if they could not be checked.
    """
    ws = Workspace.current()
    preview = Preview(ws, load_preset(ws, preset), Choices(**choices))
    probing = Probing(run_anyway=yes, deadline=timeout, announce=announce)
    checked = check(ws, preview, probing)
    if checked.needs_second_yes and second_yes():
        checked = check(ws, preview, structs.replace(probing, run_anyway=True))
    if as_json:
        show_json(check_json(checked))
    else:
        for refusal in checked.refusals:
            say(f"error: {refusal}")
        warn([*checked.warnings, *checked.unchecked])
        say(describe_check(checked))
        if checked.needs_second_yes:
            say("To run it all the same, add --yes.")
    sys.exit(_EXIT_STATUS[checked.outcome])
