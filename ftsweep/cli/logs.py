"""`logs`."""

from __future__ import annotations

import sys
import time

import click

from ftsweep.cli import options
from ftsweep.cli.output import say
from ftsweep.errors import InputError, Problem


@click.command()
@options.sweep
@options.trial
@click.option("-f", "--follow", is_flag=True, help="Go on until the attempt ends.")
@click.option("--tail", type=click.IntRange(min=0), metavar="N", help="Only the last N lines.")
@click.option("--attempt", type=click.IntRange(min=1), metavar="N", help="Default: the newest.")
def logs(sweep: str, trial: str, follow: bool, tail: int | None, attempt: int | None) -> None:
    """Print a trial's log: cleaned for a terminal, and byte for byte into a pipe or file."""
    from ftsweep.engine.protocols.hosted import fetch_log
    from ftsweep.engine.tick import tick
    from ftsweep.logs.stream import Stream
    from ftsweep.results.filter import select
    from ftsweep.sweep.states import ENDED

    opened = options.opened(sweep)
    (row,) = select(tick(opened, fresh=bool(opened.unfetched), logs=False), [trial])
    if attempt and attempt > len(row.attempts):
        message = f"{row.trial.name} has no attempt {attempt}"
        raise InputError(Problem(message, f"Its newest is {len(row.attempts)}."))
    shown = row.attempts[(attempt or 0) - 1]
    stream = Stream(shown.log, tail, clean=sys.stdout.isatty())
    while True:
        fetch_log(opened, shown)
        last = not follow or shown.state in ENDED
        for data in stream.read(last):
            sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        if last:
            break
        time.sleep(0.3)
        tick(opened, logs=False)
        shown = opened.attempts[row.trial.id][shown.number - 1]
    if stream.missing:
        why = f" ({shown.note})" if shown.note else ""
        say(f"{row.trial.name} has no log: it is {shown.state}{why}.")
    if trouble := opened.notices.get("logs"):
        say(f"error: {trouble}")
        sys.exit(1)
