"""`wait` and `watch`."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

import click

from ftsweep.cli import options
from ftsweep.cli.output import say
from ftsweep.cli.progress import Meter

if TYPE_CHECKING:
    from ftsweep.engine.open_sweep import OpenSweep


def wait_for(sweep: OpenSweep, timeout: float | None = None) -> int:
    from ftsweep.service.waiting import exit_status, follow
    from ftsweep.sweep.states import ENDED
    from ftsweep.wording import sweeps as words

    said = {""}
    with Meter() as meter:
        for status in follow(sweep, timeout):
            counts = status.counts
            ended = sum(number for state, number in counts.items() if state in ENDED)
            meter.show(ended, len(status.rows), words.tally(counts))
            for message in {status.unreachable, *status.notices} - said:
                said.add(message)
                meter.say(f"note: {message}")
    code = exit_status(status)
    say(f"{status.name}: {words.tally(status.counts)}.")
    if code == 1:
        from ftsweep.results import failures

        if groups := failures.groups(sweep.status()):
            say(f"What went wrong: {failures.summary(groups)}.")
    if code == 3:
        from ftsweep.engine.policy.decide import SPENT

        for note in dict.fromkeys(row.attempt.note for row in status.rows if row.attempt.stuck):
            say(f"It needs you: {note}")
        if status.draws_held:
            say(f"It needs you: the search is not over, and {SPENT}")
        if status.held:
            say(f"`ftsweep release {status.name}` lets them go, and `cancel` drops them.")
    if code == 124:
        say("Timed out. The jobs go on.")
    return code


@click.command()
@options.sweep
@click.option("--timeout", type=click.FloatRange(min=0), metavar="SECONDS")
def wait(sweep: str, timeout: float | None) -> None:
    """Wait until a sweep is done, running its policies.

    Exits with 0 if every trial succeeded or was stopped, 1 otherwise, 3 when what remains needs
    you, and 124 on timeout.
    """
    sys.exit(wait_for(options.opened(sweep), timeout))


@click.command()
@click.option("--once", is_flag=True, help="Tick each sweep once, as for cron.")
def watch(once: bool) -> None:
    """Run the policies of all open sweeps, until none is left."""
    from ftsweep.service.waiting import Watcher

    watcher = Watcher(options.workspace(), lambda sweep, text: say(f"{sweep}: {text}"))
    moving = watcher.tick(fresh=True)
    if once:
        return
    if moving:
        say(f"Watching {', '.join(status.name for status in moving)}.")
    while moving:
        time.sleep(1)
        moving = watcher.tick()
    say("No sweep is left that can go on by itself.")
