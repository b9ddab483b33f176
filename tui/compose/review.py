"""Review: every trial, and for the cursor's, exactly what would run and why."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from msgspec import structs
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container

from ftsweep.errors import FtsweepError, Problem
from ftsweep.form.labels import in_form_words
from ftsweep.form.live_preview import QuickPreview, Totals, totals_of
from ftsweep.language.units import format_resources
from ftsweep.results.filter import filter_trials
from ftsweep.service.planning.preview import Cost
from ftsweep.service.planning.splitting import Split
from ftsweep.service.submit import Submitted
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.trial import Trial
from ftsweep.tui.compose import trials
from ftsweep.tui.compose.preview_pane import Notes
from ftsweep.tui.compose.submitting import SavedProfile, SubmitDialog, SubmitResult
from ftsweep.tui.compose.trial_details import TrialDetails, as_text
from ftsweep.tui.keys import active_key
from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.widgets.canvas import Line, Span
from ftsweep.tui.widgets.columns import next_sort, sorted_rows
from ftsweep.tui.widgets.dialogs import Scroller, ShowText
from ftsweep.tui.widgets.filter import FilterBar
from ftsweep.tui.widgets.panel import Panel
from ftsweep.tui.widgets.table import Column, VirtualTable
from ftsweep.wording.trials import Part, copyable, parts


class ReviewScreen(BaseScreen):
    DEFAULT_CSS = """
    ReviewScreen Notes { max-height: 4; }
    ReviewScreen #list { height: 4; max-height: 45%; }
    ReviewScreen.-wide Notes { max-height: 10; }
    ReviewScreen.-wide #panes { layout: horizontal; }
    ReviewScreen.-wide Panel { width: 1fr; }
    ReviewScreen.-wide #list { min-height: 100%; max-height: 100%; }
    """
    AUTO_FOCUS = "VirtualTable"
    ABOUT = "What you see is what is submitted. Trials that the sweep has are not sent again."
    BINDINGS = [
        Binding("ctrl+g,f5", "submit", "Submit", id="compose.submit"),
        Binding("s", "submit", "Submit", show=False, id="review.submit"),
        Binding(
            "space",
            "leave_out",
            "Leave out",
            tooltip="Leave the trial out, or put it back",
            id="review.leave_out",
        ),
        Binding(
            "enter", "details", "Details", tooltip="Show the trial in full", id="review.details"
        ),
        Binding(
            "w", "notes", "Warnings", tooltip="Show all warnings and policies", id="review.warnings"
        ),
        Binding("slash", "filter", "Filter", id="list.filter"),
        Binding(
            "a",
            "leave_out_all",
            "All",
            tooltip="Leave out all that are shown, or put them back",
            id="review.leave_out_all",
        ),
        Binding("y", "copy", "Copy", tooltip="Copy the command or request", id="review.copy"),
        Binding("tab", "app.focus_next", "Scroll the other pane", show=False, id="review.pane"),
    ]

    def __init__(
        self, quick: QuickPreview, left_out: set[str], submitted: Callable[[SubmitResult], None]
    ) -> None:
        """The ids in `left_out` are kept up to date, and `submitted` gets the dialog's result."""
        super().__init__()
        self._left_out = left_out
        self.preview, self._submitted = quick.preview, submitted
        self.title = f"Compose › {self.preview.name} › Review"
        self._trials: Sequence[Trial] = quick.head
        self._totals: Totals | None = None
        self._problems: Sequence[Problem] = quick.checked.refusals
        shape = Column[Trial](
            "resources", lambda t: format_resources(t.resources), 5, "muted", key=" r"
        )
        self.table = VirtualTable(
            [*trials.columns(self.preview, quick.head), shape],
            key=lambda trial: trial.id,
            empty="No trial. Press esc to go back.",
            mark="×",
        )
        self.table.marks = set(left_out)
        self._summary, self._notes = Line(), Notes()
        self._filter = FilterBar("Text, or an expression such as learning_rate > 1e-4")
        self._detail = TrialDetails()
        self._list = Panel(self.table, title="Trials", id="list")
        self._panel = Panel(Scroller(self._detail))

    def body(self) -> ComposeResult:
        yield self._summary
        yield self._notes
        with Container(id="panes"):
            yield self._list
            yield self._panel
        yield self._filter

    def go_up(self) -> None:
        self.app.pop_screen()

    def on_mount(self) -> None:
        self.table.set_rows(self._trials)
        self._show()
        self.call(
            lambda: (self.preview.trials(), totals_of(self.preview)), self._counted, self._failed
        )

    def _counted(self, found: tuple[list[Trial], Totals]) -> None:
        self._trials, self._totals = found
        self._list.styles.height = max(4, len(self._trials) + 2)  # with the caption and the header
        self.on_filter_bar_changed()
        self._marks_changed()

    def _failed(self, error: FtsweepError) -> None:
        self._answered(error.problems)

    def _sentences(self) -> list[Span]:
        warnings = self._totals.warnings if self._totals else ()
        return [
            *((f"Refused: {in_form_words(str(problem))}", "error") for problem in self._problems),
            *((f"Warning ({p.code}): {trials.sentence(p)}", "warning") for p in warnings),
            *((in_form_words(policy), "secondary") for policy in self.preview.policies()),
        ]

    def _marks_changed(self) -> None:
        """Tell the form what is left out, and work out the cost of the rest."""
        self._left_out.clear()
        self._left_out.update(self.table.marks)
        self._show()
        if totals := self._totals:

            def costed(cost: Cost) -> None:
                self._totals = structs.replace(totals, cost=cost)
                self._show()

            self.call(partial(self.preview.cost, self._left_out_trials()), costed, group="cost")

    def _left_out_trials(self) -> list[Trial]:
        if not (marks := self.table.marks):
            return []
        return [trial for trial in self._trials if trial.id in marks and self.preview.is_new(trial)]

    def _show(self) -> None:
        left_out = len(self._left_out_trials())
        right = [(f" {left_out:,} left out ", "mark")] if left_out else []
        self._summary.show([("  ", ""), *trials.summary(self.preview, self._totals)], right)
        self._notes.show(self._sentences())
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "leave_out_all":
            return self._totals is not None
        return action != "notes" or bool(self._sentences())

    def on_virtual_table_rested(self, event: VirtualTable.Rested) -> None:
        trial: Trial | None = event.row
        if trial is None:
            self._explain("", ())
            return
        self.call(
            lambda: parts(self.preview, trial),
            lambda found: self._explain(trial.name, found),
            group="details",
        )

    def _explain(self, name: str, found: Sequence[Part]) -> None:
        key = active_key(self, "review.pane")
        tip: list[Span] = [(key, "key"), (" changes pane", "muted")] if key else []
        self._panel.caption.show([(name, "bold")], tip)
        self._detail.show(found)

    def on_filter_bar_changed(self) -> None:
        text, everything, sort = self._filter.text, self._trials, self.table.sorted_by

        def arrange() -> Sequence[Trial]:
            found = filter_trials(everything, self.preview.known, text)
            return sorted_rows(found, self.table.columns, sort)

        def show(found: Sequence[Trial]) -> None:
            self.table.set_rows(found)
            self._filter.remark(f"{len(found):,} of {len(everything):,}")

        def refuse(error: FtsweepError) -> None:
            self._filter.remark(error.problems[0].message, error=True)

        self.call(arrange, show, refuse, "filter")

    def on_virtual_table_header_clicked(self, event: VirtualTable.HeaderClicked) -> None:
        self.table.sorted_by = next_sort(self.table.sorted_by, event.column)
        self.on_filter_bar_changed()

    def action_leave_out(self) -> None:
        if (trial := self.table.current) and not self.preview.is_new(trial):
            self.notify(f"{trial.name} was submitted before, so it is not sent anyway.")
            return
        self.table.toggle_mark()
        self._marks_changed()

    def action_leave_out_all(self) -> None:
        shown = {trial.id for trial in self.table.rows if self.preview.is_new(trial)}
        marks = self.table.marks
        self.table.set_marks(marks - shown if shown <= marks else marks | shown)
        self._marks_changed()

    def on_virtual_table_selected(self) -> None:
        self.action_details()

    def action_details(self) -> None:
        if trial := self.table.current:

            def show(found: Sequence[Part]) -> None:
                if self.is_active:
                    text = as_text(found, self.size.width - 1)
                    self.app.push_screen(ShowText(trial.name, text, wide=True))

            self.call(lambda: parts(self.preview, trial), show, group="open")

    def action_notes(self) -> None:
        text = "\n\n".join(sentence for sentence, _ in self._sentences())
        self.app.push_screen(ShowText("Warnings and policies", text))

    def action_copy(self) -> None:
        if trial := self.table.current:
            self.call(
                lambda: copyable(self.preview, trial),
                lambda text: self.app.push_screen(ShowText(trial.name, text, copy=True)),
                group="open",
            )

    def action_submit(self) -> None:
        if self.is_active:
            dialog = SubmitDialog(self.ws, self.preview, frozenset(self.table.marks))
            self.app.push_screen(dialog, self._answered)

    def _answered(self, outcome: SubmitResult | None) -> None:
        if outcome is None:
            return
        if isinstance(outcome, SavedProfile | Split):  # what is shown here no longer holds
            self.app.pop_screen()
        elif not isinstance(outcome, Submitted):
            self._problems = outcome
            self._show()
            count = counted(len(outcome), "problem")
            self.notify(f"{count}. Press esc to put it right in the form.", severity="error")
        self._submitted(outcome)
