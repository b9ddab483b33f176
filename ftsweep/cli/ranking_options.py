"""The options that say how trials are ranked, and the commands' way to a ranking."""

from __future__ import annotations

from collections.abc import Sequence

import click

from ftsweep.cli import completers, options
from ftsweep.cli.output import report_staleness
from ftsweep.results.conclusions.standings import RankBy, Standings
from ftsweep.service.reports.sweep_set import SweepSet
from ftsweep.workspace import Workspace

sweeps = click.argument(
    "sweep", nargs=-1, required=True, metavar="SWEEP...", shell_complete=completers.sweeps
)
metric = click.option("--metric", help="Rank by this metric or column instead of the sweep's.")


def order(command: options.F) -> options.F:
    """Add the options that become a `RankBy`, but for its metric."""
    for add in (
        click.option("--per", metavar="KEY", help="Rank within each value of this key."),
        click.option("--best", is_flag=True, help="Rank by each trial's best value, not its last."),
        click.option("--goal", type=click.Choice(["min", "max"]), help="Which way is better."),
        options.where,
    ):
        command = add(command)
    return command


def ranked(
    names: Sequence[str], chosen: RankBy, replaced: bool = False
) -> tuple[SweepSet, Standings]:
    """Poll these sweeps and rank their trials. Say what qualifies their status."""
    opened = SweepSet.open(Workspace.current(), names)
    status = opened.tick(fresh=True, replaced=replaced)
    report_staleness(status)
    return opened, opened.rank(status, chosen)
