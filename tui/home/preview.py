"""The lower half of the Sweeps screen, which follows the cursor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Horizontal

from ftsweep.errors import FtsweepError
from ftsweep.sweep.phrases import size
from ftsweep.tui.background import call
from ftsweep.tui.home.columns import Entry
from ftsweep.tui.results.pane import Pane, paragraph
from ftsweep.tui.shell import shell_of
from ftsweep.tui.widgets.panel import Panel

if TYPE_CHECKING:
    from ftsweep.tui.home.overview import Overview


class SweepPreview(Horizontal):
    """Reads a sweep only when its row or the room has changed, so a finished one is read once."""

    SCOPED_CSS = False
    DEFAULT_CSS = """
    SweepPreview { height: 1fr; }
    SweepPreview > Panel { width: 2fr; }
    SweepPreview > #curves { width: 3fr; display: none; }
    .-wide SweepPreview > #curves { display: block; }
    """

    def __init__(self) -> None:
        super().__init__()
        self._text, self._plot = Pane(), Pane()
        self._panel = Panel(self._text)
        self._asked: tuple[Entry, float | None, Mapping[str, str]] | None = None
        self._shown: object = None
        self._reading = False

    def compose(self) -> ComposeResult:
        yield self._panel
        yield Panel(self._plot, title="Curves", id="curves")

    def show(self, entry: Entry, since: float | None, keys: Mapping[str, str]) -> None:
        """`since` is the time of the last visit, and `keys` the screen's by their ids."""
        self._asked = entry, since, keys
        self._read()

    def on_pane_resized(self) -> None:
        self._read()

    def _read(self) -> None:
        if not self._asked or self._reading or not self._text.size.width:
            return
        (entry, since, keys), shell = self._asked, shell_of(self)
        name, sizes = entry.sweep.name, (self._text.size, self._plot.size)
        followed, status = shell.refresher.session(name), shell.refresher.status(name)
        showing = (self._asked, sizes, status and (status.rows, status.notices, status.unreachable))
        if showing == self._shown:
            return
        self._shown, self._reading = showing, True

        def read() -> Overview:
            from ftsweep.service.sweeps import open_sweep
            from ftsweep.tui.home.overview import Room, overview

            session = followed or open_sweep(shell.ws, name)
            room = Room(*sizes, shell.ascii)
            return overview(session, status or session.status(), entry, since, keys, room)

        def shown(found: Overview) -> None:
            self._draw(entry)
            self._text.show(found.text)
            self._plot.show(found.plot)

        def failed(error: FtsweepError) -> None:
            self._draw(entry)
            self._text.show(paragraph(str(error), self._text.size.width, "error"))
            self._plot.show([])

        call(self, read, shown, failed)

    def _draw(self, entry: Entry) -> None:
        sweep, replaced = entry.sweep, entry.briefing.replaced
        on_disk = "" if sweep.size_bytes is None else size(sweep.size_bytes)
        facts = (sweep.backend, f"{replaced:,} replaced" if replaced else "", on_disk)
        self._panel.caption.show(
            [(sweep.name, "bold")], [(", ".join(filter(None, facts)), "muted")]
        )
        self._reading = False
        self.call_later(self._read)  # the cursor may have moved meanwhile
