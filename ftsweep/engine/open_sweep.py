"""Opening, listing and forgetting sweeps."""

from __future__ import annotations

import os
import shutil
import time
from collections import Counter
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ftsweep.engine.policy.decide import SPENT, Actions, Hold, decide
from ftsweep.engine.policy.observe import Observer, needs_logs
from ftsweep.engine.state import Tracker
from ftsweep.errors import FtsweepError, InputError, Problem, StoreError, did_you_mean
from ftsweep.metrics.cache import MetricCache
from ftsweep.metrics.summary import MetricSummary
from ftsweep.results.ranking import absence
from ftsweep.results.status import Event, SweepStatus, SweepSummary, TrialStatus
from ftsweep.store.decisions import Key
from ftsweep.store.folder import Folder, sweep_names, writing
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.recipe import Metric
from ftsweep.sweep.states import ENDED, STATES
from ftsweep.workspace import Workspace

if TYPE_CHECKING:
    from ftsweep.language.preset import Preset

_NO_SUMMARY = MetricSummary()


class OpenSweep(Tracker):
    """A sweep's standing, with what its logs say and what its policies would do."""

    def __init__(self, ws: Workspace, name: str) -> None:
        super().__init__(ws, name)
        self.plan = Actions()  # as of the last `status`
        self.rows: dict[str, TrialStatus] = {}
        self.notices: dict[str, str] = {}  # by subject; ticks set them
        self.ticked: float | None = self.folder.read_cache("ticked.json", float)
        self.keeper_of: str | None = None  # set in a process that was started to tick it
        self._last: dict[object, float] = {}
        self._readings: tuple[Metric, MetricCache] | None = None
        self._unread: set[str] = set()
        self._observer = Observer()
        self._status: SweepStatus | None = None
        self._basis: object = None

    @property
    def metric_cache(self) -> MetricCache:
        with self.lock:
            metric = self.recipe.metric
            if self._readings is None or self._readings[0] != metric:
                self._readings = metric, MetricCache(self.folder.cache / "metrics", metric)
                self._unread.update(self.attempts)
            return self._readings[1]

    def preset(self) -> Preset:
        """The newest submission's, under this sweep's name."""
        from ftsweep.expansion.resolve import preset_of

        return preset_of(self.recipe)

    def due(self, task: object, seconds: float) -> bool:
        """Whether this process should do a periodic task now. A yes starts its next period."""
        with self.lock:
            now = time.monotonic()
            if task in self._last and now - self._last[task] < seconds:
                return False
            self._last[task] = now
            return True

    def status(self, logs: bool = True) -> SweepStatus:
        """From files alone. Without `logs`, they are read only if a policy needs them."""
        if logs:
            self._read_ahead()
        with self.lock:
            self.refresh()
            metric_cache = self.metric_cache
            changed = self._update_rows(metric_cache if logs or needs_logs(self) else None)
            basis = (self.ledger.length, dict(self.obstacles))
            spending = self.recipe.policy.max_gpu_hours and self.open
            timed = spending or (self.failed and self.unfetched)
            if self._status is None or changed or timed or basis != self._basis:
                self._basis = basis
                self.plan = decide(self._observer.situation(self, self.rows, metric_cache))
                self._status = self._describe()
                held = counted(self.plan.draws_held, "draw")
                self.notices["search"] = f"{held} left, but {SPENT}" if self.plan.draws_held else ""
                rows = () if self._unread else self._status.rows
                self.notices["metric"] = absence(self.recipe.metric, rows)
            polls = [polled for polled in self.polls.values() if self.open]
            damage = (f"{path} is damaged, and was left out" for path in sorted(self.facts.damaged))
            outside = (notice for polled in self.polls.values() for notice in polled.notices)
            return replace(
                self._status,
                polled=min((p.answered for p in polls if p.answered), default=None),
                ticked=self.ticked,
                unreachable=next((p.error for p in polls if p.error), ""),
                notices=(*outside, *filter(None, self.notices.values()), *damage),
            )

    def _read_ahead(self) -> None:
        """Many logs take long to read for the first time, and a cancel must not wait for that."""
        with self.lock:
            self.refresh()
            metric_cache, unread = self.metric_cache, self._unread | self.changed
            trials = [(self.ledger.trials[t][-1].trial, self.attempts[t]) for t in unread]
        for trial, attempts in trials:
            if attempts[-1].settled:
                metric_cache.read(trial, attempts)

    def _update_rows(self, metric_cache: MetricCache | None) -> bool:
        """Return whether any row changed."""
        trials, self.changed = self.changed, set()
        self._unread |= trials
        changed = bool(trials)
        if metric_cache:
            running = (trial for trial, _ in self.running)
            trials = self._unread.union(running, (trial for trial, _ in self.unfetched))
            self._unread = set()
        read = False
        for trial in trials:
            old, attempts = self.rows.get(trial), self.attempts[trial]
            spec = self.ledger.trials[trial][-1].trial
            summary = old.summary if old else _NO_SUMMARY
            if metric_cache and any(a.started or a.state in ENDED for a in attempts):
                summary = metric_cache.read(spec, attempts)
                read |= old is None or summary is not old.summary
            row = TrialStatus(
                trial=spec,
                attempts=attempts,
                summary=summary,
                replaces=self.ledger.replaces.get(trial),
                replaced_by=self.ledger.replaced_by.get(trial),
            )
            if row != old:
                self.rows[trial], changed = row, True
        if metric_cache and read and (self.due("save readings", 10) or not self.open):
            metric_cache.save()
        return changed

    def _holds(self) -> dict[Key, Hold]:
        holds = dict(self.plan.holds)
        if deferral := self.ledger.deferral:
            holds.update(dict.fromkeys(self.plan.send, Hold("deferred", deferral.message)))
        for key, record in self.open.items() if self.obstacles else ():
            obstacle = self.obstacles.get(record.origin.shell)
            if obstacle and self.backend(record).direct and self.standings[key].state == "queued":
                holds[key] = Hold("secrets", obstacle, stuck=True)
        return holds

    def _describe(self) -> SweepStatus:
        rows = {trial: self.rows[trial] for trial in self.attempts}
        shown = {row.trial.id: row for row in self._status.rows} if self._status else {}
        for (trial, _), hold in self._holds().items():
            row = rows[trial]
            attempt = replace(
                row.attempt, state="waiting", note=hold.note, stuck=hold.stuck, hold=hold.reason
            )
            row = replace(row, attempts=(*row.attempts[:-1], attempt))
            rows[trial] = shown[trial] if shown.get(trial) == row else row
        recipe = self.recipe
        return SweepStatus(
            name=self.name,
            created=self.opened.created,
            workdir=self.opened.workdir,
            backend=recipe.backend,
            metric=recipe.metric,
            policy=recipe.policy,
            rows=tuple(rows.values()),
            history=tuple(Event(*line) for line in self.ledger.history),
            held=self.plan.held,
            draws_left=self.plan.draws_left,
            draws_held=self.plan.draws_held,
            retries_due=self.plan.retries_due,
            unattended=self._unattended(),
            snapshot=any(code.snapshot for code in self.ledger.codes.values()),
        )

    def _unattended(self) -> str:
        examples = [next(iter(group.values())) for group in self.by_origin.values() if group]
        if all(self.backend(record).keeps(self.job(record)) for record in examples):
            return ""
        policy, plan = self.recipe.policy, self.plan
        waiting = len(plan.send) + sum(not hold.stuck for hold in plan.holds.values())
        pending = {
            f"sending {counted(waiting, 'waiting trial')}": waiting,
            "finding a submission with no answer": self.ledger.unanswered,
            "retries": policy.retry,
            "early stopping": policy.halving or policy.stop_diverged,
            "the GPU-hour budget": policy.max_gpu_hours,
            "the search's next rounds": plan.draws_left,
        }
        if not (what := ", ".join(text for text, applies in pending.items() if applies)):
            return ""
        return (
            f"This happens only while ftsweep runs: {what}. Keep the app, `ftsweep wait` or"
            " `ftsweep watch` running, or put `ftsweep watch --once` in cron."
        )


def find_sweep(ws: Workspace, name: str) -> OpenSweep | None:
    """None if nothing has been submitted under this name."""
    if name not in sweep_names(ws.home):
        return None
    sweep = OpenSweep(ws, name)
    sweep.refresh()
    return sweep if sweep.ledger.opened else None


def open_sweep(ws: Workspace, name: str) -> OpenSweep:
    if sweep := find_sweep(ws, name):
        return sweep
    remedy = did_you_mean(name, set(sweep_names(ws.home)) - {name}, "`ftsweep ls` lists them.")
    raise InputError(Problem(f"there is no sweep named {name!r}", remedy))


def list_sweeps(ws: Workspace) -> list[SweepSummary]:
    """Newest first, from files alone. One that cannot be opened is listed with the reason."""
    summaries: list[SweepSummary] = []
    for name in sweep_names(ws.home):
        try:
            summaries += filter(None, [_cached_summary(ws, name)])
        except FtsweepError as error:
            summaries.append(SweepSummary(name=name, damage=str(error)))
    return sorted(summaries, key=lambda summary: -summary.created)


def _cached_summary(ws: Workspace, name: str) -> SweepSummary | None:
    folder = Folder(ws.home, name)
    stamp = folder.stamp()
    cached = folder.read_cache("summary.json", tuple[list[int], SweepSummary])
    if stamp and cached and cached[0] == stamp:
        return cached[1]
    if (sweep := find_sweep(ws, name)) is None:
        return None
    summary = _summarise(sweep)
    if stamp:
        folder.write_cache("summary.json", (stamp, summary))
    return summary


def _summarise(sweep: Tracker) -> SweepSummary:
    counts = Counter(attempts[-1].state for attempts in sweep.attempts.values())
    return SweepSummary(
        name=sweep.name,
        created=sweep.opened.created,
        workdir=sweep.opened.workdir,
        backend=sweep.recipe.backend,
        counts={state: counts[state] for state in STATES if counts[state]},
    )


def remove(ws: Workspace, name: str, force: bool = False) -> None:
    """Forget a finished sweep, keeping its outputs. `force` is for one that cannot be opened."""
    try:
        sweep = open_sweep(ws, name)
    except StoreError:
        if not force:
            raise
    else:
        if live := sum(sweep.standings[key].state not in ENDED for key in sweep.open):
            message = f"{name} has {counted(live, 'unfinished job')}"
            raise InputError(Problem(message, f"Wait, or run `ftsweep cancel {name}` first."))
    path = Folder(ws.home, name).path
    aside = path.with_name(f".removed-{os.urandom(6).hex()}")
    with writing(path):
        path.rename(aside)  # so that nobody opens half of it
    shutil.rmtree(aside, ignore_errors=True)
