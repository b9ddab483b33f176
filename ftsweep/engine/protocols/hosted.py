"""Copies hosted jobs' logs to the files where a runner would have written them."""

from __future__ import annotations

import os

from msgspec import Struct

from ftsweep.backends.contract import Backend
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.errors import FtsweepError
from ftsweep.runner import records
from ftsweep.store.folder import writing
from ftsweep.store.job_records import mark_whole
from ftsweep.store.ledger import AttemptRecord
from ftsweep.sweep.attempt import Attempt
from ftsweep.threads import each

_FOLLOW_SECONDS = 2


class _Place(Struct, frozen=True):
    cursor: str = ""
    log_size: int = 0
    times_size: int = 0


def fetch_log(sweep: OpenSweep, attempt: Attempt) -> None:
    """Bring a log that the user is looking at up to date. A failure becomes a notice."""
    record = sweep.unfetched.get((attempt.trial_id, attempt.number))
    seconds = min(_FOLLOW_SECONDS, sweep.ws.config.timing.poll)
    if record and attempt.state != "queued" and sweep.due(("log", record.key), seconds):
        sweep.notices["logs"] = _fetch(sweep, record)


def fetch_logs(sweep: OpenSweep, backend: Backend) -> None:
    with sweep.lock:
        sweep.refresh()
        wanted = [
            record
            for key, record in sweep.unfetched.items()
            if sweep.backend(record) is backend and sweep.standings[key].state != "queued"
        ]
    errors: list[str] = []

    def fetch(record: AttemptRecord) -> None:
        # A few failures mean that the service is down, and each could take a whole deadline.
        if len(errors) < 2 * backend.parallel_calls and (error := _fetch(sweep, record)):
            errors.append(error)

    each(fetch, wanted, backend.parallel_calls)
    sweep.notices["logs"] = errors[0] if errors else ""


def _fetch(sweep: OpenSweep, record: AttemptRecord) -> str:
    """Return what went wrong, if anything."""
    prefix, ended = sweep.folder.prefix(record.key), record.ended is not None
    name = f"log-{os.path.basename(prefix)}.json"
    place = sweep.folder.read_cache(name, _Place) or _Place()
    try:
        chunk = sweep.backend(record).read_log(sweep.job(record), place.cursor)
        size, times = place.log_size, []
        for moment, line in chunk.lines:
            size += len(line)
            if moment is not None:
                times.append(f"{moment:.3f} {size}\n")
        dates = "".join(times).encode()
        if chunk.lines:
            _write_at(prefix + records.TIMES, place.times_size, dates)
            _write_at(
                prefix + records.LOG, place.log_size, b"".join(text for _, text in chunk.lines)
            )
        if chunk.cursor != place.cursor:
            sweep.folder.write_cache(
                name, _Place(chunk.cursor, size, place.times_size + len(dates))
            )
        if ended:
            mark_whole(sweep.folder, record.key)
    except FtsweepError as error:
        return f"The log of {record.trial.name} is incomplete: {error}"
    return ""


def _write_at(path: str, offset: int, data: bytes) -> None:
    """Not an append: two processes that fetch the same lines then write the same bytes."""
    with writing(path), open(records.open_private(path, os.O_WRONLY), "wb") as file:
        file.seek(offset)
        file.write(data)
