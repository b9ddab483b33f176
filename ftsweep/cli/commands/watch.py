"""`ftsweep watch`: tick every open sweep."""

from __future__ import annotations

import time

import click

from ftsweep.cli.output import say
from ftsweep.service.waiting import Watcher
from ftsweep.workspace import Workspace


@click.command("watch")
@click.option("--once", is_flag=True, help="Tick each sweep once, as for cron.")
def command(once: bool) -> None:
    """Run the policies of all open sweeps, until none is left."""
    watcher = Watcher(Workspace.current(), lambda sweep, text: say(f"{sweep}: {text}"))
    moving = watcher.tick(fresh=True)
    if once:
        return
    if moving:
        say(f"Watching {', '.join(status.name for status in moving)}.")
    while moving:
        time.sleep(1)
        moving = watcher.tick()
    say("No sweep is left that can go on by itself.")
