"""Which metric source wins where two have the same metric.

1. A file beats the job's output, whose values are rounded and whose steps may be counted.
2. Of two kinds of file, the later in `kinds.AnyReader` wins, and `trainer_state.json` beats all.
   Of two files of one kind, the later wins from its first step on.
3. A source wins only as far as it reaches. Beyond that step the weaker one goes on, so a file that
   is written late holds nothing back.
4. Final scores, which have no step, are each curve's last point, unless they are from before it.
5. A name that has a pattern comes from nowhere else.
6. Where one attempt's files of one kind disagree, the one that lost is named.
"""

from __future__ import annotations

from collections.abc import Collection
from math import inf, isfinite
from pathlib import PurePath
from typing import get_args

from msgspec import Struct, structs

from ftsweep.conventions.goals import Goal, known_goal
from ftsweep.conventions.metrics import HELD_OUT_SPLITS, STEPS, TIMING_ENDINGS, is_training_loss
from ftsweep.metrics.curves import Curves, Series
from ftsweep.metrics.files.kinds import AnyReader
from ftsweep.metrics.files.labels import labelled
from ftsweep.metrics.files.source import MetricFiles
from ftsweep.metrics.files.text import JsonReader
from ftsweep.metrics.record import is_metric
from ftsweep.metrics.stdout.scanner import Scanner
from ftsweep.metrics.summary import MetricSummary
from ftsweep.metrics.tracks import Track, agree, continued, lay, synonyms, with_points
from ftsweep.metrics.trainer_state import TITLE, TrainerStateSource
from ftsweep.metrics.training_run import AttemptProgress, Position, TrainingRun

_SPLIT_FOLDERS = {"train", "training", *HELD_OUT_SPLITS}


class Merged(Struct):
    """A trial's curves from all of its sources. No source is changed by making it."""

    run: TrainingRun
    position: Position
    tracks: dict[str, Track]
    goals: dict[str, Goal] = {}
    passed_over: list[str] = []  # each file with a score that was not used, and why
    total_is_final: bool = False

    def summary(self, ended: bool) -> MetricSummary:
        tracks = self.tracks.items()
        return structs.replace(
            self.run.summary(self.position, ended),
            goals=self.goals,
            total_is_final=self.total_is_final,
            sources={name: track.source for name, track in tracks if track.source},
            counted_metrics=tuple(name for name, track in tracks if not track.has_known_unit),
        )


def merge(
    scanner: Scanner, state: TrainerStateSource, files: MetricFiles, number: int, early: float
) -> Merged:
    """Lay the files over the output of attempt `number`, which `state` has corrected already.

    Scores that were written before the time `early` end no curve.
    """
    run, steps, position = scanner.run, scanner.steps, scanner.position()
    run.curves.flush()
    saved = state.state.run.curves.series if state.state else {}
    has_unit = steps.has_known_unit
    tracks = {
        name: Track(
            series, TITLE if name in saved else "", steps.is_counted, has_unit or name in saved
        )
        for name, series in run.curves.series.items()
    }
    readers = {name: reader for name, reader in files.readers.items() if reader.attempt}
    if position.is_counted and state.state and state.state.reach == position.step:
        position = Position(position.step, steps.total)
    if not readers:
        return Merged(run, position, tracks, total_is_final=steps.is_final(position.total))
    exact: dict[str, Track] = {}
    passed_over: list[str] = []
    for kind in get_args(AnyReader):
        of_kind = {path: reader for path, reader in readers.items() if type(reader) is kind}
        exact = lay(exact, _joined(of_kind, passed_over))
    position = _position(scanner, position, readers, exact)
    exact = lay(exact, {n: Track(s, TITLE, is_snapshot=True) for n, s in saved.items()})
    finders = (steps, *(reader.steps for reader in readers.values()))
    is_final = any(finder.is_final(position.total) for finder in finders)
    merged = Merged(
        run, position, lay(tracks, exact), passed_over=passed_over, total_is_final=is_final
    )
    final = {path: reader for path, reader in readers.items() if isinstance(reader, JsonReader)}
    _add_scores(merged, final, early)
    for name in scanner.patterns.keys() & tracks.keys():
        merged.tracks[name] = tracks[name]
    present = [reader for reader in readers.values() if reader.attempt == number]
    curves = Curves({name: track.series for name, track in merged.tracks.items()})
    merged.run = structs.replace(run, curves=curves, now=_judged(run.now, present))
    return merged


def _joined(readers: dict[str, AnyReader], passed_over: list[str]) -> dict[str, Track]:
    """The curves in the files of one kind. Adds to `passed_over`."""
    tracks: dict[str, Track] = {}
    origins: dict[str, str] = {}
    labels = labelled({path: r.curves.series for path, r in readers.items() if not r.begun})
    for path in sorted(readers, key=lambda p: (readers[p].attempt, readers[p].begun, p)):
        reader = readers[path]
        for tag, series in reader.curves.series.items():
            name = labels.get(path, {}).get(tag, tag)
            name = _name(tag, path, readers) if name == tag else name
            if name in tracks:
                earlier, other = tracks[name].series, origins[name]
                # A writer that is opened again starts a new file beside its last.
                is_reopened = reader.begun and PurePath(other).parent == PurePath(path).parent
                is_rival = readers[other].attempt == reader.attempt and not is_reopened
                if is_rival and series.first_step <= earlier.first_step:
                    passed_over += _clash(name, other, earlier.value, path, series.value)
                series = continued(earlier, series)
            tracks[name] = Track(series, reader.TITLE, reader.is_counted, reader.has_known_unit)
            origins[name] = path
    return tracks


def _clash(name: str, loser: str, lost: float, winner: str, value: float) -> list[str]:
    if agree(lost, value) or agree(value, lost) or not _is_score(name):
        return []
    return [f"{loser}: its {name}, since {winner} has another"]


def _is_score(name: str) -> bool:
    return known_goal(name) is not None and not name.endswith(TIMING_ENDINGS)


def _name(tag: str, path: str, readers: dict[str, AnyReader]) -> str:
    """A metric's name. Where writers side by side use one tag, their folders tell them apart."""
    folder, ours = PurePath(path).parent.name, readers[path]
    if folder.startswith(start := f"{tag.replace('/', '_')}_") and ours.begun:  # `add_scalars`
        return f"{tag}/{folder.removeprefix(start)}"
    for other_path, other in readers.items():
        if other is not ours and tag in other.curves.series:
            other_folder = PurePath(other_path).parent.name
            at_once = ours.begun < other.written and other.begun < ours.written
            if folder not in ("", other_folder) and (
                at_once or {folder, other_folder} <= _SPLIT_FOLDERS
            ):
                return f"{folder}/{tag}"
    return tag


def _position(
    scanner: Scanner, printed: Position, readers: dict[str, AnyReader], exact: dict[str, Track]
) -> Position:
    """The output's position if it has one of its own, and otherwise the files'."""
    trains_aloud = scanner.run.now.first_loss_offset is not None
    # Lightning counts validation batches apart, for a metric that is logged at each.
    tracks = [t for name, t in exact.items() if is_training_loss(name) or name[-5:] != "_step"]
    own = [track for track in tracks if not track.is_counted]
    if not tracks or (printed.step and not printed.is_counted and (trains_aloud or not own)):
        return printed
    if not own:
        count = max(track.series.count + 1 for track in tracks)
        return printed if printed.step else Position(count, None, is_counted=True)
    step = int(max(track.series.step for track in own))
    step += any("lightning_logs" in path or "/version_" in path for path in readers)  # from 0
    if printed.step and not printed.is_counted and printed.step >= step:
        return printed
    totals = (*(r.steps.run.total for r in readers.values()), scanner.steps.total, printed.total)
    return Position(step, next((total for total in totals if total and total >= step), None))


def _add_scores(merged: Merged, readers: dict[str, JsonReader], early: float) -> None:
    """End the curves with the files' final scores. The newest file wins."""
    labels = labelled({path: reader.scores.values for path, reader in readers.items()})
    tracks, curves = merged.tracks, dict(merged.tracks)
    origins: dict[str, str] = {}
    for path in sorted(readers, key=lambda path: readers[path].stamp[1]):
        reader = readers[path]
        scores, step = reader.scores, merged.position.step or 0
        own_step = next((scores.values[key] for key in STEPS if key in scores.values), inf)
        names = {full: own for own, full in labels[path].items() if is_metric(own)}
        for full, name in synonyms(names, tracks, loosely=False).items():
            own = names[full]
            value, curve = scores.values[own], curves.get(name)
            if curve and not agree(curve.series.value, value):
                is_behind = not curve.is_counted and own_step + 1 < curve.series.step
                if is_behind or reader.stamp[1] / 1e9 < early:
                    if _is_score(name):
                        merged.passed_over.append(f"{path}: its {name}, since the curve is newer")
                    continue
            track = tracks.get(name) or Track(Series(step, value))
            if name in origins:
                merged.passed_over += _clash(name, origins[name], track.series.value, path, value)
            if track.series.step >= step or agree(track.series.value, value):
                series = structs.replace(track.series, value=value)
            else:
                series = with_points(track.series, [(step, value)])
            tracks[name] = structs.replace(track, series=series, source=reader.TITLE)
            origins[name] = path
            if own in scores.goals:
                merged.goals[name] = scores.goals[own]


def _judged(printed: AttemptProgress, readers: Collection[AnyReader]) -> AttemptProgress:
    """What the output says of the attempt's soundness, with what its files add."""
    losses = [
        series
        for reader in readers
        for name, series in reader.curves.series.items()
        if is_training_loss(name)
    ]
    two_bad = any(s.values and not (isfinite(s.value) or isfinite(s.values[-1])) for s in losses)
    return structs.replace(
        printed,
        finite_loss=printed.finite_loss or any(series.extremes() for series in losses),
        diverged=printed.diverged or two_bad,
    )
