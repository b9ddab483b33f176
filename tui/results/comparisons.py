"""Lay out the heat map, the effects, the difference of two trials and a trial's timeline."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from msgspec import structs

from ftsweep.results.comparison import Analysis, Mean, difference
from ftsweep.results.ranking import Ranking
from ftsweep.results.status import TrialStatus
from ftsweep.results.timeline import MOMENTS, Account, utc
from ftsweep.tui import formatting
from ftsweep.tui.results.labels import tell_apart
from ftsweep.tui.results.pane import Lines, columns, paragraph
from ftsweep.tui.widgets.canvas import Span
from ftsweep.wording.basis import describe_effect

_SHADES = (("█", "success"), ("▓", "secondary"), ("▒", "warning"), ("░", "error"))
_ASCII_SHADES = "#+-."
_MOST_REPEATS = 200
_BLANK: Span = ("", "")


class _Scale:
    """Where a mean lies between the best, 0, and the worst, 1."""

    def __init__(self, means: Iterable[Mean], by: Ranking) -> None:
        self._by = by
        values = [by.signed(mean.value) for mean in means if mean.value is not None]
        self._best, self._worst = min(values, default=0), max(values, default=0)

    def __call__(self, value: float) -> float:
        span = self._worst / 2 - self._best / 2  # halves, which cannot overflow
        return (self._by.signed(value) / 2 - self._best / 2) / span if span else 0


def heat_map(
    analysis: Analysis, across: str, down: str, by: Ranking, width: int, ascii: bool
) -> Lines:
    """The mean score for each pair of values of two keys, shaded from best to worst."""
    found = analysis.heat_map(across, down)
    scale = _Scale(found.cells.values(), by)
    shades = [(_ASCII_SHADES[n] if ascii else s, tone) for n, (s, tone) in enumerate(_SHADES)]
    values = [formatting.number(mean.value) for mean in found.cells.values()]
    digits = max(map(len, values))
    label_width = min(24, max(map(len, (down, *found.rows)))) + 2
    shade_width = max(1, min(8, (width - label_width) // len(found.columns) - digits - 4))
    fitting = max(1, (width - label_width) // (digits + shade_width + 4))

    def cell(mean: Mean | None) -> Span:
        if mean is None:
            return "", "muted"
        if mean.value is None:
            return " " * shade_width + " none", "muted"
        place = scale(mean.value)
        shade, tone = shades[min(3, int(place * 4))]
        star = "*" if place == 0 else ""
        return f"{shade * shade_width} {formatting.number(mean.value)}{star}", tone

    lines: Lines = [[("  mean ", "muted"), (by.name, "bold"), (" by ", "muted"), (across, "bold")]]
    for start in range(0, len(found.columns), fitting):  # what does not fit continues below
        part = found.columns[start : start + fitting]
        grid: list[list[Span]] = [[(down, "bold"), *((column, "") for column in part)]]
        grid += [[(y, ""), *(cell(found.cells.get((x, y))) for x in part)] for y in found.rows]
        lines += [[], *columns(grid, width)]
    key: list[Span] = [("  better ", "muted"), *((s * 2, tone) for s, tone in shades)]
    return [*lines, [], [*key, (" worse   * best   none: failed, or no value yet", "muted")]]


def effects(analysis: Analysis, by: Ranking, width: int) -> Lines:
    """The mean score for each value of each key, and then for each set of repeats."""
    found = analysis.effects()
    scale = _Scale((mean for effect in found for mean in effect.levels.values()), by)
    spread = "± seeds" if analysis.repeated else ""
    room = max(6, min(30, width - 70))
    heads = ("parameter", "value", f"mean {by.name}", spread, "trials", "longer is better")
    grid: list[list[Span]] = [[(head, "muted") for head in heads]]
    for effect in found:
        own = _Scale(effect.levels.values(), by)
        for n, (level, mean) in enumerate(effect.levels.items()):
            bar = _BLANK
            if mean.value is not None:
                length = 1 + round((1 - scale(mean.value)) * (room - 1))
                bar = ("■" * length, "muted" if own(mean.value) else "success")
            grid.append([("" if n else effect.key, "bold"), (level, ""), *_figures(mean), bar])
    lines = columns(grid, width, right=(2,)) if found else []
    for effect in found:
        tone = "warning" if effect.doubt else "muted"
        lines += paragraph(f"{effect.key}: {describe_effect(effect)}", width, tone)
    if analysis.repeated:
        repeats = analysis.repeats()[:_MOST_REPEATS]
        keys = ", ".join(repeats[0][0]) or "settings"
        table: list[list[Span]] = [[(head, "muted") for head in (keys, *heads[2:5])]]
        table += [[(", ".join(s.values()) or "all", ""), *_figures(m)] for s, m in repeats]
        title: list[Span] = [("  Repeats that differ only in their seed", "bold")]
        lines += [[], title, *columns(table, width, right=(1,))]
    return lines


def _figures(mean: Mean) -> list[Span]:
    total = mean.count + mean.left_out
    return [
        (formatting.number(mean.value), ""),
        ("" if mean.spread is None else f"± {mean.spread:.2g}", "muted"),
        (f"{mean.count:,} of {total:,}" if mean.left_out else f"{total:,}", "muted"),
    ]


def two_trials(
    first: TrialStatus, second: TrialStatus, names: Sequence[str], by: Ranking, width: int
) -> Lines:
    """Two trials side by side: the settings that differ, and every metric."""
    heads = tell_apart([first.trial.name, second.trial.name], (width - 14) // 3)
    grid: list[list[Span]] = [[_BLANK, *((head, "bold") for head in heads), ("change", "muted")]]
    changed = difference(first.trial, second.trial)
    if first.state != second.state:
        changed.append(("state", first.state, second.state))
    grid += [[(key, "accent"), (left, ""), (right, ""), _BLANK] for key, left, right in changed]
    for name in dict.fromkeys((by.name, *names)):
        left, right = (
            by.value(row) if name == by.name else row.summary.metrics.get(name)
            for row in (first, second)
        )
        if left is not None or right is not None:
            gap = "" if left is None or right is None or left == right else f"{right - left:+.4g}"
            tone = "bold" if name == by.name else ""
            numbers = [
                (text, tone) for text in (formatting.number(left), formatting.number(right), gap)
            ]
            label = f"logged {name}" if name in first.trial.params else name
            grid.append([(label, tone or "muted"), *numbers])
    return columns(grid, width)


def timeline(accounts: Sequence[Account], width: int) -> Lines:
    """Where each attempt's time went, the newest attempt first."""
    lines: Lines = []
    for account in reversed(accounts):
        facts = [
            f"{rate:,.4g} {what}/s"
            for rate, what in (
                (account.samples_per_second, "samples"),
                (account.steps_per_second, "steps"),
            )
            if rate is not None
        ]
        if account.attempt.gpus:
            facts.append(f"{account.gpu_hours:,.3g} GPU hours")
        title = f"  attempt {account.attempt.number}, {account.attempt.state}"
        lines.append([(title, "bold"), ("".join(f"   {fact}" for fact in facts), "")])
        phases = account.phases
        longest = max((seconds or 0 for seconds in phases.values()), default=0) or 1
        grid: list[list[Span]] = []
        for name, moment, (phase, seconds) in zip(
            MOMENTS, structs.astuple(account.timeline), (*phases.items(), ("", None)), strict=True
        ):
            when = (utc(moment) or "")[:19].replace("T", " ")
            bar = "■" * round((seconds or 0) / longest * max(4, min(60, width - 62)))
            grid.append(
                [
                    (name, "muted"),
                    (f"{when} UTC" if when else "", ""),
                    (phase, "muted"),
                    (formatting.duration(seconds), ""),
                    (bar, "primary"),
                ]
            )
        lines += [*columns(grid, width, right=(3,)), []]
    return lines[:-1]


def note(text: str, width: int) -> Lines:
    """A sentence in place of a view that cannot be drawn."""
    return [[], *paragraph(text, width)]
