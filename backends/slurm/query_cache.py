"""Answers that all of a user's processes share, so that Slurm is asked each question once."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec

from ftsweep.backends.contract import Host
from ftsweep.errors import BackendError
from ftsweep.runner import records

T = TypeVar("T")

_CONFIGS = ("/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf")
_CLOCK_SKEW = 5  # between login nodes
_MOST_DOUBLINGS = 2


class _Entry(msgspec.Struct, frozen=True):
    question: str = ""
    asked: float = 0
    answer: msgspec.Raw = msgspec.Raw(b"null")
    failed: float = 0
    failures: int = 0  # in a row
    error: str = ""


class Shared:
    """Every file here can be deleted or damaged, and failing to write one is no error."""

    def __init__(self, host: Host) -> None:
        self.timing = host.timing
        self.folder = host.cache / _cluster_key()

    def get(
        self, name: str, kind: type[T], max_age: float, ask: Callable[[], T], question: str = ""
    ) -> tuple[float, T]:
        """When `ask` was last called, at most `max_age` ago, and its answer.

        An answer serves only for the same `question`. After a failure the error is repeated
        without asking, for one, then two, then four polls, or times `max_age` if that is less.
        """
        now = time.time()

        def usable(entry: _Entry) -> tuple[float, T] | None:
            fresh = entry.question == question and _within(entry.asked, max_age, now)
            if fresh and (found := _answer(entry, kind)):
                return found
            rest = min(max_age, self.timing.poll) * 2 ** min(entry.failures - 1, _MOST_DOUBLINGS)
            if entry.failures and _within(entry.failed, rest, now):
                raise BackendError(entry.error)
            return None

        if found := usable(self._read(name)):
            return found
        with self._turn(name):
            entry = self._read(name)
            if found := usable(entry):
                return found
            asked = time.time()
            try:
                answer = ask()
            except BackendError as error:
                if not error.problems[0].remedy:  # a fault of this shell is not everyone's
                    news = {"failed": time.time(), "failures": entry.failures + 1}
                    self._write(name, msgspec.structs.replace(entry, error=str(error), **news))
                raise
            self._write(name, _Entry(question, asked, msgspec.Raw(msgspec.json.encode(answer))))
            return asked, answer

    def last(self, name: str, kind: type[T]) -> tuple[float, T] | None:
        """The latest answer, however old, without asking."""
        return _answer(self._read(name), kind)

    def _read(self, name: str) -> _Entry:
        try:
            return msgspec.json.decode((self.folder / f"{name}.json").read_bytes(), type=_Entry)
        except (OSError, ValueError, msgspec.MsgspecError):
            return _Entry()

    def _write(self, name: str, entry: _Entry) -> None:
        with contextlib.suppress(OSError):
            records.replace(str(self.folder / f"{name}.json"), msgspec.json.encode(entry))

    @contextlib.contextmanager
    def _turn(self, name: str) -> Iterator[None]:
        """Wait for whoever is asking the same. Only politeness rests on this lock."""
        with contextlib.ExitStack() as stack:
            with contextlib.suppress(OSError):
                for folder in reversed((self.folder, *self.folder.parents[:3])):
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                lock = records.open_private(str(self.folder / f"{name}.lock"), os.O_RDWR)
                stack.callback(os.close, lock)
                deadline = time.monotonic() + self.timing.call  # its holder may be suspended
                while not _try_lock(lock) and time.monotonic() < deadline:
                    time.sleep(0.02)
            yield


def _try_lock(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _within(moment: float, age: float, now: float) -> bool:
    return now - age <= moment <= time.time() + _CLOCK_SKEW


def _answer(entry: _Entry, kind: type[T]) -> tuple[float, T] | None:
    try:
        return (entry.asked, msgspec.json.decode(entry.answer, type=kind)) if entry.asked else None
    except (ValueError, msgspec.MsgspecError):
        return None


def _cluster_key() -> str:
    """Tells apart clusters that share a home directory, without asking Slurm."""
    chosen = os.environ.get("SLURM_CONF")
    name = os.uname().nodename
    for path in (chosen,) if chosen else _CONFIGS:
        with contextlib.suppress(OSError):
            if found := re.search(rb"(?im)^\s*ClusterName\s*=\s*(\S+)", Path(path).read_bytes()):
                name = found[1].decode(errors="replace")
                break
    return hashlib.sha256(os.fsencode(f"{chosen}\n{name}")).hexdigest()[:12]
