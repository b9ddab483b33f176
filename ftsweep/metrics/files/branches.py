"""Drop what earlier attempts wrote to files, where the present attempt has gone another way."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from math import inf

from ftsweep.conventions.metrics import is_training_loss
from ftsweep.metrics.files.kinds import AnyReader
from ftsweep.metrics.stdout.steps import StepFinder
from ftsweep.metrics.tracks import synonyms


def drop_dead_branch(
    readers: Collection[AnyReader], number: int, printed: StepFinder, last: bool
) -> None:
    """Cut the earlier attempts' curves where attempt `number` starts. `last`: it has ended."""
    earlier = [reader for reader in readers if 0 < reader.attempt < number]
    present = [reader for reader in readers if reader.attempt == number]
    if not earlier:
        return
    start = _first_loss_step(present)
    if start is None and not printed.is_counted:
        start = printed.run.now.first_step
    if start is not None:
        restarted = start <= (_first_loss_step(earlier) or 1)
    else:
        restarted = _first_epoch(present) <= min(1, _first_epoch(earlier))
    for reader in earlier:
        if restarted:
            reader.curves.cut(-inf)
        elif start is not None:
            reader.curves.cut(start)
    # Whatever the kind of source, no value outlasts a newer attempt's value of the same metric.
    starts: dict[str, float] = {}
    for reader in sorted(present, key=lambda reader: reader.is_counted):
        if last or not reader.is_counted:  # until then, a file with steps may only be late
            firsts = {name: series.first_step for name, series in reader.curves.series.items()}
            _add_starts(starts, firsts, reader.is_counted)
    if last:
        _add_starts(starts, printed.run.now.first_steps, printed.is_counted)
    for reader in earlier:
        series = reader.curves.series
        for own, name in synonyms(starts, series).items():
            if name in series and (reader.is_counted or not series[name].cut(starts[own])):
                del series[name]


def _add_starts(starts: dict[str, float], firsts: Mapping[str, float], is_counted: bool) -> None:
    """Add where other metrics start. A count of records does not say, so nothing is kept."""
    for own, name in synonyms(firsts, starts).items():
        starts.setdefault(name, -inf if is_counted else firsts[own])


def _first_loss_step(readers: list[AnyReader]) -> float | None:
    return min(
        (
            series.first_step
            for reader in readers
            for name, series in reader.curves.series.items()
            if is_training_loss(name) and not reader.is_counted
        ),
        default=None,
    )


def _first_epoch(readers: list[AnyReader]) -> float:
    """Of the files whose rows have an epoch and a training loss, but no step."""
    curves = [reader.curves.series for reader in readers if reader.is_counted]
    epochs = [c["epoch"] for c in curves if "epoch" in c and any(map(is_training_loss, c))]
    return min((series.points()[0][1] for series in epochs), default=inf)
