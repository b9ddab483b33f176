"""The results of one sweep or of several together: ranking them, and writing them out."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ftsweep.conventions.metrics import meaning
from ftsweep.errors import InputError, Problem
from ftsweep.metrics.curves import Point
from ftsweep.results.comparison import settings
from ftsweep.results.conclusions import measures
from ftsweep.results.conclusions.charts import Chart, charts
from ftsweep.results.conclusions.merging import merge
from ftsweep.results.conclusions.standings import RankBy, Standings, standings
from ftsweep.results.ranking import Ranking, check_logged, metric_names, ranking
from ftsweep.results.status import SweepStatus, TrialStatus
from ftsweep.service.reports.export import FIGURES, FORMATS, About, Results, destination
from ftsweep.service.session import Session
from ftsweep.service.sweeps import open_sweep
from ftsweep.workspace import Workspace

LINES = 8  # in a chart, unless more are asked for


class SweepSet:
    """Open sweeps whose trials are ranked together. Like a session's, any method may block."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self.sessions = {session.name: session for session in sessions}
        self._first = sessions[0]
        self._statuses: Sequence[SweepStatus] = ()

    @classmethod
    def open(cls, ws: Workspace, names: Sequence[str]) -> SweepSet:
        return cls([open_sweep(ws, name) for name in dict.fromkeys(names)])

    def session_of(self, row: TrialStatus) -> Session:
        return self.sessions.get(row.sweep, self._first)

    def tick(self, fresh: bool = False, replaced: bool = False) -> SweepStatus:
        """How they all stand, as one status. It has replaced trials only if they are asked for."""
        statuses = [session.tick(fresh) for session in self.sessions.values()]
        self.save_metrics()
        return self.merged(statuses, replaced)

    def merged(self, statuses: Sequence[SweepStatus], replaced: bool = False) -> SweepStatus:
        """The same from statuses that have been read already."""
        self._statuses = statuses
        return merge([status if replaced else status.without_replaced() for status in statuses])

    def replaced(self) -> int:
        """How many trials had been replaced when the sweeps were last read."""
        return sum(len(status.rows) - len(status.current) for status in self._statuses)

    def save_metrics(self) -> None:
        for session in self.sessions.values():
            session.save_metrics()

    # Ranking

    def measures(self, row: TrialStatus) -> dict[str, float | None]:
        """A trial's GPU hours, pace, times and cost."""
        session = self.session_of(row)
        return measures.measures(row, session.timeline(row)[-1], session.prices(), time.time())

    def rankable(self, status: SweepStatus) -> list[str]:
        """The metrics, and then the measures that can have a value."""
        priced = bool(self._first.prices())
        others = (name for name in measures.GOALS if priced or name not in measures.COSTS)
        return list(dict.fromkeys((*metric_names(status), *others)))

    def rank(self, status: SweepStatus, chosen: RankBy, field: str = "--metric") -> Standings:
        """Raises InputError for a bad choice. `field` is what the user calls the metric."""
        logged = set(metric_names(status)) | {status.metric.name}
        filtered = set(re.findall(r"\w+", f"{chosen.where} {chosen.text}")) & measures.GOALS.keys()
        if chosen.metric and chosen.metric not in logged:
            status = self._ranked_by_measure(status, chosen.metric, field)
        for name in filtered - logged - {chosen.metric}:
            status = self._with_measure(status, name)
        if chosen.per:
            _check_key(status, chosen.per)
        return standings(status, chosen)

    def _with_measure(self, status: SweepStatus, name: str) -> SweepStatus:
        return measures.with_measure(status, name, lambda row: self.measures(row)[name])

    def _ranked_by_measure(self, status: SweepStatus, name: str, field: str) -> SweepStatus:
        if name in measures.COSTS and not self._first.prices():
            remedy = "Add the price of an hour on each GPU to the config file, under [prices]."
            raise InputError(Problem(f"{name} needs prices", remedy, field))
        if name in measures.GOALS:
            return self._with_measure(status, name)
        if all(measures.numeric_setting(row, name) is None for row in status.rows):
            remedy = f"Choose from {', '.join(self.rankable(status))}."
            raise InputError(Problem(f"no trial has logged {name!r}", remedy, field))
        return measures.with_measure(status, name, lambda row: measures.numeric_setting(row, name))

    def unpriced(self, standings: Standings) -> list[str]:
        """The GPUs that the config file's prices leave out, if it has any."""
        prices = self._first.prices()
        return measures.unpriced(standings.rows, prices) if prices else []

    def best_checkpoint(self, row: TrialStatus, standings: Standings) -> str | None:
        """By the ranking's metric. A measure has no curve, so there the sweep's metric chooses."""
        return self.session_of(row).best_checkpoint(row, _curve_ranking(standings))

    def curves(self, row: TrialStatus) -> dict[str, list[Point]]:
        """A trial's curves, under the names that its metrics have among these sweeps."""
        names, curves = row.summary.metrics, self.session_of(row).curves(row)
        spelt = {meaning(name): name for name in names}
        return {n if n in names else spelt.get(meaning(n), n): c for n, c in curves.items()}

    def charts(
        self, standings: Standings, metrics: Sequence[str] = (), top: int = LINES
    ) -> list[Chart]:
        return charts(standings, self.curves, metrics, top)

    # Writing

    def results(
        self,
        standings: Standings,
        format: str,
        columns: Sequence[str] | None = None,
        curves: bool = False,
    ) -> Results:
        """What a report in `format` says. Each format is spared the files that it does not need."""
        rows, by = standings.rows, _curve_ranking(standings)
        sessions = [(row, self.session_of(row)) for row in rows]
        with_best = sessions if columns or format in ("csv", "json") else []
        with_all = sessions if format == "json" else []
        return Results(
            standings=standings,
            timelines={row.key: session.timeline(row) for row, session in sessions},
            checkpoints={row.key: session.checkpoints(row) for row, session in with_all},
            best_checkpoints={row.key: s.best_checkpoint(row, by) for row, s in with_best},
            prices=self._first.prices(),
            columns=None if columns is None else tuple(columns),
            curves={row.key: self.curves(row) for row in rows} if curves else None,
            sweeps=tuple(self.about()) if format in ("json", "html") else (),
            charts=tuple(self.charts(standings)) if format == "html" else (),
        )

    def about(self) -> list[About]:
        return [
            About(
                name=status.name,
                description=status.description,
                note=status.note,
                commits=tuple(self.sessions[status.name].commits()),
            )
            for status in self._statuses
        ]

    def export(
        self,
        path: str | Path,
        render: Callable[[Results, str], str],
        standings: Standings,
        columns: Sequence[str] | None = None,
    ) -> Path:
        """Write a report or a figure, as `path` ends. A failure leaves an old file whole."""
        from ftsweep.language.write_file import write_whole

        target, _ = destination(path)
        if (format := FORMATS.get(target.suffix.lower())) is None:
            self.plot(target, standings)
        else:
            chosen = None if format == "json" else columns  # a program reads that
            write_whole(target, render(self.results(standings, format, chosen), format))
        return target

    def plot(
        self,
        path: str | Path,
        standings: Standings,
        metrics: Sequence[str] = (),
        *,
        top: int = LINES,
        title: str = "",
        log: bool = False,
    ) -> list[Chart]:
        """Write a figure as SVG, PDF or PNG, and return what it shows."""
        from ftsweep.language.write_file import write_whole
        from ftsweep.service.reports import figure

        format = Path(path).suffix.lower()[1:]
        if f".{format}" not in FIGURES:
            remedy = "End the name in .svg, .pdf or .png."
            raise InputError(Problem("the name does not say which format", remedy, file=str(path)))
        figure.require_matplotlib()
        for metric in metrics:
            check_logged(standings.status, metric, "--metric")
        drawn = self.charts(standings, metrics, top)
        missing = set(metrics) - {chart.metric for chart in drawn}
        if missing or not drawn:
            message = f"none of these trials has a value of {min(missing or [standings.by.name])}"
            raise InputError(Problem(message, "Choose other trials, or another metric."))
        if log and (flat := [c.metric for c in drawn if c.limits[1] <= 0]):
            raise InputError(
                Problem(f"{flat[0]} has no positive value", "Leave out the log scale.")
            )
        write_whole(destination(path)[0], figure.draw(drawn, format, title, log))
        return drawn


def _curve_ranking(standings: Standings) -> Ranking:
    by = standings.by
    return ranking(standings.status) if measures.is_measure(standings.rows, by.name) else by


def _check_key(status: SweepStatus, key: str) -> None:
    """Raises InputError for a key to rank within that no trial has."""
    parts = (p for r in status.rows for p in (r.trial.labels, r.trial.params, r.trial.varying))
    if status.rows and not any(key in part for part in parts):
        trial = status.rows[0].trial
        remedy = f"Choose from {', '.join(trial.varying or settings(trial))}."
        raise InputError(Problem(f"no trial has a key named {key!r}", remedy, "--per"))
