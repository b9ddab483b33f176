"""`ftsweep prune`: delete the checkpoints that are not worth keeping."""

from __future__ import annotations

import sys

import click

from ftsweep.cli import options
from ftsweep.cli.output import confirm, report_staleness, say, show
from ftsweep.results.conclusions.standings import RankBy, standings
from ftsweep.service.sweeps import open_sweep
from ftsweep.sweep.phrases import counted, size
from ftsweep.wording import pruning
from ftsweep.wording.conclusions import all_doubts
from ftsweep.workspace import Workspace


@click.command("prune")
@options.sweep
@click.option("--top", type=click.IntRange(1), metavar="N", help="Keep only the best N trials'.")
@click.option("--dry-run", is_flag=True, help="List what would go, and delete nothing.")
@options.yes
def command(sweep: str, top: int | None, dry_run: bool, yes: bool) -> None:
    """Delete checkpoints other than each trial's best."""
    session = open_sweep(Workspace.current(), sweep)
    status = session.tick(fresh=True)
    report_staleness(status)
    plan = session.plan_prune(top)
    say(f"{sweep} takes {size(session.disk_usage(fresh=True))} on disk.")
    for doomed in plan.doomed:
        show(pruning.doomed_line(doomed))
    for line in pruning.what_stays(plan):
        say(line)
    if not plan.doomed:
        say("Nothing to delete.")
        return
    for doubt in all_doubts(standings(status.without_replaced(), RankBy())):
        say(f"note: {doubt}")
    if dry_run:
        say(f"Would delete {counted(len(plan.doomed), 'checkpoint')}, and free {size(plan.size)}.")
        return
    confirm(pruning.prune_question(plan), yes)

    outcome = session.prune(plan)
    say(pruning.describe_pruned(outcome))
    for failure in pruning.prune_failures(outcome):
        say(f"error: {failure}")
    sys.exit(1 if outcome.failures else 0)
