"""Paging through `GetLog`, whose direction, order and ending are all undocumented."""

from __future__ import annotations

from typing import Any

import msgspec

from ftsweep.backends.contract import LogChunk
from ftsweep.backends.hosted.json_fields import nanoseconds, table, tables
from ftsweep.backends.hosted.log_cursor import Entry, Mark, chunk, dated
from ftsweep.backends.tune.client import CallError, Client
from ftsweep.errors import BackendError

PAGE_SIZE = 70  # the only size that is known to be accepted
MAX_PAGES = 20_000


class _Cursor(msgspec.Struct, frozen=True, omit_defaults=True):
    mark: Mark = Mark()
    backward: bool | None = None  # whether later pages are older; None until two were compared
    token: str = ""  # if pages go forward: where to start next time


def read_log(client: Client, job_id: str, cursor: str) -> LogChunk:
    """The new lines. Any error is raised, so that a partial read never moves the cursor."""
    held = msgspec.json.decode(cursor or "{}", type=_Cursor)
    backward, token = held.backward, held.token
    pages: dict[str, list[Entry]] = {}  # by the token that fetched each
    while token not in pages:
        if len(pages) == MAX_PAGES:
            raise BackendError(f"The log of job {job_id} has not ended after {MAX_PAGES} pages.")
        entries, following = _page(client, job_id, token)
        if not entries or (following == token and entries in pages.values()):
            break
        pages[token] = entries
        first = next(iter(pages.values()))
        if backward is None and _span(entries) != _span(first):
            backward = sum(_span(entries)) < sum(_span(first))
        if not following or (backward and held.mark.reached(entries)):
            break
        token = following

    ordered = list(pages.values())
    if backward is not False:
        ordered.reverse()
    lines = sorted((entry for page in ordered for entry in page), key=lambda entry: entry[0])
    new, mark = held.mark.advance(lines)
    resume = held.token
    if backward is False and pages:
        # Start two pages from the end, so that the next read covers all that the mark remembers.
        resume = list(pages)[max(0, len(pages) - 2)]
    return chunk(new, msgspec.json.encode(_Cursor(mark, backward, resume)).decode())


def _span(page: list[Entry]) -> tuple[int, int]:
    """The times of a page's first and last lines."""
    return page[0][0], page[-1][0]


def _page(client: Client, job_id: str, token: str) -> tuple[list[Entry], str]:
    """One page, oldest line first, and the token of the next."""
    page: dict[str, Any] = {"limit": PAGE_SIZE} | ({"prevPageToken": token} if token else {})
    try:
        answer = client.read("GetLog", resourceId=job_id, type="LOG_TYPE_JOB", page=page)
    except CallError as error:
        # The service may say "no such page" instead of sending an empty one.
        if error.not_found or (token and error.status == 400 and error.from_service):
            return [], ""
        raise
    if "log" not in answer and (fault := answer.get("error") or answer.get("code")):
        raise BackendError(f"Tune Studio answered GetLog with an error: {str(fault)[:200]}")
    lines = [
        (nanoseconds(entry.get("timestamp")), _line(entry.get("message")))
        for entry in tables(answer.get("log"))
    ]
    times = [time for time, _ in lines if time]
    if times and times[0] > times[-1]:
        lines.reverse()
    entries = sorted(dated(lines), key=lambda entry: entry[0])
    return entries, str(table(answer, "page").get("prevPageToken") or "")


def _line(message: Any) -> bytes:
    return str(message or "").removesuffix("\n").encode("utf-8", "replace") + b"\n"
