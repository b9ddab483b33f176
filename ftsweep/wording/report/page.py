"""Results as one web page that opens offline: it has no script, and asks for no other file."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from ftsweep.conventions.secrets import holds_secret
from ftsweep.results.comparison import settings
from ftsweep.results.conclusions import measures
from ftsweep.service.reports.export import About, Results
from ftsweep.sweep.phrases import counted
from ftsweep.wording.conclusions import all_doubts, describe_edge, describe_ranking, verdicts
from ftsweep.wording.report.rows import SHORT, records
from ftsweep.wording.report.svg_chart import literal, svg, swatch
from ftsweep.wording.tables import readable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2128; background: #fff;
  max-width: 1100px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere; }
h1 { font-size: 1.7em; margin-bottom: 0; } h2 { font-size: 1.15em; margin: 1.8em 0 .5em; }
p, li, td { white-space: pre-line; } p { margin: .4em 0; }
.muted, footer { color: #59636e; } footer { margin-top: 3em; font-size: .85em; }
.verdict { border-left: 4px solid #0072B2; background: #f3f8fc; padding: .5em 1em; margin: 1em 0; }
.verdict ul { margin: .4em 0; padding-left: 1.2em; }
.scroll { overflow-x: auto; } table { border-collapse: collapse; overflow-wrap: normal; }
th, td { padding: .3em .8em; text-align: left; border-bottom: 1px solid #e1e4e8; }
th { border-bottom: 2px solid #1c2128; vertical-align: bottom; }
tr.first { font-weight: 600; background: #f3f8fc; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.charts { display: flex; flex-wrap: wrap; gap: 1em; }
figure { margin: 0; flex: 1 1 420px; max-width: 640px; } figcaption { font-weight: 600; }
svg text { font-size: 13px; fill: #59636e; } .grid { stroke: #eceef0; }
.axis { stroke: #59636e; fill: none; } g:hover polyline { stroke-width: 4; }
.legend { list-style: none; padding: 0; columns: 30em; } .legend svg { margin-right: 10px; }
.legend li { break-inside: avoid; padding-left: 44px; text-indent: -44px; }
"""


def page(results: Results) -> str:
    standings = results.standings
    title = literal(standings.status.name)
    body = [
        f"<h1>{title}</h1>",
        *(_about(sweep, named=standings.has_several_sweeps) for sweep in results.sweeps),
        _verdict(results),
        _ranking(results),
        _curves(results),
        _section("Notes", _table(["trial", "note"], _notes(results))),
        _section("Settings that every trial has", _table(["key", "value"], _shared(results))),
        _section("Code", _table(["sweep", "commit"], _commits(results))),
        f"<footer>Written by ftsweep, {time.strftime('%Y-%m-%d %H:%M %Z')}.</footer>",
    ]
    # Every character is ASCII, so the page is whole whatever encoding a shell writes it in.
    text = "\n".join(filter(None, body)).encode("ascii", "xmlcharrefreplace").decode()
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta http-equiv="Content-Security-Policy"'
        " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n"
        f"<body>\n{text}\n</body>\n</html>\n"
    )


def _section(title: str, content: str) -> str:
    return f"<h2>{title}</h2>\n{content}" if content else ""


def _about(sweep: About, named: bool) -> str:
    name = f"{literal(sweep.name)}: " if named else ""
    texts = (("muted", sweep.description.strip()), ("note", sweep.note))
    return "".join(f'<p class="{kind}">{name}{literal(text)}</p>' for kind, text in texts if text)


def _verdict(results: Results) -> str:
    standings = results.standings
    unpriced = measures.unpriced(standings.rows, results.prices) if results.prices else []
    points = [*all_doubts(standings, unpriced), *map(describe_edge, standings.edges)]
    if standings.has_several_sweeps:
        points += standings.status.notices
    leads = "".join(f"<p><b>{literal(text)}</b></p>" for text in verdicts(standings))
    items = "".join(f"<li>{literal(text)}</li>" for text in points)
    basis = f"<p>{literal(describe_ranking(standings))}</p>"
    return f'<div class="verdict">{leads}{basis}{items and f"<ul>{items}</ul>"}</div>'


def _ranking(results: Results) -> str:
    header, found = records(replace(results, columns=results.columns or (SHORT,)))
    winners = {place for place, record in enumerate(found) if record.get("rank") == 1}
    table = _table(header, [list(record.values()) for record in found], winners)
    return _section("Ranking", table or "<p>No trial matches.</p>")


def _curves(results: Results) -> str:
    charts = results.charts
    if not charts:
        return ""
    figures = "".join(
        f"<figure><figcaption>{literal(chart.metric)}</figcaption>{svg(chart)}</figure>"
        for chart in charts
    )
    lines = {(line.style, line.label): line for chart in charts for line in chart.lines}
    legend = "".join(f"<li>{swatch(lines[each])}{literal(each[1])}</li>" for each in sorted(lines))
    remarks = []
    if any(line.sds for chart in charts for line in chart.lines):
        remarks.append("A line is the mean over seeds, in a band of one standard deviation.")
    if left_out := min(chart.left_out for chart in charts):
        remarks.append(f"Not drawn: {counted(left_out, 'more setting')}.")
    below = f'<ul class="legend">{legend}</ul><p class="muted">{" ".join(remarks)}</p>'
    return _section("Curves", f'<div class="charts">{figures}</div>{below}')


def _notes(results: Results) -> list[list[Any]]:
    noted = (row for row in results.standings.rows if row.user_note)
    return [[f"{row.sweep} {row.trial.name}".strip(), row.user_note] for row in noted]


def _shared(results: Results) -> list[list[Any]]:
    """A page is made to be passed on, so it has no variable, and no setting of a backend."""
    rows = results.standings.rows
    shared = settings(rows[0].trial) if rows else {}
    for row in rows[1:]:
        own = settings(row.trial)
        shared = {key: value for key, value in shared.items() if own.get(key) == value}
    return [
        [key, value]
        for key, value in shared.items()
        if not key.startswith(("env.", "backend.")) and not holds_secret(key, value)
    ]


def _commits(results: Results) -> list[list[Any]]:
    return [
        [sweep.name, (commit or "none: not a Git repository") + (", with edits" if dirty else "")]
        for sweep in results.sweeps
        for commit, dirty in sweep.commits
    ]


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]], first: Iterable[int] = ()) -> str:
    """Empty if there are no rows. Those at the places in `first` stand out."""
    if not rows:
        return ""
    numeric = (any(type(cell) in (int, float) for cell in each) for each in zip(*rows, strict=True))
    kinds = [' class="number"' if is_number else "" for is_number in numeric]

    def line(tag: str, cells: Sequence[Any], mark: str = "") -> str:
        pairs = zip(kinds, map(readable, cells, header), strict=True)
        return f"<tr{mark}>{''.join(f'<{tag}{k}>{literal(c)}</{tag}>' for k, c in pairs)}</tr>\n"

    head = line("th", header).replace("_", "_<wbr>")  # long names may wrap
    marks = dict.fromkeys(first, ' class="first"')
    body = "".join(line("td", cells, marks.get(place, "")) for place, cells in enumerate(rows))
    return f'<div class="scroll"><table>\n{head}{body}</table></div>'
