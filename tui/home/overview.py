"""The cursor's sweep on the Sweeps screen, laid out by a thread: its news, leaders and curves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ftsweep.results import failures
from ftsweep.results.ranking import Ranking, ranking
from ftsweep.results.status import SweepStatus, TrialStatus, count_states
from ftsweep.service.session import Session
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.states import ENDED
from ftsweep.tui import formatting
from ftsweep.tui.home.columns import NEED_TONES, Entry, folder
from ftsweep.tui.jobs.columns import training_loss
from ftsweep.tui.results.pane import Lines, columns, paragraph
from ftsweep.tui.results.plot import PlotOptions, TrialCurves, overlay
from ftsweep.wording import briefings
from ftsweep.wording.basis import describe_order
from ftsweep.wording.sweeps import tally

_CURVES, _CAUSES = 5, 3  # the most that are shown
_PLOT_HEIGHT = 9  # the least that is worth drawing


class Room(NamedTuple):
    """The sizes of the two panes. With no pane of their own, curves go under the text."""

    text: tuple[int, int]
    plot: tuple[int, int]
    ascii: bool


class Overview(NamedTuple):
    text: Lines
    plot: Lines


def overview(
    session: Session,
    status: SweepStatus,
    entry: Entry,
    since: float | None,
    keys: Mapping[str, str],
    room: Room,
) -> Overview:
    """`keys` holds the key of each action by its id. This blocks on files."""
    status = status.without_replaced()
    by, (width, height) = ranking(status), room.text
    ranked = [row for row in by.sort(status.rows) if by.score(row) is not None]
    if by.per:
        ranked = [rows[0] for rows in by.groups(ranked).values()]
    blocks = [
        paragraph(status.description, width) + paragraph(status.note, width, "accent"),
        _needs(status, entry, keys, width, roomy=bool(room.plot[0]) or not ranked),
        _news(status, entry, since, width),
    ]
    if not room.plot[0]:
        text = [line for block in blocks for line in block]
        spare = height - len(text) - 1
        if spare < _PLOT_HEIGHT:
            return Overview(text + _leaders(ranked[: max(1, spare)], by, width), [])
        text += _best(ranked, by, width)
        options = PlotOptions(width, height - len(text), ascii=room.ascii)
        return Overview(text + _curves(session, status, ranked, by, options), [])
    blocks.append(_leaders(ranked[: 2 * _CURVES], by, width))
    blocks.append(paragraph(f"Submitted from {folder(entry.sweep)}", width))
    text = [line for block in blocks if block for line in (*block, [])]
    options = PlotOptions(*room.plot, ascii=room.ascii)
    return Overview(text[:-1], _curves(session, status, ranked, by, options))


def _needs(
    status: SweepStatus, entry: Entry, keys: Mapping[str, str], width: int, roomy: bool
) -> Lines:
    """Each cause with its error, what else waits for the user, and the key that deals with it."""
    lines = paragraph(status.unreachable, width, "error")
    groups = failures.groups(status)
    for group in groups[:_CAUSES]:
        error = group.evidence[-1].strip() if group.evidence else ""
        heading = f"  {len(group.rows):,} {group.title}"
        if roomy:
            lines.append([(heading, NEED_TONES.get(group.cause, "error"))])
            lines += paragraph(error, width)[:3]
            continue
        room = max(1, width - len(heading) - 3)
        error = error if len(error) <= room else f"{error[: room - 1]}…"
        lines.append([(heading, NEED_TONES.get(group.cause, "error")), (f"  {error}", "muted")])
    if groups:
        more = f", and {counted(len(groups) - _CAUSES, 'more cause')}" if groups[_CAUSES:] else ""
        lines.append([(f"  {keys['sweeps.failures']}", "key"), (f" shows what to try{more}", "")])
    waits = [need for need in entry.briefing.needs if need.kind not in ("failed", "diverged")]
    for need in waits:
        lines += paragraph(
            briefings.describe_need(need), width, NEED_TONES.get(need.kind, "warning")
        )
    if waits:
        lines.append([(f"  {keys['sweeps.jobs']}", "key"), (" shows the jobs", "")])
    for notice in status.notices:
        if notice not in status.backend_notices:
            lines += paragraph(notice, width, "warning")[:2]
    return lines


def _news(status: SweepStatus, entry: Entry, since: float | None, width: int) -> Lines:
    sentences = []
    if since is not None:
        ended = (r for r in status.rows if r.state in ENDED and (r.attempt.finished or 0) > since)
        if counts := count_states(row.state for row in ended):
            sentences.append(f"Since your last visit: {tally(counts)}.")
    if left := briefings.time_left(entry.briefing):
        sentences.append(f"{left} left, if as many keep running at once.")
    return paragraph(" ".join(sentences), width, "")


def _best(ranked: list[TrialStatus], by: Ranking, width: int) -> Lines:
    if not ranked or by.per:
        return _leaders(ranked[:2], by, width)
    value = formatting.number(by.value(ranked[0]))
    best = f"{ranked[0].trial.name}  {value}"
    return [[("  Best: ", "muted"), (best, "bold"), (f"  {describe_order(by)}", "muted")]]


def _leaders(ranked: list[TrialStatus], by: Ranking, width: int) -> Lines:
    if not ranked:
        return []
    rows = [
        [
            (by.group(row) or str(place), "muted"),
            (row.trial.name, "bold" if place == 1 or by.per else ""),
            (formatting.number(by.value(row)), ""),
            ("" if row.state == "succeeded" else row.state, "muted"),
        ]
        for place, row in enumerate(ranked, 1)
    ]
    return paragraph(f"By {describe_order(by)}", width) + columns(rows, width, right=(2,))


def _curves(
    session: Session,
    status: SweepStatus,
    ranked: list[TrialStatus],
    by: Ranking,
    options: PlotOptions,
) -> Lines:
    """The leaders' curves of the sweep's metric, or of the loss while that metric has none."""
    rows = (ranked or [row for row in status.rows if row.summary.metrics])[:_CURVES]
    trials = [TrialCurves(r.trial.name, session.curves(r), r.summary.diverged) for r in rows]
    for name in (by.name, training_loss(rows)):
        if any(len(trial.curves.get(name, ())) > 1 for trial in trials):
            return overlay(trials, [name], options)
    return [[], *paragraph("No curve yet.", options.width)]
