"""The New screen: what a sweep can start from, beside the start of the cursor's file."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.widgets import Static, TextArea

from ftsweep.errors import FtsweepError
from ftsweep.expansion.resolve import Choices
from ftsweep.form import starting_points
from ftsweep.form.groups import Group, groups
from ftsweep.form.open import Loaded, answer, load_file, load_text
from ftsweep.form.starting_points import Candidate
from ftsweep.service.starting.from_script import FromScript
from ftsweep.service.starting.script_words import script_words
from ftsweep.tui.compose import script_actions
from ftsweep.tui.compose.screen import ComposeScreen
from ftsweep.tui.results.pane import SCROLL_BINDINGS, Pane, paragraph, source_lines
from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.widgets.columns import next_sort, sorted_rows
from ftsweep.tui.widgets.dialogs import Choose, Confirm, Dialog, Prompt, ShowText
from ftsweep.tui.widgets.filter import FilterBar
from ftsweep.tui.widgets.panel import Panel
from ftsweep.tui.widgets.table import Column, VirtualTable

_Load = Callable[[Mapping[str, Any]], Loaded]
_QUESTIONS = {
    "needs_trials": "How many trials?",
    "needs_command": "What is the training command?",
    "needs_base": "Where is the base config?",
    "needs_arguments": "Which arguments do you give the script?",
}
_TRACE = "Let bash work out this script's commands?"
_TRACE_DETAIL = "Its loops and arrays become lists. Nothing is trained, submitted or written."
# With no flag to make a field of, so the script is asked for its own.
_BARE_COMMAND = re.compile(r"(python[\d.]* )?(-m [\w.]+|\S+\.py)( \w+)?|trl \w+")
_ORIGIN_TONES = {"script": "success", "command": "success", "unsaved": "accent", "bundled": "muted"}
_COLUMNS: list[Column[Candidate]] = [
    Column("start from", lambda c: c.name, 100, "bold", squeeze=26, middle=True),
    Column("kind", lambda c: c.origin, 90, lambda c: _ORIGIN_TONES.get(c.origin, "secondary")),
    Column("what it is", lambda c: c.description, 80, squeeze=20),
]
_PASTE_HELP = """\
Press enter, and paste the command that you run today, such as

  python train.py --model gpt2 --lr 3e-4 --epochs 2

Each flag becomes a field. Give one several values, and it is a sweep.
An sbatch script, or a W&B, Hydra, axolotl or Beaker file works too."""


def _group_options(found: Sequence[Group]) -> list[str]:
    names, sizes = max(len(g.name) for g in found), max(len(g.size) for g in found)
    return [f"{g.name:{names}}  {g.size:>{sizes}}  {g.description}".rstrip() for g in found]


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
        yield Static("A command, an sbatch script, or a W&B, Hydra, axolotl or Beaker file.")
        yield self._area

    def action_accept(self) -> None:
        self.answer(self._area.text)


class NewScreen(BaseScreen):
    """Opens its choice in a new form, in place of itself and of any form beneath."""

    TITLE = "New"
    DEFAULT_CSS = """
    NewScreen #list { height: 3fr; }
    NewScreen #excerpt { height: 2fr; }
    NewScreen.-wide #panes { layout: horizontal; }
    NewScreen.-wide #list { width: 6fr; height: 100%; }
    NewScreen.-wide #excerpt { width: 5fr; height: 100%; }
    """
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
        *SCROLL_BINDINGS,
    ]

    def __init__(self, presets: bool = False, file: str = "") -> None:
        """With `presets`, the cursor starts on the first draft or preset. `file` opens at once."""
        super().__init__()
        self.table = VirtualTable(_COLUMNS, key=lambda candidate: candidate.path)
        self._filter = FilterBar("Part of a name, description or group")
        self._excerpt = Pane()
        self._panel = Panel(self._excerpt, id="excerpt")
        self._candidates: list[Candidate] = []
        self._wants_presets, self._file = presets, file

    def body(self) -> ComposeResult:
        with Container(id="panes"):
            yield Panel(self.table, self._filter, title="How do you want to start?", id="list")
            yield self._panel

    def on_mount(self) -> None:
        self.load(partial(starting_points.candidates, self.ws), self._listed)
        if self._file:
            self._load(partial(load_file, self.ws, self._file))

    def _listed(self, candidates: list[Candidate]) -> None:
        self._candidates = candidates
        self.table.empty = "Nothing matches. Press f to open a file by its path."
        self.on_filter_bar_changed()
        if self._wants_presets:
            self.table.move_to(candidates.index(starting_points.PASTE) + 1)

    def on_filter_bar_changed(self) -> None:
        found = starting_points.searched(self._candidates, self._filter.text)
        self.table.set_rows(sorted_rows(found, _COLUMNS, self.table.sorted_by), follow=False)
        self._filter.remark(f"{len(found)} of {len(self._candidates)}")

    def on_virtual_table_header_clicked(self, event: VirtualTable.HeaderClicked) -> None:
        self.table.sorted_by = next_sort(self.table.sorted_by, event.column)
        self.on_filter_bar_changed()

    def on_virtual_table_rested(self) -> None:
        chosen = self.table.current

        def show(text: Sequence[str]) -> None:
            lines = source_lines(text)
            if chosen and chosen.groups:
                named = f"Groups: {', '.join(chosen.groups)}"
                lines = [*paragraph(named, self._excerpt.size.width, "secondary"), *lines]
            name = chosen.name if chosen else ""
            is_file = chosen and not chosen.draft and chosen.origin != "bundled"
            path = chosen.path if chosen and is_file else ""
            self._panel.caption.show([(name, "bold")], [(path, "muted")] if path else [])
            self._excerpt.top = 0
            self._excerpt.show(lines)

        def read() -> list[str]:
            if chosen is starting_points.PASTE:
                return _PASTE_HELP.splitlines()
            return starting_points.excerpt(chosen) if chosen else []

        self.call(read, show, group="excerpt")

    def action_scroll_pane(self, step: int) -> None:
        self._excerpt.page(step)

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
        if chosen is starting_points.PASTE:
            self.action_paste()
            return
        if chosen.path.endswith(".py"):
            self._open_script([chosen.path])
            return
        load = partial(load_file, self.ws, chosen.path)

        def ask(found: list[Group]) -> None:
            names = [*(group.name for group in found), None]
            options = [*_group_options(found), "(no group)"]
            about = [*(group.description for group in found), "The preset as it is."]
            question = Choose("Which group?", options, explanations=about)
            self.app.push_screen(
                question, lambda i: None if i is None else self._load(load, names[i])
            )

        def described() -> list[Group]:
            return groups(self.ws, load().preset, Choices())

        if chosen.groups:
            self.load(described, ask, lambda _: self._load(load))  # the form shows what is wrong
        else:
            self._load(load)

    def action_file(self, text: str = "") -> None:
        def named(path: str | None) -> None:
            if path and (name := path.strip()):
                self._script_or(name, partial(load_file, self.ws, name), self.action_file)

        question = "A preset, a script, a command such as trl sft, or another tool's sweep file:"
        self.app.push_screen(Prompt(question, text, "Open a file", "its path"), named)

    def action_paste(self, text: str = "") -> None:
        def pasted(text: str | None) -> None:
            if text and _BARE_COMMAND.fullmatch(text.strip()):
                self._script_or(text.strip(), partial(load_text, text), self.action_paste)
            elif text and text.strip():
                self._load(partial(load_text, text), again=partial(self.action_paste, text))

        self.app.push_screen(PasteBox(text), pasted)

    def _script_or(self, text: str, load: _Load, again: Callable[[str], None]) -> None:
        """Open the script or the command that the text names, or else what `load` gives."""

        def decided(words: list[str] | None) -> None:
            if words:
                self._open_script(words)
            else:
                self._load(load, again=partial(again, text))

        self.load(partial(script_words, self.ws, [text]), decided)

    def _open_script(self, words: Sequence[str]) -> None:
        def made(script: FromScript) -> None:
            self._show(ComposeScreen(script.preset, notes=script.notes))

        script_actions.start_from(self.app, self.ws, words, made)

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

        def offer_trace(why: str, declined: Callable[[], None] | None) -> None:
            def told(yes: bool | None) -> None:
                if yes:
                    self._load(load, group, {"trace": ()}, again)
                elif declined:
                    declined()

            self.app.push_screen(Confirm(_TRACE, f"{why} {_TRACE_DETAIL}", "Import"), told)

        def loaded(found: Loaded) -> None:
            if found.needs_trace:
                offer_trace("Some of its values need a shell.", partial(opened, found))
            else:
                opened(found)

        def opened(found: Loaded) -> None:
            self._show(
                ComposeScreen(
                    found.preset, Choices(group), text=found.text, differences=found.notes
                )
            )

        def failed(error: FtsweepError) -> None:
            problem = error.problems[0]
            if problem.code == "needs_trace":
                offer_trace(f"On line {problem.line}, {problem.message}.", again)
                return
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

        self.load(partial(load, answers), loaded, failed)

    def _show(self, form: ComposeScreen) -> None:
        app = self.app
        with app.batch_update():
            while self in app.screen_stack or isinstance(app.screen, ComposeScreen):
                app.pop_screen()
            app.push_screen(form)
