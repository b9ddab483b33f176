"""What a screen may ask of the app, so that no screen imports the app's class."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, cast

from textual.dom import DOMNode

from ftsweep.tui.refresh import Refresher
from ftsweep.tui.theme import HasTones

if TYPE_CHECKING:
    from ftsweep.expansion.resolve import Choices
    from ftsweep.language.preset import Preset
    from ftsweep.service.session import Session
    from ftsweep.workspace import Workspace


@dataclass(frozen=True)
class Start:
    """Where the app opens: on a preset's form, on a sweep's jobs, or else on the sweep list."""

    preset: Preset | None = None
    choices: Choices | None = None
    sweep: str | None = None
    notes: tuple[str, ...] = ()  # about how the preset was made
    file: str = ""  # a shell script to import


class Shell(HasTones, Protocol):
    """The state that screens share, and the ways from one folder of screens to another."""

    ws: Workspace
    start: Start
    refresher: Refresher
    sweep_names: Sequence[str]  # for the palette, as the sweep list last read them
    opening: bool  # a sweep is being opened, and will then be followed
    requests: int  # how many of the user's actions are under way; quitting waits for them

    @property
    def ascii(self) -> bool:
        """Whether the terminal can show only ASCII."""

    def hold_keys(self, until_escape: bool = False) -> Callable[[], None]:
        """Keep what is typed, for a screen that is loading, until the result is called."""

    def drop_keys(self) -> None:
        """Forget what was kept."""

    def show_sweeps(self) -> None:
        """Go back to the sweep list."""

    def show_new(self, presets: bool = False) -> None:
        """Show what a sweep can start from. With `presets`, the cursor is on the first preset."""

    def show_compose(self, preset: Preset | None = None, choices: Choices | None = None) -> None:
        """Show a preset's form, or an empty one."""

    def open_sweep(self, name: str, show: Callable[[Session], object] | None = None) -> None:
        """Read a sweep in a thread, and then `show` it, by default as its jobs."""

    def show_jobs(self, session: Session) -> None:
        """Show a sweep's jobs, with only the sweep list beneath."""

    def back_to_jobs(self, session: Session) -> None:
        """Show a sweep's jobs as the user left them, if they are beneath this screen."""

    def show_results(
        self, session: Session, marked: Collection[str], others: Sequence[Session] = ()
    ) -> None:
        """Show the ranking of one sweep or of several, with the trials of these ids marked."""

    def show_failures(self, session: Session) -> None:
        """Show a sweep's failures by cause."""


def shell_of(node: DOMNode) -> Shell:
    """The app that a screen or widget belongs to."""
    return cast(Shell, node.app)
