"""Progress on stderr: a bar on a terminal, and otherwise a line when the text changes."""

from __future__ import annotations

import math
import sys
import time
from typing import TYPE_CHECKING

from ftsweep.cli.output import printable, say

if TYPE_CHECKING:
    from rich.progress import Progress

_LINE_SECONDS = 5


class Meter:
    """Shows progress inside a `with` block. A `quiet` one shows only messages."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self._bar: Progress | None = None
        self._last_line = ""
        self._last_time = -math.inf

    def __enter__(self) -> Meter:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def say(self, message: str) -> None:
        """Print a message, above the bar if there is one."""
        if self._bar:
            self._bar.console.print(printable(message), markup=False, highlight=False, emoji=False)
        else:
            say(message)

    def show(self, done: int, total: int, text: str) -> None:
        line = f"{done:,}/{total:,} {text}"
        if self.quiet or line == self._last_line:
            return
        if sys.stderr.isatty():
            self._bar = self._bar or _start_bar()
            self._bar.update(
                self._bar.task_ids[0], completed=done, total=total, description=line, refresh=True
            )
        elif time.monotonic() - self._last_time >= _LINE_SECONDS:
            say(line)
        else:
            return
        self._last_line, self._last_time = line, time.monotonic()


def _start_bar() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    bar = Progress(
        BarColumn(bar_width=20),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
    )
    bar.add_task("")
    bar.start()
    return bar
