"""Turn a dictionary, a JSON object or a summary's row into a record of named numbers."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import Any

from ftsweep.conventions.metrics import (
    METRIC_NAME,
    STEPS,
    in_split,
    split_in,
)
from ftsweep.metrics.record import Record, Shape, flatten, numbers_in, record_of
from ftsweep.metrics.stdout.tqdm import clock_seconds

NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)"
_DICT_PAIR = re.compile(
    rf"'([^']{{1,80}})': (?:np\.\w+\(|tensor\()?'?((?>{NUMBER}))'?(?=[,)}}])".encode(), re.I
)
_STEP_OF_TOTAL = "global_step/max_steps"  # ms-swift's, as in `'10/500'`
_FRACTION = re.compile(r"(\d{1,12})/(\d{1,12})")
_WANDB_ROW = re.compile(rf"wandb: ++(\S.{{0,79}}?) ({NUMBER}) *$", re.I)
_BLOCK_ROW = re.compile(r" ++(\S{1,80}+) ++= ++(\S+) *$")


def dictionary(text: bytes, wanted: str | None) -> Record | None:
    """The Python dictionary or JSON object that starts `text`, unless it is a dump of settings."""
    if text.startswith(b'{"'):
        return _json(text, wanted)
    if not text.startswith(b"{'"):
        return None
    # Nearly every line of a Trainer's log is flat and all numbers, which two splits can read.
    parts = text.translate(_COLON_TO_COMMA, b"'{}").split(b",")
    shape = _trainer_shape(tuple(parts[::2]))
    if shape is not None and text.endswith(b"}") and not len(parts) % 2:
        try:
            return Record(shape, list(map(float, parts[1::2])))
        except ValueError:
            pass
    if b"}" not in text:
        return None
    numbers = {k.decode(errors="replace"): float(v) for k, v in _DICT_PAIR.findall(text)}
    numbers |= _position(text.partition(f"'{_STEP_OF_TOTAL}': '".encode())[2].decode("latin-1"))
    return _unless_settings(numbers, len(numbers) == text.count(b"': "), wanted)


def _position(text: str) -> dict[str, float]:
    found = _FRACTION.match(text)
    return {"global_step": float(found[1]), "max_steps": float(found[2])} if found else {}


_COLON_TO_COMMA = bytes.maketrans(b":", b",")


@lru_cache(64)
def _trainer_shape(keys: tuple[bytes, ...]) -> Shape | None:
    names = tuple(key.decode(errors="replace").strip() for key in keys)
    record = record_of(dict.fromkeys(names, 0.0)) if "epoch" in names or "loss" in names else None
    return record.shape if record and record.shape.names == names else None


def _json(text: bytes, wanted: str | None) -> Record | None:
    try:
        found = _DECODER.raw_decode(text.decode(errors="replace"))[0]
    except (ValueError, RecursionError):
        return None
    numbers = json_numbers(found)
    return _unless_settings(numbers, len(numbers) == len(dict(flatten(found))), wanted)


def json_numbers(row: dict[str, Any]) -> dict[str, float]:
    """The numbers of a JSON object, named for the held-out split that it says it is of."""
    found = dict(flatten(row))
    numbers = numbers_in(found) | _position(str(found.get(_STEP_OF_TOTAL)))
    for key in ("split", "phase", "mode", "stage", "context"):
        if isinstance(found.get(key), str) and (split := split_in(found[key])):
            if key == "mode" and "epoch" in numbers:  # mmcv's `iter` counts validation batches
                numbers.pop("iter", None)
            numbers = {in_split(split, name): value for name, value in numbers.items()}
    return numbers


_DECODER = json.JSONDecoder(parse_int=float)


def _unless_settings(
    numbers: dict[str, float], only_numbers: bool, wanted: str | None
) -> Record | None:
    """The record, if its names are a report's and not those of a dump of settings."""
    if any(key in numbers for key in (*STEPS, "epoch", "loss", wanted)) or (
        only_numbers and any(map(METRIC_NAME.search, numbers))
    ):
        return record_of(numbers)
    return None


def wandb_row(text: str) -> dict[str, float] | None:
    """One row of W&B's run summary, under the Trainer's name for it. None after the last."""
    if not text.startswith("wandb: ") or not text[7:].strip():
        return None
    if not (row := _WANDB_ROW.match(text)):
        return {}
    name = re.sub("^(eval|test)/", r"\1_", row[1].removeprefix("train/"))
    return {name: float(row[2])}


def block_row(text: str) -> dict[str, float] | None:
    """One row under `***** train metrics *****`. None after the last."""
    if not (row := _BLOCK_ROW.match(text)):
        return None
    value = clock_seconds(row[2])
    return {} if value is None else {row[1]: value}
