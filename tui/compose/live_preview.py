"""Keeps the count, the problems and the suggestions up to date with a form, off the UI thread."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence
from functools import partial

from textual.dom import DOMNode

from ftsweep.backends.contract import Probe
from ftsweep.errors import FtsweepError, Problem
from ftsweep.form import live_preview, suggestions
from ftsweep.form.fields import Field
from ftsweep.form.form import Form
from ftsweep.form.groups import Group, groups
from ftsweep.form.live_preview import QuickPreview, Totals
from ftsweep.form.suggestions import Suggestion
from ftsweep.tui.background import call, in_thread
from ftsweep.workspace import Workspace

_PAUSE = 0.08  # in typing, before the first trials are made
_LONG_PAUSE = 0.4  # before totals that take a while, since a thread cannot be stopped
_SMALL = 2000  # combinations, up to which the totals come at once
_PATH_FIELDS = ("model", "dataset", "run.config")


class LivePreview:
    """The latest results for a form. `changed` is called whenever one of them changes."""

    def __init__(self, node: DOMNode, ws: Workspace, changed: Callable[[], None]) -> None:
        self._node, self._ws, self._changed = node, ws, changed
        self.quick: QuickPreview | None = None
        self.totals: Totals | None = None
        self.errors: Sequence[Problem] = ()
        self.probe: Probe | None = None  # None until the chosen backend has answered
        self.probe_failure = ""
        self.groups: dict[str, Group] = {}
        self._probed: tuple[str, str] = ("", "")
        self._gathered: dict[str, list[Suggestion]] = {}
        self._folders: dict[str, list[Suggestion]] = {}
        self._counting: asyncio.Future[Totals] | None = None

    def start(self, form: Form) -> None:
        def described(found: list[Group]) -> None:
            self._gathered["--group"] = [Suggestion(group.name, group.about) for group in found]
            self.groups = {group.name: group for group in found}
            self._changed()

        if form.groups:
            call(self._node, partial(groups, self._ws, form.source, form.choices), described)
        call(self._node, partial(suggestions.gather, self._ws), self._gathered.update)

    def follow(self, form: Form, at_once: bool = False) -> None:
        """Work out a form's results, and drop those of the form before."""
        work = partial(self._assess, form, 0 if at_once else _PAUSE)
        self._node.run_worker(work, group="assess", exclusive=True)  # type: ignore[arg-type]

    async def _assess(self, form: Form, pause: float) -> None:
        await asyncio.sleep(pause)
        try:
            quick = await in_thread(partial(live_preview.quick_preview, self._ws, form))
            self._ask_backend(form, quick)
            if quick.preview.grid.combinations > _SMALL:
                self._publish(quick, None, ())
                await asyncio.sleep(_LONG_PAUSE)
            if self._counting:
                await asyncio.wait([self._counting])
            self._counting = asyncio.ensure_future(
                in_thread(partial(live_preview.totals_of, quick.preview))
            )
            self._counting.add_done_callback(_retrieve)
            self._publish(quick, await asyncio.shield(self._counting), ())
        except FtsweepError as error:
            self._ask_backend(form, None)
            self._publish(None, None, error.problems)

    def _publish(
        self, quick: QuickPreview | None, totals: Totals | None, errors: Sequence[Problem]
    ) -> None:
        self.quick, self.totals, self.errors = quick, totals, errors
        self._changed()

    def _ask_backend(self, form: Form, quick: QuickPreview | None) -> None:
        """Probe the backend when it is chosen, and after a pause when its settings change."""
        name = form.backend
        trial = quick.head[0] if quick and quick.head else None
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

    def suggest(
        self, form: Form, field: Field, typed: str, arrived: Callable[[], None]
    ) -> list[Suggestion]:
        """A field's suggestions, with the files of any folder that `typed` names.

        A folder is read in a thread, and `arrived` is called when that is done.
        """
        found = suggestions.for_field(field, form, self._gathered, self.probe or Probe())
        folder, slash, _ = typed.rpartition("/")
        if not slash or field.id not in _PATH_FIELDS:
            return found
        if (folder := folder + slash) not in self._folders:
            self._folders[folder] = []

            def listed(suggestions: list[Suggestion]) -> None:
                self._folders[folder] = suggestions
                arrived()

            call(self._node, partial(suggestions.paths, self._ws, folder), listed)
        known = {suggestion.text for suggestion in found}
        return found + [
            suggestion for suggestion in self._folders[folder] if suggestion.text not in known
        ]


def _retrieve(future: asyncio.Future[Totals]) -> None:
    """Take the error of totals that nobody awaits any more, or asyncio would log it."""
    if not future.cancelled():
        future.exception()
