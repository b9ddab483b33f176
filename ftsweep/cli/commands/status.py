"""`ftsweep status`: how a sweep's trials stand."""

from __future__ import annotations

import click

from ftsweep.cli import options
from ftsweep.cli.output import report_staleness, say, show_json, show_table
from ftsweep.results.ranking import ranking
from ftsweep.service.selection import Query
from ftsweep.service.sweeps import open_sweep
from ftsweep.wording.health import savings
from ftsweep.wording.json_output import (
    trial_json,
)
from ftsweep.wording.listings import status_table
from ftsweep.wording.sweeps import tally
from ftsweep.workspace import Workspace


@click.command("status")
@options.sweep
@options.trials
@options.where
@options.as_json
def command(sweep: str, trials: tuple[str, ...], where: str | None, as_json: bool) -> None:
    """Show a sweep's trials, freshly polled."""
    session = open_sweep(Workspace.current(), sweep)
    status = session.tick(fresh=True)
    session.save_metrics()
    report_staleness(status)
    rows = session.trials(Query(names=trials, where=where), status=status).rows
    if as_json:
        by = ranking(status)
        listed = [
            trial_json(row, session.checkpoints(row), session.best_checkpoint(row, by))
            for row in rows
        ]
        show_json({"sweep": status.name, "trials": listed})
    else:
        show_table(*status_table(status, rows))
        say(f"{status.name}: {tally(status.counts, status.evaluation_counts)}.")
        for saving in savings(status.rows):
            say(f"note: {saving}")
