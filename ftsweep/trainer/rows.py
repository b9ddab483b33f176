"""A local JSONL, JSON, CSV or text file as rows."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ftsweep.errors import InputError, Problem
from ftsweep.language.files import decode

NumberedRows = Iterator[tuple[int, Any]]


def read_rows(path: Path) -> list[tuple[int, dict[str, Any]]]:
    """Each row with its line, or with 0 where the format has no lines."""
    file = str(path)
    try:
        text = decode(path.read_bytes(), file)
    except OSError as error:
        raise InputError(Problem(f"cannot be read: {error.strerror}", file=file)) from None
    rows = list(READERS[path.suffix.lower()](text, file))
    for line, row in rows:
        if not isinstance(row, dict):
            remedy = 'Write each row as an object, such as {"text": "..."}.'
            raise InputError(Problem("a row has no columns", remedy, file=file, line=line))
    return rows


def _parsed(text: str, file: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        problem = Problem(f"not JSON: {error.msg} at column {error.colno}", file=file, line=line)
        raise InputError(problem) from None


def _lines(text: str) -> Iterator[tuple[int, str]]:
    # Not splitlines(), which also cuts at U+2028 inside a row.
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def _json(text: str, file: str) -> NumberedRows:
    """Read one JSON list, or one object a line, whatever the file's suffix."""
    if text.lstrip().startswith("["):
        return ((0, row) for row in _parsed(text, file, 1))
    return ((number, _parsed(line, file, number)) for number, line in _lines(text))


def _text(text: str, file: str) -> NumberedRows:
    return ((number, {"text": line}) for number, line in _lines(text))


def _csv(text: str, file: str) -> NumberedRows:
    csv.field_size_limit(2**31 - 1)
    text = re.sub(r"\Asep=.$", "", text, flags=re.M)  # Excel's hint
    first = next(_lines(text), (0, ""))[1]
    separator = max(",;\t|", key=first.count)
    spaced = f"{separator} " in first  # otherwise a completion's leading space is part of it
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=spaced, strict=True
    )
    header: list[str] = []
    try:
        for cells in reader:
            if not any(cell.strip() for cell in cells):
                continue
            if not header:
                header = [cell.strip() for cell in cells]
            elif any(cells[len(header) :]):
                raise csv.Error(f"{len(cells)} cells under a header of {len(header)}")
            else:
                yield reader.line_num, dict(zip(header, cells, strict=False))
    except csv.Error as error:
        remedy = "Start with the header, and quote cells that hold the separator or a quote."
        raise InputError(Problem(str(error), remedy, file=file, line=reader.line_num)) from None


READERS: dict[str, Callable[[str, str], NumberedRows]] = {
    ".jsonl": _json,
    ".ndjson": _json,
    ".json": _json,
    ".csv": _csv,
    ".tsv": _csv,
    ".txt": _text,
}
