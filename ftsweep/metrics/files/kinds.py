"""The kinds of metric file, and the names by which they are known."""

from __future__ import annotations

import re

from ftsweep.metrics.files.tensorboard import TensorBoardReader
from ftsweep.metrics.files.text import CsvReader, JsonLinesReader, JsonReader, LogReader
from ftsweep.metrics.files.wandb import WandbReader

# The weakest first: a log's values are rounded, and TensorBoard's have only 32 bits.
AnyReader = LogReader | TensorBoardReader | WandbReader | CsvReader | JsonLinesReader | JsonReader

_HISTORY = r"(?:.*[_.-])?(?:metrics|log|logs|logging|history|results|summary|scalars)"
# Each kind, with the names that are read unasked, and those that are if `metric.files` has them.
_NAMES: tuple[tuple[type[AnyReader], str, str], ...] = (
    (TensorBoardReader, r"events\.out\.tfevents\..*(?<!\.profile-empty)", r".*tfevents.*"),
    (WandbReader, r"run-.*\.wandb", r".*\.wandb"),
    (CsvReader, rf"{_HISTORY}\.csv", r".*\.[ct]sv"),
    (JsonLinesReader, rf"{_HISTORY}\.jsonl|scalars\.json", r".*\.(?:jsonl|ndjson)"),
    (JsonReader, r"(?:\w+_)?(?:results?|metrics|scores)(?:_\d{4}-[-\d.T]+)?\.json", r".*\.json"),
)
_USUAL = [(kind, re.compile(usual)) for kind, usual, _ in _NAMES]
_NAMED = [(kind, re.compile(named, re.IGNORECASE)) for kind, _, named in _NAMES]


def reader_for(name: str, is_named: bool) -> AnyReader | None:
    """A new reader for a file of this name. `is_named`: `metric.files` asks for it."""
    for kind, pattern in _NAMED if is_named else _USUAL:
        if pattern.fullmatch(name):
            return kind(is_named=is_named)
    return LogReader(is_named=True) if is_named else None
