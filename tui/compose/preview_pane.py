"""The pane beside the form: the count, what is wrong, and the first trials."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence

from textual.strip import Strip

from ftsweep.expansion.shell_script import shell_command
from ftsweep.form.live_preview import QuickPreview, Totals
from ftsweep.sweep.trial import Trial
from ftsweep.tui.compose import trials
from ftsweep.tui.safe_text import literal
from ftsweep.tui.widgets.canvas import Canvas, Span
from ftsweep.tui.widgets.panel import Panel
from ftsweep.tui.widgets.table import VirtualTable

_COUNTING: list[Span] = [("Counting…", "muted")]


class Notes(Canvas):
    """Wrapped sentences, as tall as they need within the widget's `max-height`."""

    DEFAULT_CSS = "Notes { height: 0; }"

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._notes: Sequence[Span] = ()

    def show(self, notes: Sequence[Span]) -> None:
        self._notes = notes
        self.on_resize()
        self.repaint()

    def _lines(self) -> list[Span]:
        width = max(20, (self.size.width or self.app.size.width) - 3)
        return [
            (f"  {line}", tone)
            for text, tone in self._notes[:50]
            for line in textwrap.wrap(literal(text[:4000]), width, break_on_hyphens=False)
        ]

    @property
    def line_count(self) -> int:
        return len(self._lines())

    def on_resize(self) -> None:
        self.styles.height = self.line_count

    def draw(self, width: int, height: int) -> list[Strip]:
        lines = self._lines()
        if len(lines) > height:
            text, tone = lines[height - 1]
            lines[height - 1] = (f"{text[: width - 3]} …", tone)
        return [self.strip([line], width) for line in lines[:height]]


class PreviewPane(Panel):
    DEFAULT_CSS = """
    PreviewPane #problems { max-height: 3; }
    PreviewPane #first { display: none; }
    PreviewPane.-brief VirtualTable { display: none; }
    """

    def __init__(self) -> None:
        self.problems, self.command = Notes("problems"), Notes("first")
        self.table: VirtualTable[Trial] = VirtualTable(key=lambda trial: trial.id)
        self.table.can_focus = False
        super().__init__(self.problems, self.table, self.command)
        self.caption.show(_COUNTING)

    def take(self, rows: int) -> None:
        """Be as tall as these spare rows, or as the count and the problems need."""
        least = 1 + min(3, self.problems.line_count)
        self.styles.height = max(least, rows)
        self.set_class(rows < least + 3, "-brief")

    def show(
        self,
        quick: QuickPreview | None,
        totals: Totals | None,
        errors: int,
        notes: Sequence[Span],
        submit_key: str,
    ) -> None:
        caption = _COUNTING
        if errors:
            caption = [("No trials until the error is put right", "error")]
        elif quick:
            caption = trials.summary(quick.preview, totals)
        right: list[Span] = []
        if submit_key and totals and totals.count:
            right = [(f"{submit_key} ", "mark"), ("to run", "accent")]
        self.caption.show(caption, right)
        self.problems.show(notes)
        head = quick.head if quick and not errors else ()
        if head is not self.table.rows:
            self.table.empty = "The rules leave no trial." if quick and not errors else ""
            self.table.set_columns(trials.columns(quick.preview, head) if quick else ())
            self.table.set_rows(head, follow=False)
            command = shell_command(head[0]) if head else ""
            self.command.show([("First command", "title"), (command, "muted")] if command else ())
