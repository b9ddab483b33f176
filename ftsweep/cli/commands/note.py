"""`ftsweep note`: keep a note on a sweep or a trial."""

from __future__ import annotations

import click

from ftsweep.cli import completers, options
from ftsweep.cli.output import say
from ftsweep.errors import InputError, Problem
from ftsweep.service.sweeps import open_sweep
from ftsweep.workspace import Workspace


@click.command("note")
@options.sweep
@click.argument(
    "words", nargs=-1, required=True, metavar="[TRIAL] TEXT", shell_complete=completers.trials
)
def command(sweep: str, words: tuple[str, ...]) -> None:
    """Keep a note on a sweep or a trial.

    It replaces the note before it, which stays in the history. An empty TEXT removes it.
    """
    *trial, text = words
    if len(trial) > 1:
        raise InputError(Problem("a note is one argument", "Put it in quotes."))
    session = open_sweep(Workspace.current(), sweep)
    if not trial and any(row.trial.name == text for row in session.status(logs=False).rows):
        raise InputError(Problem(f"{text} is a trial, and has no note after it", "Add the text."))
    row = session.trial(trial[0], logs=False) if trial else None
    session.note(text, row)
    subject = row.trial.name if row else session.name
    say(f"Kept the note on {subject}." if text.strip() else f"{subject} has no note now.")
