"""Exporting the ranking: ask where, and ask again before replacing a file."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ftsweep.service.export import destination, export
from ftsweep.sweep.phrases import counted
from ftsweep.tui.results.board import Board
from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.widgets.dialogs import Confirm, Prompt

if TYPE_CHECKING:
    from ftsweep.engine.open_sweep import OpenSweep


def offer_export(screen: BaseScreen, sweep: OpenSweep, board: Board) -> None:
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
        work = partial(export, sweep, board.status, path, board.rows, board.by)
        screen.call(work, lambda written: screen.notify(f"Wrote {trials} to {written}"))

    question = f"Write {trials} to which file? It may end in .csv, .json or .md."
    prompt = Prompt(question, f"{sweep.name}-results.csv", "Export", check=destination)
    screen.app.push_screen(prompt, named)
