"""Repeating, pruning and noting: ask, call the service, and say what happened."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from ftsweep.errors import FtsweepError
from ftsweep.results.conclusions.edges import Edge
from ftsweep.results.conclusions.repeats import unused_seeds
from ftsweep.results.status import TrialStatus
from ftsweep.service.session import Session
from ftsweep.sweep.phrases import counted, size, some
from ftsweep.tui.background import call
from ftsweep.tui.refusals import report_refusals
from ftsweep.tui.screen import BaseScreen
from ftsweep.tui.typed_changes import split_changes
from ftsweep.tui.widgets.dialogs import Choose, Confirm, Prompt
from ftsweep.wording import conclusions, pruning

if TYPE_CHECKING:
    from ftsweep.service.actions.repeat import Repeated, Repetition
    from ftsweep.service.disk.prune import Pruned
    from ftsweep.service.disk.prune_plan import PrunePlan

T = TypeVar("T")
_NAMED, _LISTED = 8, 500  # new trials and doomed checkpoints in a confirmation
_NEW_SEEDS = 2
_TOPS = (None, 3, 1)


def _perform(
    screen: BaseScreen, session: Session, work: Callable[[], T], then: Callable[[T], object]
) -> None:
    """Carry out an action in a thread. Quitting waits for it, and leaving the screen does not."""
    shell = screen.shell

    def finish() -> None:
        shell.requests -= 1
        shell.refresher.follow(session)

    shell.requests += 1
    call(screen.app, work, then, finally_=finish)


def offer_repeat(
    screen: BaseScreen, session: Session, rows: Sequence[TrialStatus], alike: Sequence[TrialStatus]
) -> None:
    """Ask for the seeds, starting from some that `alike`, their repeats so far, have not had."""
    plans = {}

    def check(text: str) -> None:
        plans[text] = session.plan_repeat(rows, split_changes(text))

    names = some([row.trial.name for row in rows])
    question = f"Repeat {names} with which values?\nEach makes a new trial. Nothing is replaced."

    def ask(key: str) -> None:
        seeds = ",".join(map(str, unused_seeds(alike, key, _NEW_SEEDS)))
        screen.app.push_screen(
            Prompt(question, f"{key}={seeds}", "Repeat", check=check),
            lambda text: _confirm_repeat(screen, session, "Repeat", plans[text]) if text else None,
        )

    call(screen, partial(session.seed_to_vary, rows), ask, finally_=screen.shell.hold_keys())


def offer_next_step(
    screen: BaseScreen, edges: Sequence[Edge], session_of: Callable[[TrialStatus], Session]
) -> None:
    """Ask whether to try the value beyond an edge, and first which edge if there are several."""

    def offer(edge: Edge) -> None:
        session = session_of(edge.best.rows[0])
        plan = partial(session.plan_repeat, edge.best.counted, [edge.change])
        screen.load(plan, partial(_confirm_repeat, screen, session, f"Try {edge.change}"))

    if not edges[1:]:
        offer(edges[0])
        return
    options = [f"Try {edge.next_value}. {conclusions.describe_edge(edge)}" for edge in edges]
    dialog = Choose("The next step", options)
    screen.app.push_screen(dialog, lambda index: None if index is None else offer(edges[index]))


def _confirm_repeat(screen: BaseScreen, session: Session, title: str, plan: Repetition) -> None:
    app, details = screen.app, "\n".join(conclusions.repeat_details(plan, _NAMED))

    def report(outcome: Repeated) -> None:
        app.notify(conclusions.describe_repeated(outcome))
        report_refusals(app, outcome.refusals)

    def answered(yes: bool | None) -> None:
        if yes:
            _perform(screen, session, partial(session.repeat, plan), report)

    if plan.trials:
        app.push_screen(Confirm(conclusions.repeat_question(plan), details, title), answered)
    else:
        app.notify(f"Nothing new to submit. {details}", severity="warning")


def edit_note(screen: BaseScreen, session: Session, row: TrialStatus | None = None) -> None:
    """Ask for the note on a trial, or on the sweep."""

    def ask(old: str) -> None:
        def keep(text: str) -> None:
            if text != shown:  # a note of several lines is shown as one, and stays as it is
                session.note(text, row)

        def show(_: str | None) -> None:
            screen.shell.refresher.follow(session)

        shown = " ".join(old.splitlines())
        question = f"A note on {row.trial.name if row else session.name}. Empty removes it."
        screen.app.push_screen(Prompt(question, shown, "Note", check=keep), show)

    screen.load(lambda: row.user_note if row else session.status(logs=False).note, ask)


def offer_prune(
    screen: BaseScreen, session: Session, done: Callable[[], object] | None = None
) -> None:
    """Ask how much to keep, list what would go, and ask again."""
    app = screen.app

    def measure() -> int:
        session.tick(fresh=True)
        return session.disk_usage(fresh=True)

    def choose(used: int) -> None:
        options = [f"The best checkpoint of {_whose(top)}" for top in _TOPS]
        detail = f"{session.name} takes {size(used)} on disk. What should stay?"
        app.push_screen(Choose("Prune", options, detail), chosen)

    def chosen(index: int | None) -> None:
        if index is not None:
            screen.load(partial(session.plan_prune, _TOPS[index]), confirm, refuse)

    def refuse(error: FtsweepError) -> None:
        app.notify(error.problems[0].message, title="Not pruned", severity="error", timeout=15)

    def confirm(plan: PrunePlan) -> None:
        def answered(yes: bool | None) -> None:
            if yes:
                _perform(screen, session, partial(session.prune, plan), report)

        stays = "\n".join(pruning.what_stays(plan))
        if not plan.doomed:
            app.notify(f"Nothing to delete. {stays}")
            return
        lines = [pruning.doomed_line(each, whole_path=False) for each in plan.doomed[:_LISTED]]
        lines += [f"  and {len(plan.doomed) - _LISTED:,} more"] if plan.doomed[_LISTED:] else []
        detail = "\n".join([stays, "", "To be deleted:", *lines]).lstrip()
        app.push_screen(
            Confirm(pruning.prune_question(plan), detail, f"Prune {session.name}"), answered
        )

    def report(outcome: Pruned) -> None:
        app.notify(pruning.describe_pruned(outcome))
        if failures := pruning.prune_failures(outcome):
            app.notify("\n".join(failures), severity="error", timeout=30)
        if done and screen.is_attached:
            done()

    screen.load(measure, choose)


def _whose(top: int | None) -> str:
    if top is None:
        return "each trial"
    return "the best trial" if top == 1 else f"each of the best {counted(top)}"
