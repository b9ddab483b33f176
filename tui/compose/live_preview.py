"""Keeps the count, the problems and the suggestions up to date with a form, off the UI thread."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from functools import partial

from textual.dom import DOMNode

from ftsweep.backends.contract import Probe
from ftsweep.errors import FtsweepError, Problem
from ftsweep.form import live_preview, suggestions
from ftsweep.form.fields import Field
from ftsweep.form.form import Form
from ftsweep.form.live_preview import Glance, Tally
from ftsweep.form.suggestions import Offer
from ftsweep.tui.background import call, in_thread
from ftsweep.workspace import Workspace

_PAUSE = 0.08  # in typing, before a glance
_LONG_PAUSE = 0.4  # before a tally that takes a while, since a thread cannot be stopped
_SMALL = 2000
_PATHS = ("model", "dataset", "run.config")


class Adviser:
    def __init__(self, node: DOMNode, ws: Workspace, changed: Callable[[], None]) -> None:
        self._node, self._ws, self._changed = node, ws, changed
        self.glance: Glance | None = None
        self.tally: Tally | None = None
        self.errors: Sequence[Problem] = ()
        self.probe: Probe | None = None  # None until the chosen backend has answered
        self.probe_failure = ""
        self._probed: tuple[str, str] = ("", "")
        self._gathered: dict[str, list[Offer]] = {}
        self._folders: dict[str, list[Offer]] = {}
        self._tallying: asyncio.Future[Tally] | None = None

    def start(self) -> None:
        call(self._node, partial(suggestions.gather, self._ws), self._gathered.update)

    def follow(self, form: Form, at_once: bool = False) -> None:
        work = partial(self._assess, form, 0 if at_once else _PAUSE)
        self._node.run_worker(work, group="assess", exclusive=True)  # type: ignore[arg-type]

    async def _assess(self, form: Form, pause: float) -> None:
        await asyncio.sleep(pause)
        try:
            glance = await in_thread(partial(live_preview.glance, self._ws, form))
            self._ask_backend(form, glance)
            if glance.preview.grid.combinations > _SMALL:
                self._tell(glance, None, ())
                await asyncio.sleep(_LONG_PAUSE)
            if self._tallying:
                await asyncio.wait([self._tallying])
            self._tallying = asyncio.ensure_future(
                in_thread(partial(live_preview.tally, glance.preview))
            )
            self._tallying.add_done_callback(_retrieve)
            self._tell(glance, await asyncio.shield(self._tallying), ())
        except FtsweepError as error:
            self._ask_backend(form, None)
            self._tell(None, None, error.problems)

    def _tell(self, glance: Glance | None, tally: Tally | None, errors: Sequence[Problem]) -> None:
        self.glance, self.tally, self.errors = glance, tally, errors
        self._changed()

    def _ask_backend(self, form: Form, glance: Glance | None) -> None:
        """Once for each backend, and again for other settings once typing has paused."""
        name = form.backend
        trial = glance.head[0] if glance and glance.head else None
        same = name == self._probed[0]
        asked = (name, repr(trial.settings) if trial else "")
        if asked == self._probed or (same and not trial):
            return
        self._probed = asked
        if not same:
            self.probe, self.probe_failure = None, ""

        async def ask() -> None:
            await asyncio.sleep(2 if same else 0)
            try:
                self.probe = await in_thread(partial(suggestions.probe, self._ws, name, trial))
                self.probe_failure = ""
            except FtsweepError as error:
                self.probe_failure = error.problems[0].message if name in form.backends else ""
            self._changed()

        self._node.run_worker(ask, group="probe", exclusive=True)  # type: ignore[arg-type]

    def offers(
        self, form: Form, field: Field, typed: str, arrived: Callable[[], None]
    ) -> list[Offer]:
        """`typed` is the value at the cursor. `arrived` is called once its folder has been read."""
        found = suggestions.offers(field, form, self._gathered, self.probe or Probe())
        folder, slash, _ = typed.rpartition("/")
        if not slash or field.id not in _PATHS:
            return found
        if (folder := folder + slash) not in self._folders:
            self._folders[folder] = []

            def listed(offers: list[Offer]) -> None:
                self._folders[folder] = offers
                arrived()

            call(self._node, partial(suggestions.paths, self._ws, folder), listed)
        known = {offer.text for offer in found}
        return found + [offer for offer in self._folders[folder] if offer.text not in known]


def _retrieve(future: asyncio.Future[Tally]) -> None:
    """Nobody awaits the tally of a form that has changed since, and asyncio would log its error."""
    with contextlib.suppress(asyncio.CancelledError):
        future.exception()
