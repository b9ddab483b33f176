"""`ftsweep plot`: curves as a figure."""

from __future__ import annotations

from typing import Any

import click

from ftsweep.cli import ranking_options
from ftsweep.cli.output import say
from ftsweep.results.conclusions.standings import RankBy
from ftsweep.service.reports.sweep_set import LINES
from ftsweep.sweep.phrases import counted


@click.command("plot")
@ranking_options.sweeps
@click.option("-o", "--output", required=True, type=click.Path(), help="A .svg, .pdf or .png file.")
@click.option("--metric", "metrics", multiple=True, help="Draw this metric. Each one gets a panel.")
@click.option("--top", type=click.IntRange(1), default=LINES, help="Draw the best N. Default: 8.")
@click.option("--log", is_flag=True, help="Use a log scale.")
@click.option("--title", default="", help="A title above the figure.")
@ranking_options.order
def command(
    sweep: tuple[str, ...],
    output: str,
    metrics: tuple[str, ...],
    top: int,
    log: bool,
    title: str,
    **order: Any,
) -> None:
    """Draw the best trials' curves, with a band over seeds."""
    opened, standings = ranking_options.ranked(sweep, RankBy(mean=True, **order))
    charts = opened.plot(output, standings, metrics, top=top, title=title, log=log)
    opened.save_metrics()
    drawn = len({line.style for chart in charts for line in chart.lines})
    say(f"Wrote {counted(drawn, 'line')} of {' and '.join(c.metric for c in charts)} to {output}.")
    if more := len(standings.sets) - drawn:
        why = f"by {standings.by.name} they are not among the best {top}, or they have no curve"
        say(f"note: {counted(more, 'setting')} not drawn: {why}. See --top and --where.")
