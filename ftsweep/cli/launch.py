"""Opening the app from a command."""

from __future__ import annotations

import sys
from typing import Any, NoReturn

from ftsweep.errors import InputError, Problem
from ftsweep.workspace import Workspace


def require_terminal() -> None:
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        remedy = "Over SSH, use `ssh -t`. `ftsweep --help` lists the commands that need none."
        raise InputError(Problem("the app needs a terminal", remedy))


def run_app(**start: Any) -> NoReturn:
    """Run the app and exit. `start` holds the fields of `tui.app.Start`."""
    ws = Workspace.current()
    _ = ws.config  # a mistake in it is reported before the screen is taken over
    require_terminal()
    from ftsweep.tui.app import Start, run  # Textual is slow to import

    sys.exit(run(ws, Start(**start)))
