"""`ftsweep results`: a sweep's ranking."""

from __future__ import annotations

from typing import Literal

import click

from ftsweep.cli import options
from ftsweep.cli.output import report_staleness, say, show_table
from ftsweep.results.basis import basis_of
from ftsweep.results.ranking import check_logged, ranking
from ftsweep.service.selection import Query
from ftsweep.service.sweeps import open_sweep
from ftsweep.wording.basis import describe_basis, doubts
from ftsweep.wording.health import savings
from ftsweep.wording.results import render, table
from ftsweep.workspace import Workspace


@click.command("results")
@options.sweep
@click.option(
    "--format", "format_", type=click.Choice(["table", "csv", "json", "md"]), default="table"
)
@options.as_json
@options.where
@click.option("--metric", help="Rank by this metric instead of the sweep's.")
@click.option("--goal", type=click.Choice(["min", "max"]), help="Which way is better.")
@click.option("--best", is_flag=True, help="Rank by each trial's best value, not its last.")
def command(
    sweep: str,
    format_: str,
    as_json: bool,
    where: str | None,
    metric: str | None,
    goal: Literal["min", "max"] | None,
    best: bool,
) -> None:
    """Show one row per trial, best first."""
    session = open_sweep(Workspace.current(), sweep)
    status = session.tick(fresh=True)
    session.save_metrics()
    report_staleness(status)
    check_logged(status, metric, "--metric")
    by = ranking(status, metric, best, goal)
    rows = by.sort(session.trials(Query(where=where), status=status).rows)
    format_ = "json" if as_json else format_
    if format_ == "table":
        show_table(*table(status, rows, by))
    else:
        click.echo(render(session.results(status, rows, by, format_), format_), nl=False)
    basis = basis_of(status, by)
    say(describe_basis(basis))
    for doubt in (*doubts(basis), *savings(status.rows)):
        say(f"note: {doubt}")
    session.save_metrics()
