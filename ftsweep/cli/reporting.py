"""`ls`, `status`, `history` and `results`."""

from __future__ import annotations

import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Literal

import click

from ftsweep.cli import options
from ftsweep.cli.output import say, show_json, show_table

if TYPE_CHECKING:
    from ftsweep.engine.open_sweep import OpenSweep
    from ftsweep.results.status import SweepStatus, TrialStatus


def _local(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment)) if moment else ""


def _utc(moment: float) -> str | None:
    return f"{datetime.fromtimestamp(moment, UTC):%Y-%m-%dT%H:%M:%SZ}" if moment else None


def _fresh(sweep: OpenSweep) -> SweepStatus:
    from ftsweep.engine.tick import tick

    status = tick(sweep, fresh=True)
    sweep.metric_cache.save()
    if status.unreachable:
        age = f", from {time.time() - status.polled:,.0f} s ago" if status.polled else ""
        say(f"warning: these are the last known states{age}. {status.unreachable}")
    for notice in status.notices:
        say(f"note: {notice}")
    return status


@click.command()
@options.as_json
def ls(as_json: bool) -> None:
    """List sweeps, newest first."""
    from ftsweep.engine.open_sweep import list_sweeps
    from ftsweep.wording import sweeps as words

    sweeps = list_sweeps(options.workspace())
    if as_json:
        listed = [
            {
                "name": s.name,
                "created": _utc(s.created),
                "backend": s.backend,
                "workdir": s.workdir,
                "counts": s.counts,
                "damage": s.damage or None,
            }
            for s in sweeps
        ]
        show_json({"sweeps": listed})
    elif sweeps:
        show_table(
            ("sweep", "created", "backend", "trials"),
            (
                (s.name, _local(s.created), s.backend, s.damage or words.tally(s.counts))
                for s in sweeps
            ),
        )
    else:
        say("No sweeps yet. Try `ftsweep demo`, or `ftsweep presets`.")


@click.command()
@options.sweep
@options.trials
@options.where
@options.as_json
def status(sweep: str, trials: tuple[str, ...], where: str | None, as_json: bool) -> None:
    """Show a sweep's trials, freshly polled."""
    from ftsweep.results.checkpoints import checkpoints
    from ftsweep.results.filter import select
    from ftsweep.results.ranking import metric_name
    from ftsweep.wording import sweeps as words
    from ftsweep.wording.json_output import trial_json

    now = _fresh(options.opened(sweep))
    rows = select(now, trials, where)
    if as_json:
        show_json(
            {"sweep": now.name, "trials": [trial_json(row, checkpoints(row)) for row in rows]}
        )
        return
    metrics = list(dict.fromkeys(("loss", metric_name(now))))
    header = ("trial", "state", "attempt", "job", "elapsed", "step", *metrics, "note")
    show_table(header, (_cells(row, metrics) for row in rows))
    say(f"{now.name}: {words.tally(now.counts)}.")


def _cells(row: TrialStatus, metrics: list[str]) -> list[str]:
    from datetime import timedelta

    from ftsweep.sweep.states import CAUSES

    attempt, summary = row.attempt, row.summary
    elapsed = attempt.elapsed(time.time())
    step = "" if summary.step is None else str(summary.step)
    notes = (
        "diverged" if summary.diverged else "",
        "" if row.cause in (None, "error") else CAUSES.get(row.cause or "", ""),
        attempt.note,
        summary.evidence[-1].strip()[:200] if row.cause and summary.evidence else "",
        f"on {attempt.node}" if row.state == "running" and attempt.node else "",
        "replaced" if row.replaced_by else "",
    )
    return [
        row.trial.name,
        row.state,
        str(attempt.number),
        attempt.job_id or "",
        "" if elapsed is None else str(timedelta(seconds=round(elapsed))),
        f"{step}/{summary.total_steps}" if step and summary.total_steps else step,
        *(f"{summary.metrics[name]:.4g}" if name in summary.metrics else "" for name in metrics),
        "; ".join(filter(None, notes)),
    ]


@click.command()
@options.sweep
@options.as_json
def history(sweep: str, as_json: bool) -> None:
    """Show what you and the policies did to a sweep, and why."""
    events = options.opened(sweep).status(logs=False).history
    if as_json:
        listed = [{"time": _utc(event.time), "text": event.text} for event in events]
        show_json({"sweep": sweep, "history": listed})
    else:
        show_table(("time", "event"), ((_local(event.time), event.text) for event in events))


@click.command()
@options.sweep
@click.option(
    "--format", "format_", type=click.Choice(["table", "csv", "json", "md"]), default="table"
)
@options.as_json
@options.where
@click.option("--metric", help="Rank by this metric instead of the sweep's.")
@click.option("--goal", type=click.Choice(["min", "max"]), help="Which way is better.")
@click.option("--best", is_flag=True, help="Rank by each trial's best value, not its last.")
def results(
    sweep: str,
    format_: str,
    as_json: bool,
    where: str | None,
    metric: str | None,
    goal: Literal["min", "max"] | None,
    best: bool,
) -> None:
    """Show one row per trial, best first."""
    from ftsweep.results.filter import select
    from ftsweep.results.ranking import check_logged, ranking
    from ftsweep.service.session import Session
    from ftsweep.wording.results import render, table

    opened = options.opened(sweep)
    now = _fresh(opened)
    check_logged(now, metric, "--metric")
    by = ranking(now, metric, best, goal)
    rows = by.sort(select(now, (), where))
    if format_ == "table" and not as_json:
        show_table(*table(now, rows, by))
    else:
        kind = "json" if as_json else format_
        click.echo(render(Session(opened).results(now, rows, by, kind), kind), nl=False)
    opened.metric_cache.save()
