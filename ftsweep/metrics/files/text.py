"""Read the metric files that are text: CSV, JSON lines, whole JSON, and logs."""

from __future__ import annotations

import csv
import json
from typing import BinaryIO, ClassVar

from msgspec import field

from ftsweep import debug
from ftsweep.conventions.metrics import STEPS
from ftsweep.metrics.files.reader import WINDOW, Reader
from ftsweep.metrics.files.scores import LARGEST_JSON, Scores, scores_in
from ftsweep.metrics.source import Scope
from ftsweep.metrics.stdout.dict_lines import json_numbers
from ftsweep.metrics.stdout.scanner import Scanner

_POSITIONS = (*STEPS, "epoch")


class _RowReader(Reader):
    """A file with a row of numbers on each line."""

    def consume(self, data: bytes, left: int, scope: Scope) -> int:
        if not self.offset and json.detect_encoding(data[:4]) not in ("utf-8", "utf-8-sig"):
            self.problem = "it is not UTF-8 text" if len(data) >= 4 else ""
            return 0
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if not end and len(data) == WINDOW:
            self.problem = f"it has a line of over {WINDOW >> 10} KB"
            return WINDOW
        # A job that was killed may have left half of a number on its last line.
        if scope.last and scope.attempt.state == "succeeded" and len(data) == left:
            end = left
        for line in data[:end].splitlines():
            with debug.ignoring(ValueError, RecursionError, csv.Error):
                if text := line.decode("utf-8-sig", errors="replace").strip(" "):
                    self.read_line(text)
        return end

    def read_line(self, text: str) -> None:
        self.add_object(json.loads(text))

    def add_object(self, row: object) -> None:
        """Rows with no step or epoch may be one for each sample, so they need to be asked for."""
        numbers = json_numbers(row) if isinstance(row, dict) else {}
        if self.is_named or not numbers.keys().isdisjoint(_POSITIONS):
            self.add(numbers)


class JsonLinesReader(_RowReader):
    TITLE: ClassVar[str] = "JSON lines"


class CsvReader(_RowReader):
    """Lightning rewrites the whole file for a new column, which makes it a file to read afresh."""

    TITLE: ClassVar[str] = "CSV"

    header: list[str] = []
    delimiter: str = ","

    def read_line(self, text: str) -> None:
        if not self.header:
            self.delimiter = max(",\t;", key=text.count)
        cells = next(csv.reader([text], delimiter=self.delimiter))
        if not self.header:
            names = [cell.strip() for cell in cells]
            self.header = [name.lower() if name.lower() in _POSITIONS else name for name in names]
        elif len(cells) == len(self.header):
            self.add_object({k: v for k, v in zip(self.header, cells, strict=True) if v})


class JsonReader(_RowReader):
    """A file that is written whole: an object of final scores, or else rows."""

    TITLE: ClassVar[str] = "JSON"

    scores: Scores = field(default_factory=Scores)

    def is_same_file(self, file: BinaryIO) -> bool:
        return False

    def read(self, file: BinaryIO, size: int, scope: Scope) -> None:
        self.offset = size
        if size > LARGEST_JSON:
            self.problem = f"it is over {LARGEST_JSON >> 20} MB"
            return
        data = file.read(size)
        try:
            document = json.loads(data)  # not msgspec, which refuses the NaN of a diverged run
        except (ValueError, RecursionError) as error:
            self.consume(data, size, scope)  # JSON lines often go by this name
            if scope.last and not self.values:
                self.problem = f"it is not JSON: {error}"
            return
        for row in document if isinstance(document, list) else ():
            self.add_object(row)
        self.scores = scores_in(document)
        self.values += len(self.scores.values)


class LogReader(Reader):
    """A log that a trainer keeps beside its output, read as that output is."""

    TITLE: ClassVar[str] = "a log file"

    scanner: Scanner = field(default_factory=Scanner)

    def __post_init__(self) -> None:
        self.steps = self.scanner.steps

    def read(self, file: BinaryIO, size: int, scope: Scope) -> None:
        self.scanner.wanted = scope.metric.name
        super().read(file, size, scope)
        if scope.last:
            self.scanner.close()
        self.values = sum(series.count + 1 for series in self.curves.series.values())

    def consume(self, data: bytes, left: int, scope: Scope) -> int:
        self.scanner.feed(data)
        return len(data)
