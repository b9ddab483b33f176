"""Adding an evaluation to a sweep: its command, its settings, and then the usual confirmation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from textual.screen import Screen

from ftsweep.service.session import Session
from ftsweep.tui.refusals import report_refusals
from ftsweep.tui.shell import shell_of
from ftsweep.tui.typed_changes import split_changes
from ftsweep.tui.widgets.dialogs import Prompt
from ftsweep.wording.outcomes import describe_outcome

if TYPE_CHECKING:
    from ftsweep.service.actions.add_evaluation import Addition
    from ftsweep.tui.compose.submitting import SubmitResult

_TITLE = "Add an evaluation"
_COMMAND = (
    "Which command scores a checkpoint? It can read a trial's parameters.\n"
    "  lm_eval --model_args pretrained=${{ evaluation.checkpoint }}\n"
    "      --tasks arc_easy --output_path ${{ evaluation.dir }}\n"
    "Scores are read from its output, and from JSON files in that folder."
)
_SETTINGS = (
    "Any settings, as KEY=VALUE pairs? The rest is as for the trial.\n"
    "  name=arc  checkpoint=best|last|all  top=3  resources.time=30m\n"
    "  metric=arc_easy/acc  ranks the sweep by that score"
)


def add_evaluation(screen: Screen[Any], session: Session) -> None:
    """Ask, confirm and submit. What is refused comes back to be corrected."""
    from ftsweep.service.submit import Submitted
    from ftsweep.tui.compose.submitting import SubmitDialog  # late: Compose is slow to import

    app, shell = screen.app, shell_of(screen)
    additions: dict[str, Addition] = {}  # by the settings that were checked

    def ask_settings(command: str | None, text: str = "", refusal: str = "") -> None:
        if command is None:
            return

        def check(typed: str) -> None:
            settings = split_changes(typed) if typed.strip() else []
            additions[typed] = session.preview_evaluation(command, settings)

        def confirm(typed: str | None) -> None:
            if typed is not None:
                addition = additions[typed]
                dialog = SubmitDialog(shell.ws, addition.preview, addition.leave_out)
                app.push_screen(dialog, lambda outcome: submitted(typed, outcome))

        def submitted(typed: str, outcome: SubmitResult | None) -> None:
            if isinstance(outcome, tuple):
                ask_settings(command, typed, "\n".join(map(str, outcome)))
            elif isinstance(outcome, Submitted):
                report_refusals(app, outcome.refusals)
                app.notify(describe_outcome(outcome))
                shell.refresher.follow(session)
            elif outcome:  # an offer about the trials, which only a preset can take up
                ask_settings(command, typed, "Nothing was sent. Submit the sweep's preset instead.")

        app.push_screen(Prompt(_SETTINGS, text, _TITLE, check=check, refusal=refusal), confirm)

    def check_command(command: str) -> None:
        session.preview_evaluation(command, ())

    example = "evaluate.py --model ${{ evaluation.checkpoint }}"
    app.push_screen(Prompt(_COMMAND, "", _TITLE, example, check_command), ask_settings)
