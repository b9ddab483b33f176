"""Exporting the ranking: ask where, and ask again before replacing a file."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from ftsweep.service.reports.export import destination
from ftsweep.service.reports.sweep_set import SweepSet
from ftsweep.sweep.phrases import counted
from ftsweep.tui.results.board import Board
from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.widgets.dialogs import Confirm, Prompt
from ftsweep.wording.notices import results_written
from ftsweep.wording.report.rows import SHORT
from ftsweep.wording.results import render


def offer_export(screen: BaseScreen, sweeps: SweepSet, board: Board, columns: str) -> None:
    """Ask for a file's name, and write the trials that pass the filter to it.

    `columns` names a set of columns.
    """
    count = len(board.standings.rows)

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
        work = partial(sweeps.export, path, render, board.standings, [columns])
        screen.call(work, lambda written: screen.notify(results_written(count, written)))

    held = "what varied, the scores and the cost" if columns == SHORT else "every column"
    question = (
        f"Write {'the means of ' if board.order.by.mean else ''}{counted(count)} to which file?\n"
        f".csv, .md: {held}.\n"
        ".json: everything.  .html: a page.  .svg, .pdf, .png: a figure."
    )
    prompt = Prompt(
        question, f"{next(iter(sweeps.sessions))}-results.csv", "Export", check=destination
    )
    screen.app.push_screen(prompt, named)
