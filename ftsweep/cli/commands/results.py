"""`ftsweep results`: the ranking of one sweep, or of several."""

from __future__ import annotations

from typing import Any

import click

from ftsweep.cli import options, ranking_options
from ftsweep.cli.output import say, show_table
from ftsweep.results.conclusions.standings import RankBy
from ftsweep.sweep.phrases import counted
from ftsweep.wording import conclusions
from ftsweep.wording.health import savings
from ftsweep.wording.results import render, table

_FORMATS = ["table", "csv", "json", "md", "html"]


@click.command("results")
@ranking_options.sweeps
@click.option("--format", "format_", type=click.Choice(_FORMATS), default="table")
@options.as_json
@ranking_options.metric
@ranking_options.order
@click.option("--mean", is_flag=True, help="One row for each set of repeats, by its mean.")
@click.option("--columns", metavar="A,B", help="Only these columns. `short` and `all` are sets.")
@click.option("--curves", is_flag=True, help="One row for each point of the curves.")
@click.option("--replaced", is_flag=True, help="Include replaced trials, as CSV and JSON do.")
def command(
    sweep: tuple[str, ...],
    format_: str,
    as_json: bool,
    columns: str | None,
    curves: bool,
    replaced: bool,
    **order: Any,
) -> None:
    """Show one row per trial, best first."""
    format_, chosen = "json" if as_json else format_, RankBy(**order)
    if curves and (chosen.mean or format_ == "html"):
        raise click.UsageError("--curves lists each trial's points, so not with --mean or html.")
    replaced |= format_ in ("csv", "json") and not chosen.mean
    opened, standings = ranking_options.ranked(sweep, chosen, replaced)
    names = None if columns is None else [name.strip() for name in columns.split(",")]
    results = opened.results(standings, format_, names, curves)
    if format_ == "table":
        show_table(*table(results))
    else:
        click.echo(render(results, format_), nl=False)

    say(conclusions.describe_ranking(standings))
    for verdict in conclusions.verdicts(standings):
        say(verdict)
    doubts = conclusions.all_doubts(standings, opened.unpriced(standings))
    if not replaced and (hidden := opened.replaced()):
        doubts.append(f"Left out: {counted(hidden, 'replaced trial')}. See --replaced.")
    for doubt in (*doubts, *savings(standings.status.rows)):
        say(f"note: {doubt}")
    for step in conclusions.next_steps(standings):
        say(f"next: {step}")
    for remark in conclusions.remarks(standings, opened.about()):
        say(remark)
    opened.save_metrics()
