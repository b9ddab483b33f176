"""Follows one sweep's folder, and keeps the state of each attempt up to date."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence

from msgspec import Struct

from ftsweep.backends.contract import Backend, Batch, Job
from ftsweep.engine.attempts import describe_attempt
from ftsweep.engine.jobs import build_batch, build_job
from ftsweep.engine.protocols.base import Protocol, Store
from ftsweep.engine.protocols.choose import choose_protocol
from ftsweep.store.attempt_state import AttemptState, Seen, state_of
from ftsweep.store.decisions import Change, Key, Opened, Origin
from ftsweep.store.folder import POLLS, Folder
from ftsweep.store.job_records import JobRecordReader
from ftsweep.store.journal import Journal
from ftsweep.store.ledger import AttemptRecord
from ftsweep.sweep.attempt import Attempt
from ftsweep.sweep.recipe import Recipe
from ftsweep.sweep.states import ENDED
from ftsweep.workspace import Workspace


class Polled(Struct, frozen=True):
    """The last poll of one kind of backend, shared by the processes that follow a sweep."""

    asked: float = 0
    answered: float | None = None
    error: str = ""
    failures: int = 0
    seen: dict[str, Seen] = {}  # by job id
    absent: dict[str, float] = {}  # since when the backend has not known a job
    notices: tuple[str, ...] = ()


class SweepState:
    """One sweep's decisions, job records and last polls, and the states that follow from them.

    Hold `lock` to read its fields, and never during a call to a backend.
    """

    def __init__(self, ws: Workspace, name: str) -> None:
        self.ws = ws
        self.name = name
        self.lock = threading.RLock()
        self.folder = Folder(ws.home, name)
        self.journal = Journal(self.folder)
        self.ledger = self.journal.ledger
        self.job_records = JobRecordReader(self.folder)
        self.polls: dict[str, Polled] = {}
        self.states: dict[Key, AttemptState] = {}
        self.attempts: dict[str, tuple[Attempt, ...]] = {}  # by trial, in the order of approval
        self.open: dict[Key, AttemptRecord] = {}  # not settled
        # Parts of `open`, so that a tick with nothing to do costs the same for any size of sweep.
        self.running: dict[Key, AttemptRecord] = {}
        self.cancelling: dict[Key, AttemptRecord] = {}
        self.by_origin: dict[tuple[str, Origin], dict[Key, AttemptRecord]] = {}  # (kind, origin)
        self.failed: set[str] = set()  # trials whose newest attempt failed
        self.unfetched: dict[Key, AttemptRecord] = {}  # hosted jobs whose log is not all here
        self.obstacles: dict[str, str] = {}  # by shell: why this process cannot start its jobs
        self.changed: set[str] = set()  # trials with new attempts or states; the reader clears it
        self._store = Store(self.folder, self.ledger, self.job_records, self.refresh)
        self._protocols: dict[str, Protocol] = {}
        self._polls_stamp: object = None

    @property
    def opened(self) -> Opened:
        assert self.ledger.opened is not None
        return self.ledger.opened

    @property
    def recipe(self) -> Recipe:
        """The recipe of the newest submission."""
        assert self.ledger.current is not None
        return self.ledger.recipes[self.ledger.current.recipe]

    def protocol(self, kind: str) -> Protocol:
        """How this sweep deals with a kind of backend, even one that is no longer installed."""
        if kind not in self._protocols:
            self._protocols[kind] = choose_protocol(self.ws, kind, self._store)
        return self._protocols[kind]

    def backend(self, record: AttemptRecord) -> Backend:
        return self.protocol(record.kind).backend

    def is_live(self, record: AttemptRecord) -> bool:
        """Whether the attempt has neither ended nor been cancelled."""
        return record.cancel is None and self.states[record.key].state not in ENDED

    def job(self, record: AttemptRecord) -> Job:
        return build_job(self._store, record)

    def batch(
        self, token: str, members: Sequence[AttemptRecord], throttle: int | None = None
    ) -> Batch:
        return build_batch(self._store, token, members, throttle)

    def refresh(self) -> None:
        """Read what is new in the folder."""
        with self.lock:
            # Job records come first: the decision behind each is then sure to be read too.
            self.ledger.touched |= self.job_records.refresh()
            self.journal.refresh()
            self._load_polls()
            touched, known = self.ledger.touched, self.ledger.trial_ids()
            if len(self.attempts) < len(known):
                new = list(known)[len(self.attempts) :]
                for trial in new:
                    self._update(trial)
                touched.difference_update(new)
            for trial in touched & known:
                self._update(trial)
            touched.clear()

    def decide(self, choose: Callable[[], Sequence[Change]]) -> bool:
        """Record what `choose` returns for the newest state. False if it returns nothing.

        `choose` is called again whenever another process has decided first.
        """
        with self.lock:
            while True:
                self.refresh()
                if not (changes := choose()):
                    return False
                if self.journal.publish(changes):
                    return True

    def record(self, *changes: Change) -> None:
        """Record changes that are true whatever else has been decided meanwhile."""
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
        except OSError:  # it has never been polled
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
        attempts = self.attempts[trial] = tuple(map(self._attempt, self.ledger.attempts(trial)))
        if attempts[-1].state == "failed":
            self.failed.add(trial)
        else:
            self.failed.discard(trial)
        self.changed.add(trial)

    def _attempt(self, record: AttemptRecord) -> Attempt:
        protocol, polled = self.protocol(record.kind), self.polls.get(record.kind)
        written = self.job_records.get(record.key)
        seen = polled.seen.get(record.job_id) if polled else None
        now = state_of(record, written, seen, protocol.exit_is_final(record))
        self.states[record.key] = now
        unfetched = protocol.copies_logs and bool(record.job_id) and not written.whole_log
        self._index(record, now, unfetched)
        return describe_attempt(protocol, record, now, seen, unfetched)

    def _index(self, record: AttemptRecord, now: AttemptState, unfetched: bool) -> None:
        key = record.key
        for index, belongs in (
            (self.open, not now.settled),
            (self.running, now.state == "running"),
            (self.cancelling, not now.settled and record.cancel is not None),
            (self.by_origin.setdefault((record.kind, record.origin), {}), not now.settled),
            (self.unfetched, unfetched),
        ):
            if belongs:
                index[key] = record
            else:
                index.pop(key, None)
