"""Overlaid curves. Each has a letter as well as a colour, so that they differ without colour."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from math import ceil, floor, isfinite, log10
from typing import NamedTuple

from ftsweep.metrics.curves import Point
from ftsweep.tui.results.labels import tell_apart
from ftsweep.tui.results.pane import Lines, beside, paragraph
from ftsweep.tui.safe_text import literal
from ftsweep.tui.widgets.canvas import Span, fit, span_width

LETTERS = "ABCDEFGHIJKL"
_TONES = ("primary", "accent", "success", "error", "warning", "", "secondary")
_COLOUR = re.compile(r"\x1b\[(?:38;5;(\d+))?[\d;]*m")


class Traced(NamedTuple):
    name: str
    curves: dict[str, list[Point]]
    diverged: bool = False


class Look(NamedTuple):
    width: int
    height: int
    log: bool = False
    ascii: bool = False


def overlay(trials: Sequence[Traced], names: Sequence[str], look: Look) -> Lines:
    """One plot for each metric in `names`, and a legend at the right."""
    most = look.width * 3 // 10
    short = tell_apart([literal(trial.name) for trial in trials], most)
    titles = [name + " diverged" * t.diverged for name, t in zip(short, trials, strict=True)]
    room = min(max(span_width([(title, "")]) for title in titles), most)
    legend: Lines = [[]]
    for n, title in enumerate(titles):
        tone = _TONES[n % len(_TONES)]
        legend.append([(f" {LETTERS[n]} ", tone), (fit(title, room, middle=True), tone)])
    each = look._replace(width=(look.width - room - 4) // len(names))
    plots = [(_plot(trials, name, each), each.width) for name in names]
    return beside(*plots, (legend[: look.height], 0))


def _plot(trials: Sequence[Traced], name: str, look: Look) -> Lines:
    curves = [_drawable(trial, name, look) for trial in trials]
    # A run that blew up would flatten the others, so it leaves the plot at the top.
    sound = [c[:1] if t.diverged else c for t, c in zip(trials, curves, strict=True)]
    if any(c and not t.diverged for t, c in zip(trials, curves, strict=True)):
        top = max(y for curve in sound for _, y in curve)
        curves = [[point for point in curve if point[1] <= top] for curve in curves]
    return _draw(tuple(map(tuple, curves)), name, look)


@lru_cache(8)  # drawing is slow, and most refreshes change none of these curves
def _draw(curves: tuple[tuple[Point, ...], ...], name: str, look: Look) -> Lines:
    from textual_plotext.plot import Plot

    xs = [x for curve in curves for x, _ in curve]
    ys = [y for curve in curves for _, y in curve]
    if not xs:
        what = "positive value" if look.log else "value"
        return [[], *paragraph(f"No {what} of {name} yet.", look.width)]
    if look.width < 24 or look.height < 6:
        return paragraph("No room for a plot.", look.width)
    low, high = min(ys), max(ys)
    if high - low <= max(abs(high) * 1e-9, 1e-100):
        low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
    first, last = (min(xs), max(xs)) if max(xs) - min(xs) >= 1 else (0, max(1, *xs))
    figure = Plot()
    figure.theme("clear")
    figure._limit_size(False, False)  # type: ignore[attr-defined]  # or stdout's size limits it
    figure.plotsize(look.width, look.height - 1)
    figure.xlim(first, last)
    figure.ylim(low, high)
    steps = [x for x in _round_numbers(first, last, look.width // 9) if x == int(x)]
    figure.xticks(steps, [f"{x:,.0f}" for x in steps])
    figure.yticks(*_value_ticks(low, high, look))
    shown = [(n, curve) for n, curve in enumerate(curves) if curve]
    for n, curve in reversed(shown):
        marker = LETTERS[n].lower() if look.ascii else "braille"
        figure.plot(*map(list, zip(*curve, strict=True)), marker=marker, color=n + 1)
    for n, curve in reversed(shown):
        # One letter part of the way along, where curves that end together may still be apart.
        x, y = _between(curve, (n + 1) / (len(curves) + 1))
        figure.scatter([x, curve[-1][0]], [y, curve[-1][1]], marker=LETTERS[n], color=n + 1)
    title = fit(literal(f"  {name}"), min(look.width, span_width([(literal(name), "")]) + 2))
    scale = " by step, log scale" if look.log else " by step"
    heading: list[Span] = [(title, "bold"), (scale[: look.width - len(title)], "muted")]
    return [heading, *map(_spans, figure.build().splitlines()[: look.height - 1])]


def _drawable(trial: Traced, name: str, look: Look) -> list[Point]:
    """Finite points, averaged to fit: plotext crashes on inf, and is slow to draw noise."""
    points = [
        (x, log10(y) if look.log else y)
        for x, y in trial.curves.get(name, ())
        if isfinite(y) and abs(y) < 1e100 and (y > 0 or not look.log) and (y or not trial.diverged)
    ]
    size = ceil(len(points) / max(1, look.width // 2))
    if size < 2:
        return points
    parts = (list(g) for _, g in groupby(enumerate(points), lambda item: item[0] // size))
    means = [(part[-1][1][0], sum(y for _, (_, y) in part) / len(part)) for part in parts]
    return [points[0], *means]


def _between(curve: Sequence[Point], fraction: float) -> Point:
    index, part = divmod((len(curve) - 1) * fraction, 1)
    (x0, y0), (x1, y1) = curve[int(index)], curve[min(int(index) + 1, len(curve) - 1)]
    return x0 + (x1 - x0) * part, y0 + (y1 - y0) * part


def _round_numbers(low: float, high: float, most: int) -> list[float]:
    least = (high - low) / max(1, most)
    unit = 10.0 ** floor(log10(least))
    gap = next(unit * times for times in (1, 2, 5, 10, 20) if unit * times >= least)
    return [n * gap for n in range(ceil(low / gap), floor(high / gap + 1e-9) + 1)]


def _value_ticks(low: float, high: float, look: Look) -> tuple[list[float], list[str]]:
    lines = look.height - 5  # between the top tick and the bottom one
    gap = 2 if lines < 12 else 4
    places = [low + (high - low) * n / lines for n in (*range(0, lines - gap + 1, gap), lines)]
    values = [10**place if look.log else place for place in places]
    for digits in range(3, 10):
        labels = [f"{v:#.{digits}g}".rstrip(".") for v in values]
        if len(set(labels)) == len(labels):
            break
    return places, [f" {label}" for label in labels]


def _spans(line: str) -> list[Span]:
    """plotext draws in ANSI, where a curve's colour is its number from 1."""
    parts = [None, *_COLOUR.split(line)]
    return [
        (text, _TONES[(int(colour) - 1) % len(_TONES)] if colour else "muted")
        for colour, text in zip(parts[::2], parts[1::2], strict=True)
        if text
    ]
