"""The list of presets to start from, with a way in for other tools' files and pasted commands."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Static, TextArea

from ftsweep.errors import FtsweepError
from ftsweep.expansion.resolve import Choices
from ftsweep.form import starting_points
from ftsweep.form.open import Loaded, answer, load_file, load_text
from ftsweep.form.starting_points import Candidate
from ftsweep.tui.compose.preview_pane import Notes
from ftsweep.tui.compose.screen import ComposeScreen
from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.widgets.canvas import Rule, Span
from ftsweep.tui.widgets.dialogs import Choose, Dialog, Prompt, ShowText
from ftsweep.tui.widgets.filter import FilterBar
from ftsweep.tui.widgets.table import Column, VirtualTable

_Load = Callable[[Mapping[str, Any]], Loaded]
_QUESTIONS = {
    "needs_trials": "How many trials?",
    "needs_command": "What is the training command?",
    "needs_base": "Where is the base config?",
}
_COLUMNS: list[Column[Candidate]] = [
    Column("preset", lambda c: c.name, 100, "bold", squeeze=26, middle=True),
    Column("from", lambda c: c.origin, 90, lambda c: "accent" if c.draft else "muted"),
    Column("groups", lambda c: str(len(c.groups) or ""), 50, right=True),
    Column("description", lambda c: c.description, 80, squeeze=20),
]


class PasteBox(Dialog[str]):
    DEFAULT_CSS = """
    PasteBox > Vertical { width: 110; }
    PasteBox TextArea, PasteBox TextArea.-textual-compact {
        height: 50vh; margin: 1 1 0 1; background: $panel;
    }
    """
    AUTO_FOCUS = "TextArea"
    BINDINGS = [Binding("ctrl+s", "accept", "Import", id="paste.accept")]

    def __init__(self, text: str = "") -> None:
        super().__init__("Paste")
        self._area = TextArea(text, compact=True, highlight_cursor_line=False)
        self._area.cursor_blink = False

    def body(self) -> ComposeResult:
        yield Static(
            "A working command, an sbatch script, or a W&B, Hydra, axolotl or Beaker file."
        )
        yield self._area

    def action_accept(self) -> None:
        self.answer(self._area.text)


class PresetPicker(BaseScreen):
    """Opens its choice in a new form, in place of itself and of any form beneath."""

    TITLE = "Open"
    DEFAULT_CSS = "PresetPicker Notes { min-height: 5; max-height: 5; }"
    AUTO_FOCUS = "VirtualTable"
    ABOUT = (
        "Nearby presets are in this folder, or in its presets or sweeps folder. Personal ones are "
        "in presets/ beside the config file. Other tools' files are imported as they are opened."
    )
    BINDINGS = [
        Binding("enter", "open", "Open", id="picker.open"),
        Binding("slash", "filter", "Search", id="list.filter"),
        Binding(
            "f",
            "file",
            "File",
            tooltip="Open a preset or another tool's file by its path",
            id="picker.file",
        ),
        Binding(
            "p",
            "paste",
            "Paste a command",
            tooltip="Paste a command, a script or a sweep file",
            id="picker.paste",
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.table = VirtualTable(_COLUMNS, key=lambda candidate: candidate.path)
        self._filter = FilterBar("Part of a name, description or group")
        self._notes = Notes()
        self._candidates: list[Candidate] = []

    def body(self) -> ComposeResult:
        yield from (self.table, self._filter, Rule(), self._notes)

    def on_mount(self) -> None:
        self.call(partial(starting_points.candidates, self.ws), self._listed)

    def _listed(self, candidates: list[Candidate]) -> None:
        self._candidates = candidates
        self.table.empty = "Nothing matches. Press f to open a file by its path."
        self.on_filter_bar_changed()

    def on_filter_bar_changed(self) -> None:
        found = starting_points.searched(self._candidates, self._filter.text)
        self.table.set_rows(found, follow=False)
        self._filter.remark(f"{len(found)} of {len(self._candidates)}")

    def on_virtual_table_highlighted(self) -> None:
        notes: list[Span] = []
        if chosen := self.table.current:
            groups = f"Groups: {', '.join(chosen.groups)}" if chosen.groups else ""
            notes = [(chosen.description, ""), (groups, "secondary"), (chosen.path, "muted")]
        self._notes.show(notes)

    def on_virtual_table_selected(self) -> None:
        self.action_open()

    def on_filter_bar_accepted(self) -> None:
        self.on_filter_bar_changed()
        if len(self.table.rows) == 1:
            self.action_open()

    def on_paste(self, event: events.Paste) -> None:
        self.action_paste(event.text.replace("\r\n", "\n").replace("\r", "\n"))

    def action_open(self) -> None:
        if not (chosen := self.table.current) or not self.is_active:
            return
        if chosen.draft:
            self._show(ComposeScreen(draft=chosen.draft))
            return
        load = partial(load_file, self.ws, chosen.path)

        def grouped(index: int | None) -> None:
            if index is not None:
                self._load(load, group=[*chosen.groups, None][index])

        if chosen.groups:
            self.app.push_screen(Choose("Which group?", [*chosen.groups, "(no group)"]), grouped)
        else:
            self._load(load)

    def action_file(self, text: str = "") -> None:
        def named(path: str | None) -> None:
            if path and path.strip():
                load = partial(load_file, self.ws, path.strip())
                self._load(load, again=partial(self.action_file, path))

        question = "A preset, a script, or a W&B, Hydra, axolotl or Beaker file:"
        self.app.push_screen(Prompt(question, text, "Open a file", "its path"), named)

    def action_paste(self, text: str = "") -> None:
        def pasted(text: str | None) -> None:
            if text and text.strip():
                self._load(partial(load_text, text), again=partial(self.action_paste, text))

        self.app.push_screen(PasteBox(text), pasted)

    def _load(
        self,
        load: _Load,
        group: str | None = None,
        answers: Mapping[str, Any] = {},
        again: Callable[[], None] | None = None,
    ) -> None:
        """Load and open a preset, asking for whatever an import lacks.

        `again` brings back what was typed, if it cannot be loaded.
        """

        def loaded(found: Loaded) -> None:
            self._show(ComposeScreen(found.preset, Choices(group), text=found.text))
            if found.notes:
                notes = "\n\n".join(found.notes)
                self.app.push_screen(ShowText("Imported, with these differences", notes))

        def failed(error: FtsweepError) -> None:
            problem = error.problems[0]
            if problem.code not in _QUESTIONS:
                shown = ShowText("It cannot be opened", str(error))
                self.app.push_screen(shown, lambda _: again() if again else None)
                return

            def told(text: str | None) -> None:
                if text is not None:
                    self._load(load, group, {**answers, **answer(problem, text)}, again)

            question = f"{_QUESTIONS[problem.code]}\n({problem.message.rstrip('.')})"
            check = partial(answer, problem)
            self.app.push_screen(Prompt(question, title="Import", check=check), told)

        self.call(partial(load, answers), loaded, failed, "load")

    def _show(self, form: ComposeScreen) -> None:
        app = self.app
        with app.batch_update():
            while self in app.screen_stack or isinstance(app.screen, ComposeScreen):
                app.pop_screen()
            app.push_screen(form)
