"""Charts as a figure for a paper, drawn by matplotlib."""

from __future__ import annotations

import importlib.util
import io
import textwrap
from collections.abc import Sequence
from typing import Any

from ftsweep.errors import InputError, Problem
from ftsweep.logs.terminal_text import printable
from ftsweep.results.conclusions.charts import Chart

_PANEL = (3.4, 2.6)  # inches: a column of a two-column paper
_ACROSS = 2
_STYLE = {
    "font.size": 9,
    "legend.fontsize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.6,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "ftsweep",
}


def require_matplotlib() -> None:
    if not importlib.util.find_spec("matplotlib"):
        remedy = "In ftsweep's checkout, run: pip install -c constraints.txt '.[plot]'"
        raise InputError(Problem("a figure needs matplotlib", remedy))


def draw(charts: Sequence[Chart], format: str, title: str = "", log: bool = False) -> bytes:
    """A file's content: a panel for each chart, above one legend."""
    import matplotlib.style
    from matplotlib.figure import Figure

    across = min(len(charts), _ACROSS)
    down = -(-len(charts) // across)
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure((_PANEL[0] * across, _PANEL[1] * down), layout="constrained")
        legend: dict[tuple[int, str], Any] = {}
        for place, chart in enumerate(charts, 1):
            legend |= _panel(figure.add_subplot(down, across, place), chart, log)
        labels = [_literal(label, 60) for _, label in sorted(legend)]
        banded = any(line.sds for chart in charts for line in chart.lines)
        figure.legend(
            [legend[entry] for entry in sorted(legend)],
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            ncols=max(1, 50 * across // (max(map(len, labels)) + 8)),
            frameon=False,
            handlelength=3,
            title="mean ± 1 s.d. over seeds" if banded else None,
            title_fontsize=8,
        )
        if title:
            figure.suptitle(_literal(title, 45 * across))
        file = io.BytesIO()
        figure.savefig(file, format=format, dpi=300, bbox_inches="tight")
    return file.getvalue()


def _panel(axes: Any, chart: Chart, log: bool) -> dict[tuple[int, str], Any]:
    """Draw one chart, and give what was drawn for each line, by its style and label."""
    from matplotlib.ticker import MaxNLocator

    drawn = {}
    if log:
        axes.set_yscale("log", nonpositive="mask")
    for line in sorted(chart.lines, key=lambda line: line.diverged):
        if line.diverged and not all(each.diverged for each in chart.lines):
            axes.set_ylim(axes.get_ylim())  # it may leave the panel, and not flatten the others
        (drawn[line.style, line.label],) = axes.plot(
            line.steps,
            line.means,
            color=line.colour,
            linestyle=(0, line.dashes) if line.dashes else "-",
            linewidth=1.3,
            marker="o" if len(line.steps) <= 12 else "",
            markersize=2.5,
            zorder=3 + 1 / (1 + line.style),  # the best on top
        )
        if line.sds and line.steps[1:]:
            axes.fill_between(line.steps, *line.band, color=line.colour, alpha=0.18, linewidth=0)
        elif line.sds:
            axes.errorbar(line.steps, line.means, line.sds, color=line.colour, capsize=2)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.set(xlabel=chart.step_label, ylabel=_literal(chart.metric, 36))
    return drawn


def _literal(text: str, width: int) -> str:
    """A user's text, wrapped. Between two dollar signs it would be read as a formula."""
    return textwrap.fill(printable(text), width, max_lines=4).replace("$", r"\$")
