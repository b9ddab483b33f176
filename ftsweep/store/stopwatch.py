"""How long this host has seen things stay the same, so that no two hosts' clocks are compared."""

from __future__ import annotations

import time
from collections.abc import Mapping
from urllib.parse import quote

from ftsweep.runner import records
from ftsweep.store.folder import Folder

_Seen = dict[str, dict[str, tuple[float, float]]]  # by topic and subject: a value, and since when


class Stopwatch:
    """It is kept in the cache, since a command lives too briefly to time anything by itself."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._file = f"stopwatch-{quote(records.machine(), safe='')}-{records.host_id()}.json"
        self._seen: _Seen | None = None

    def unchanged_for(self, topic: str, values: Mapping[str, float]) -> dict[str, float]:
        """For each subject, the seconds that it has had this value. The topic's others are reset.

        A value may be another host's time, since it is only ever tested for equality.
        """
        if self._seen is None:
            self._seen = self._folder.read_cache(self._file, _Seen) or {}
        # This clock is one for all of a host's processes, and nobody can set it.
        now, before, after = time.monotonic(), self._seen.get(topic, {}), {}
        for subject, value in values.items():
            old, since = before.get(subject, (None, now))
            after[subject] = value, (min(since, now) if old == value else now)
        if after != before:
            self._seen[topic] = after
            self._folder.write_cache(self._file, self._seen)
        return {subject: now - since for subject, (_, since) in after.items()}
