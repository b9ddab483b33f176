"""Follows one sweep's folder, and keeps the standing of its attempts up to date."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence

from msgspec import Struct

from ftsweep.backends.contract import Backend, Batch, Job
from ftsweep.engine.code_snapshot import frozen_trial, in_snapshot
from ftsweep.engine.environment import environment
from ftsweep.runner import records
from ftsweep.store.attempt_state import AttemptState, Seen, standing
from ftsweep.store.decisions import Change, Key, Opened, Origin
from ftsweep.store.folder import POLLS, Folder
from ftsweep.store.job_records import FactReader, Facts
from ftsweep.store.journal import Journal
from ftsweep.store.ledger import AttemptRecord
from ftsweep.sweep.attempt import Attempt
from ftsweep.sweep.recipe import Recipe
from ftsweep.sweep.report import Report
from ftsweep.sweep.states import ENDED
from ftsweep.workspace import Workspace

_NO_REPORT = Report(None)
_HOST = os.uname().nodename


class Polled(Struct, frozen=True):
    """The last poll of one kind of backend, shared by the processes that follow a sweep."""

    asked: float = 0
    answered: float | None = None
    error: str = ""
    failures: int = 0
    seen: dict[str, Seen] = {}  # by job id
    absent: dict[str, float] = {}  # since when the backend has not known a job
    notices: tuple[str, ...] = ()


class Tracker:
    """Hold `lock` to read its fields, and never during a call to a backend."""

    def __init__(self, ws: Workspace, name: str) -> None:
        self.ws = ws
        self.name = name
        self.lock = threading.RLock()
        self.folder = Folder(ws.home, name)
        self.journal = Journal(self.folder)
        self.ledger = self.journal.ledger
        self.facts = FactReader(self.folder)
        self.polls: dict[str, Polled] = {}
        self.standings: dict[Key, AttemptState] = {}
        self.attempts: dict[str, tuple[Attempt, ...]] = {}  # by trial, in the order of approval
        self.open: dict[Key, AttemptRecord] = {}  # not settled
        # Parts of `open`, so that a tick with nothing to do costs the same for any size of sweep.
        self.running: dict[Key, AttemptRecord] = {}
        self.cancelling: dict[Key, AttemptRecord] = {}
        self.by_origin: dict[
            tuple[str, Origin], dict[Key, AttemptRecord]
        ] = {}  # with the backend's kind
        self.failed: set[str] = set()
        self.unfetched: dict[Key, AttemptRecord] = {}  # hosted jobs whose log is not all here
        self.obstacles: dict[str, str] = {}  # by shell: why this process cannot start its jobs
        self.changed: set[str] = (
            set()
        )  # trials with new attempts or standings; the reader clears it
        self._polls_stamp: object = None

    @property
    def opened(self) -> Opened:
        assert self.ledger.opened is not None
        return self.ledger.opened

    @property
    def recipe(self) -> Recipe:
        """The newest submission's."""
        assert self.ledger.current is not None
        return self.ledger.recipes[self.ledger.current.recipe]

    def backend(self, record: AttemptRecord) -> Backend:
        return self.ws.backend(record.trial.kind)

    def refresh(self) -> None:
        with self.lock:
            # Facts come first: the decision behind each is then sure to be read too.
            self.ledger.touched |= self.facts.refresh()
            self.journal.refresh()
            self._load_polls()
            touched = self.ledger.touched
            if len(self.attempts) < len(self.ledger.trials):
                new = list(self.ledger.trials)[len(self.attempts) :]
                for trial in new:
                    self._update(trial)
                touched.difference_update(new)
            for trial in touched & self.ledger.trials.keys():
                self._update(trial)
            touched.clear()

    def decide(self, choose: Callable[[], Sequence[Change]]) -> bool:
        """Record what `choose` returns for the newest state. False if it returns nothing."""
        with self.lock:
            while True:
                self.refresh()
                if not (changes := choose()):
                    return False
                if self.journal.publish(changes):
                    return True

    def record(self, *changes: Change) -> None:
        """Record what holds whatever else has been decided."""
        with self.lock:
            while changes and not self.journal.publish(changes):
                self.journal.refresh()

    def save_poll(self, kind: str, polled: Polled) -> None:
        with self.lock:
            self._take_polls({kind: polled})
            self.folder.write_cache(POLLS, self.polls)

    def _load_polls(self) -> None:
        try:
            stat = (self.folder.cache / POLLS).stat()
        except OSError:
            return
        if self._polls_stamp != (stat.st_ino, stat.st_mtime_ns):
            self._polls_stamp = (stat.st_ino, stat.st_mtime_ns)
            stored = self.folder.read_cache(POLLS, dict[str, Polled]) or {}
            self._take_polls(
                {k: p for k, p in stored.items() if p.asked > self.polls.get(k, Polled()).asked}
            )

    def _take_polls(self, polls: dict[str, Polled]) -> None:
        if polls:
            self.polls.update(polls)
            self.ledger.touched.update(trial for trial, _ in self.open)

    def _update(self, trial: str) -> None:
        attempts = tuple(map(self._attempt, self.ledger.trials[trial]))
        (self.failed.add if attempts[-1].state == "failed" else self.failed.discard)(trial)
        self.attempts[trial] = attempts
        self.changed.add(trial)

    def _index(self, record: AttemptRecord, now: AttemptState, facts: Facts) -> None:
        unfetched = (
            self.backend(record).traits.hosted and bool(record.job_id) and not facts.whole_log
        )
        for index, member in (
            (self.open, not now.settled),
            (self.running, now.state == "running"),
            (self.cancelling, not now.settled and record.cancel is not None),
            (self.by_origin.setdefault((record.trial.kind, record.origin), {}), not now.settled),
            (self.unfetched, unfetched),
        ):
            if member:
                index[record.key] = record
            else:
                index.pop(record.key, None)

    def _attempt(self, record: AttemptRecord) -> Attempt:
        key, backend = record.key, self.backend(record)
        facts, polled = self.facts.get(key), self.polls.get(record.trial.kind)
        seen = polled.seen.get(record.job_id) if polled else None
        now = self.standings[key] = standing(record, facts, seen, backend.direct)
        self._index(record, now, facts)
        report = record.ended or (seen.report if seen else _NO_REPORT)
        start, end, prefix = facts.start, facts.exit, self.folder.prefix(key)
        started = start.time if start else None if facts.void else report.started
        finished = None
        if now.state in ENDED:
            last_sign = self.facts.last_sign(key) if start and not end else None
            finished = end.time if end else report.finished or last_sign or record.cancelled or None
        resources = record.trial.resources
        hosted = self.job(record) if backend.traits.hosted and record.job_id else None
        return Attempt(
            trial_id=key[0],
            number=key[1],
            state=now.state,
            backend=self.ledger.recipes[record.origin.recipe].backend,
            cause=now.cause,
            note=now.note or self._where_queued(record, now),
            stuck=now.stuck,
            settled=now.settled and key not in self.unfetched,
            fresh=record.entry.fresh,
            job_id=record.job_id or (start.job if start else None) or None,
            exit_code=(end.code if end else report.exit_code) if now.state in ENDED else None,
            node=report.node or (start.machine.partition(" ")[0] if start else ""),
            link=backend.link(hosted) if hosted else "",
            names=backend.names(hosted) if hosted else {},
            created=report.created or (record.call.time if record.call else record.approved),
            started=None if now.state == "queued" else started,
            finished=finished,
            earlier_seconds=facts.seconds_before(start.run + (now.state == "queued"))
            if start
            else 0,
            gpus=resources.gpus * resources.nodes,
            log=prefix + records.LOG,
            times=prefix + records.TIMES,
        )

    def _where_queued(self, record: AttemptRecord, now: AttemptState) -> str:
        host = self.ledger.shells[record.origin.shell].host
        if now.state != "queued" or host == _HOST or not self.backend(record).direct:
            return ""
        return f"in the queue of {host}; if it has restarted, run ftsweep there or resubmit here"

    def job(self, record: AttemptRecord) -> Job:
        return Job(
            sweep=self.name,
            created=self.opened.created,
            recipe=self.ledger.recipes[record.origin.recipe],
            trial=frozen_trial(record.trial, self.ledger.codes[record.origin.code]),
            attempt=record.entry.number,
            fresh=record.entry.fresh,
            token=record.call.intent.token if record.call else "",
            sent=record.call.time if record.call else 0,
            id=record.job_id,
            records=self.folder.prefix(record.key),
        )

    def batch(
        self, token: str, members: Sequence[AttemptRecord], throttle: int | None = None
    ) -> Batch:
        """The members share one approving shell."""
        shell = self.ledger.shells[members[0].origin.shell]
        env = environment(shell)
        if "PYTHONPATH" in env:
            code = self.ledger.codes[members[0].origin.code]
            env["PYTHONPATH"] = in_snapshot(env["PYTHONPATH"], code)
        return Batch(
            token=token,
            jobs=tuple(map(self.job, members)),
            throttle=throttle,
            env=env,
            umask=shell.umask,
            folder=self.folder.path,
        )
