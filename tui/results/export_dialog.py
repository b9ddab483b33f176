"""Exporting the ranking: ask where, and ask again before replacing a file."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from ftsweep.service.export import destination
from ftsweep.service.session import Session
from ftsweep.sweep.phrases import counted
from ftsweep.tui.results.board import Board
from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.widgets.dialogs import Confirm, Prompt
from ftsweep.wording.notices import results_written
from ftsweep.wording.results import render


def offer_export(screen: BaseScreen, session: Session, board: Board) -> None:
    """Ask for a file's name, and write the trials that pass the filter to it."""
    trials = counted(len(board.rows), "trial")

    def named(text: str | None) -> None:
        if text:
            screen.call(partial(destination, text), confirm)

    def confirm(found: tuple[Path, bool]) -> None:
        path, taken = found
        if taken:
            question = Confirm(f"Replace {path}?", title="Export")
            screen.app.push_screen(question, lambda yes: write(path) if yes else None)
        else:
            write(path)

    def write(path: Path) -> None:
        work = partial(session.export, path, render, board.status, board.rows, board.by)
        screen.call(work, lambda written: screen.notify(results_written(len(board.rows), written)))

    question = f"Write {trials} to which file? It may end in .csv, .json or .md."
    prompt = Prompt(question, f"{session.name}-results.csv", "Export", check=destination)
    screen.app.push_screen(prompt, named)
