"""How long a job has shown no sign of work: no output, and no new file in its trial's folder."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from collections.abc import Iterator

_MOST_FILES = 2000
_FROZEN_SECONDS = 3  # between two looks, of which there are two a second
# W&B's own process goes on writing while the trainer hangs.
_UNTELLING_FOLDERS = ("wandb",)


class Silence:
    """`limit` is the number of silent seconds after which the job has stalled."""

    def __init__(self, folder: str, limit: float | None) -> None:
        self.folder, self.limit = folder, limit
        self._busy_file = ""  # the one that last showed work, which is asked first
        self.restart()

    def restart(self) -> None:
        self.last = time.time()  # the last sign of work, or else the start
        self.longest = 0.0  # of the silences that have ended
        self._heard = self._looked = time.monotonic()

    def note(self, age: float = 0) -> None:
        """Note a sign of work that came `age` seconds ago."""
        moment = time.monotonic() - age
        self.longest = max(self.longest, moment - self._heard)
        self._heard, self.last = moment, time.time() - age

    def has_stalled(self) -> bool:
        """The folder is looked at only once the log has been silent for the whole limit."""
        now = time.monotonic()
        if now - self._looked > _FROZEN_SECONDS:  # the job was suspended, or its files stalled
            self._heard = min(now, self._heard + now - self._looked)
        self._looked = now
        if self.limit is None or now - self._heard < self.limit:
            return False
        there = self._file_time()
        for path in itertools.chain(
            [self._busy_file], itertools.islice(self._files(), _MOST_FILES)
        ):
            with contextlib.suppress(OSError):
                age = there - os.stat(path).st_mtime
                if abs(age) < self.limit:
                    self._busy_file = path
                    self.note(max(age, 0))
                    return False
        return True

    def _file_time(self) -> float:
        """Now, by the clock that dates the folder's files, which is a file server's own."""
        with contextlib.suppress(OSError):
            os.utime(self.folder)
            return os.stat(self.folder).st_mtime
        return time.time()

    def _files(self) -> Iterator[str]:
        """Checkpoints come last, since they have the most files and change least often."""
        for parent, folders, names in os.walk(self.folder):
            kept = (name for name in folders if name not in _UNTELLING_FOLDERS)
            folders[:] = sorted(kept, key=lambda name: name.startswith("checkpoint"))
            yield from (os.path.join(parent, name) for name in names)
