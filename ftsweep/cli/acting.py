"""`cancel`, `resubmit`, `release`, `adopt` and `rm`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ftsweep.cli import options
from ftsweep.cli.output import confirm, say
from ftsweep.errors import InputError, Problem
from ftsweep.sweep.states import CAUSES, ENDED

if TYPE_CHECKING:
    from ftsweep.results.status import TrialStatus


def _describe(rows: Sequence[TrialStatus]) -> str:
    from ftsweep.sweep.phrases import counted, some

    return f"{counted(len(rows))} ({some([row.trial.name for row in rows])})"


@click.command()
@options.sweep
@options.trials
@options.where
@options.yes
def cancel(sweep: str, trials: tuple[str, ...], where: str | None, yes: bool) -> None:
    """Cancel the named trials, or all."""
    from ftsweep.engine.tick import tick
    from ftsweep.results.filter import select
    from ftsweep.service import actions
    from ftsweep.service.waiting import until_stopped

    opened = options.opened(sweep)
    rows = select(tick(opened, fresh=True) if where else opened.status(logs=False), trials, where)
    if where and not rows:
        say("No trial matches, so nothing was cancelled.")
        return
    if live := [row for row in rows if row.state not in ENDED]:
        confirm(f"Cancel {_describe(live)}?", yes)
    say(actions.cancel(opened, rows if trials or where else None))
    if stopping := until_stopped(opened, live):
        say(f"Still stopping: {_describe(stopping)}.")


@click.command()
@options.sweep
@options.trials
@options.where
@click.option("--failed", is_flag=True, help="The failed and lost trials.")
@click.option(
    "--cause", type=click.Choice(list(CAUSES)), multiple=True, help="Those that failed so."
)
@options.sets
@click.option("--fresh", is_flag=True, help="Set the old folder aside, and do not resume.")
@click.option("--current-code", is_flag=True, help="With run.snapshot: take a new copy.")
@options.yes
def resubmit(
    sweep: str,
    trials: tuple[str, ...],
    where: str | None,
    failed: bool,
    cause: tuple[str, ...],
    sets: tuple[str, ...],
    fresh: bool,
    current_code: bool,
    yes: bool,
) -> None:
    """Run trials again, or changed trials in their place."""
    from ftsweep.engine.tick import tick
    from ftsweep.results.filter import select
    from ftsweep.service import actions

    opened = options.opened(sweep)
    if not (trials or where or failed or cause):
        raise InputError(Problem("no trial was chosen", "Name some, or use --failed or --where."))
    rows = [
        row
        for row in select(tick(opened, fresh=True), trials, where)
        if (trials or not row.replaced_by)
        and (not failed or row.state in ("failed", "lost"))
        and (not cause or row.cause in cause)
    ]
    if not rows:
        say("No trial matches, so nothing was resubmitted.")
        return
    for doubt in actions.doubts(opened, rows, sets):
        say(f"warning: {doubt}")
    live = sum(row.state not in ENDED for row in rows)
    first = f", cancelling {live:,} first" if live else ""
    confirm(f"Resubmit {_describe(rows)} to {actions.backends(rows)}{first}?", yes)
    say(actions.resubmit(opened, rows, sets, fresh, current_code))
    status = opened.status(logs=False)
    if status.unattended:
        say(f"note: {status.unattended}")
    before = {(row.trial.id, row.attempt.number) for row in rows}
    ids = {row.trial.id for row in rows}
    refused = {
        row.attempt.note
        for row in status.rows
        if row.cause == "rejected" and ids & {row.trial.id, row.replaces}
        if (row.trial.id, row.attempt.number) not in before
    }
    for refusal in refused:
        say(f"error: {status.backend} refused: {refusal}")
    sys.exit(1 if refused else 0)


@click.command()
@options.sweep
def release(sweep: str) -> None:
    """Let the trials go that wait for a canary."""
    from ftsweep.service import actions

    say(actions.release(options.opened(sweep)))


@click.command()
@options.backend(required=True)
@click.option("--prefix", required=True, help="What the jobs' names start with.")
@click.option("--name", help="The sweep's name. Default: the prefix.")
def adopt(backend: str, prefix: str, name: str | None) -> None:
    """Make a sweep from jobs that already exist on Tune Studio."""
    from ftsweep.service.adopt import adopt
    from ftsweep.wording.outcomes import describe_outcome

    say(describe_outcome(adopt(options.workspace(), backend, prefix, name)))


@click.command()
@options.sweep
@click.option("--force", is_flag=True, help="Also if it is damaged and cannot be opened.")
@click.option("-y", "--yes", is_flag=True, help="On a terminal, do not ask first.")
def rm(sweep: str, force: bool, yes: bool) -> None:
    """Forget a finished sweep and its logs. Its outputs are kept."""
    from ftsweep.engine.open_sweep import remove
    from ftsweep.engine.tick import tick

    if not force:
        tick(options.opened(sweep), fresh=True, logs=False)
    confirm(f"Forget {sweep} and delete its logs?", yes or not sys.stdin.isatty())
    remove(options.workspace(), sweep, force)
    say(f"Forgot {sweep}. Its outputs are kept.")
