"""Values as cells of CSV, Markdown or a terminal's table, in which text stays text."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ftsweep.logs.terminal_text import printable

Table = tuple[list[str], list[list[str]]]  # a header and rows, for the terminal

_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")


def cell_text(value: Any) -> str:
    """A value as text: None is empty, and booleans and collections are spelt as in JSON."""
    if value is None:
        return ""
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False)
    return str(value)


def readable(value: Any, column: str = "") -> str:
    """A value for a person to read: six digits of a number, and two of a standard deviation."""
    if isinstance(value, float):
        return f"{float(f'{value:.2g}') if column.endswith('_sd') else value:.6g}"
    return cell_text(value)


def csv_table(lines: Iterable[Iterable[Any]]) -> str:
    """The lines as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""
    return "".join(map(_csv_line, lines))


def markdown_table(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    first, *rest = ("| " + " | ".join(map(_markdown_cell, row)) + " |\n" for row in (header, *rows))
    return "".join((first, "|" + " --- |" * len(header) + "\n", *rest))


def _csv_line(values: Iterable[Any]) -> str:
    cells = (
        f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
        for text in map(cell_text, values)
    )
    line = io.StringIO()
    csv.writer(line).writerow(cells)  # only the default line end gets both \r and \n quoted
    return line.getvalue()[:-2] + "\n"


def _markdown_cell(value: Any) -> str:
    escaped = _MARKDOWN.sub(lambda found: "\\" + found[0], cell_text(value))
    return printable(escaped.replace("\n", "<br>"))
