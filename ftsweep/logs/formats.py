"""Turn one line of a trainer's output into a record of named numbers."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

from ftsweep.logs.bars import clock_seconds

TRAINING_LOSSES = ("loss", "train_loss", "train/loss", "train_loss_step", "training_loss")
EVALUATION_LOSSES = (
    "eval_loss",
    "val_loss",
    "valid_loss",
    "validation_loss",
    "eval/loss",
    "val/loss",
)
_STEPS = ("global_step", "step", "current_steps", "_step", "iteration", "iter")
_TOTALS = ("total_steps", "max_steps")
_NOT_METRICS = {*_STEPS, *_TOTALS, "v_num", "percentage", "timestamp", "_timestamp"}
_LONGEST_NAME = 80

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)"
_DICT_PAIR = re.compile(
    rf"'([^']{{1,80}})': (?:np\.\w+\(|tensor\()?'?((?>{_NUMBER}))'?(?=[,)}}])".encode(), re.I
)
_PAIR = re.compile(
    rf"(?<![\w/@.-])([a-z_][\w/@.-]{{0,79}}+) ?[:=] *+"
    rf"(\d{{1,3}}(?:,\d{{3}})+(?!\d)|(?>{_NUMBER}))(?!:\d)",
    re.I,
)
# `loss 4.2`, which is told from prose by its name and by the word before it
_SPACED = re.compile(
    r"(?<![\w/@.-])(?<!with )(?<!best )(?<!the )"
    r"((?:[a-z]{1,20}+[_/]){0,3}(?:loss|acc|accuracy|ppl|bleu|f1|reward|g?norm|lr|mfu))"
    rf" ++(?=(?>{_NUMBER})(?![\w/]))",
    re.I,
)
_COUNT = r"(\d{1,3}(?:,\d{3}){1,3}(?!\d)|\d{1,12})"
_STEP = re.compile(
    rf"(?<![a-z_])(?:global_)?(?:step|iter|iteration)[:= ] *+\[?{_COUNT}(?: ?/ *+{_COUNT})?", re.I
)
_EPOCH = re.compile(r"\bepoch[:= ] *+\[?(\d{1,9}(?:\.\d+)?)", re.I)
_TORCHTUNE = re.compile(rf"(\d{{1,9}})\|(\d{{1,12}})\|Loss: ({_NUMBER})", re.I)
_POSTFIX = re.compile(r"(?:/s|/it), ([^\]]*)\]")
_EVALUATION = re.compile(r"\b(?:val|valid|validate|validation|eval|evaluation|test|dev)\b", re.I)
_LAST_WORD = re.compile(r"([a-z]*)[ :\[\](|-]*$")
_MAIN_WORDS = ("", "train", "training", "total")
_EVALUATION_NAME = re.compile(r"(?:val|valid|validation|eval|test|dev)[_/]")
_METRIC_NAME = re.compile(r"loss|acc(?!um)|score|f1|reward|ppl|perplexity|bleu|rouge|runtime|^eval")
_WANDB_ROW = re.compile(rf"wandb: ++(\S.{{0,79}}?) ({_NUMBER}) *$", re.I)
_BLOCK_ROW = re.compile(r" ++(\S{1,80}+) ++= ++(\S+) *$")


class Shape(Struct, frozen=True, gc=False):
    """Which names a record has, and where the telling ones are (-1 if absent)."""

    names: tuple[str, ...]
    loss: int
    grad_norm: int
    epoch: int
    summary: bool  # the Trainer's last dictionary, whose `train_loss` is a mean


class Record(Struct, gc=False):
    shape: Shape
    values: list[float]
    step: int | None = None
    total: int | None = None


@lru_cache(256)
def shape_of(names: tuple[str, ...]) -> Shape:
    def place(*wanted: str) -> int:
        return next((names.index(name) for name in wanted if name in names), -1)

    summary = "train_runtime" in names
    loss = -1 if summary else place(*TRAINING_LOSSES)
    return Shape(names, loss, place("grad_norm", "train/grad_norm"), place("epoch"), summary)


def is_evaluation(name: str) -> bool:
    return _EVALUATION_NAME.match(name) is not None


def record_of(numbers: Mapping[str, float]) -> Record | None:
    """A record, with the step and its total taken out of the metrics."""

    def whole(keys: tuple[str, ...]) -> int | None:
        return next((int(numbers[key]) for key in keys if 0 <= numbers.get(key, -1) < 1e15), None)

    names = tuple(
        name
        for name in numbers
        if name not in _NOT_METRICS and 0 < len(name) <= _LONGEST_NAME and name.isprintable()
    )
    if not names:
        return None
    return Record(shape_of(names), [numbers[n] for n in names], whole(_STEPS), whole(_TOTALS))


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
    return _unless_settings(numbers, len(numbers) == text.count(b"': "), wanted)


_COLON_TO_COMMA = bytes.maketrans(b":", b",")


@lru_cache(64)
def _trainer_shape(keys: tuple[bytes, ...]) -> Shape | None:
    names = tuple(key.decode(errors="replace").strip() for key in keys)
    record = record_of(dict.fromkeys(names, 0.0)) if "epoch" in names or "loss" in names else None
    return record.shape if record and record.shape.names == names else None


def _json(text: bytes, wanted: str | None) -> Record | None:
    try:
        found = dict(_flatten(_DECODER.raw_decode(text.decode(errors="replace"))[0]))
    except (ValueError, RecursionError):
        return None
    numbers = {key: number for key, v in found.items() if (number := as_number(v)) is not None}
    for key in ("split", "phase", "mode", "stage", "context"):
        if isinstance(found.get(key), str) and _EVALUATION.match(found[key]):
            numbers = _as_evaluation(numbers)
    return _unless_settings(numbers, len(numbers) == len(found), wanted)


_DECODER = json.JSONDecoder(parse_int=float)


def _flatten(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in data.items():
        if isinstance(value, dict) and len(prefix) < _LONGEST_NAME:
            yield from _flatten(value, prefix if key == "metrics" else f"{prefix}{key}/")
        else:
            yield prefix + key, value


def as_number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        return float(value)
    except (ValueError, OverflowError):
        return None


def _unless_settings(numbers: dict[str, float], only: bool, wanted: str | None) -> Record | None:
    if any(key in numbers for key in (*_STEPS, "epoch", "loss", wanted)) or (
        only and any(map(_METRIC_NAME.search, numbers))
    ):
        return record_of(numbers)
    return None


def _as_evaluation(numbers: dict[str, float]) -> dict[str, float]:
    return {_evaluation_name(name): value for name, value in numbers.items()}


def _evaluation_name(name: str) -> str:
    kept = name in _NOT_METRICS or name == "epoch" or is_evaluation(name)
    return name if kept else f"eval_{name}"


def position(text: str) -> dict[str, float]:
    """The step, and its total, that a line names: `step: 10`, `Step 10/500`, `iter=10`."""
    if not (found := _STEP.search(text)):
        return {}
    step, total = found.groups()
    return {"step": _number(step)} | ({"total_steps": _number(total)} if total else {})


def pairs(text: str) -> dict[str, float]:
    """The numbers of a line like `step: 10  loss: 7.04  tps: 6,512` or `iter 10: loss 7.04`."""
    if found := _TORCHTUNE.search(text):
        return {"step": float(found[2]), "loss": float(found[3])}
    where = position(text)
    if epoch := _EPOCH.search(text):
        where["epoch"] = float(epoch[1])
    if not where:  # settings, such as `z_loss=0.0001`, come without a step
        return {}
    if "oss " in text:
        text = _SPACED.sub(r"\1=", text)
    return _pairs(text) | where


def postfix(text: str) -> dict[str, float]:
    """The numbers at the end of a bar: `6.21it/s, v_num=3, train_loss=0.412]`."""
    found = _POSTFIX.search(text)
    return _pairs(found[1]) if found else {}


def _pairs(text: str) -> dict[str, float]:
    found = _PAIR.findall(text)
    numbers = {_name(name): _number(value) for name, value in found}
    lower = text.lower()  # these tests cost far less than a search for _EVALUATION
    if len(numbers) == len(found) and not ("val" in lower or "test" in lower or "dev" in lower):
        return numbers
    return _qualified_pairs(text)


def _qualified_pairs(text: str) -> dict[str, float]:
    """Where the words before a name tell it from another: `Train Loss: 1, Val Loss: 2`."""
    named: dict[str, list[tuple[str, float]]] = {}
    evaluating, end = False, 0
    for pair in _PAIR.finditer(text):
        name, before, end = _name(pair[1]), text[end : pair.start()].lower(), pair.end()
        word = "".join(_LAST_WORD.findall(before[-40:]))
        marked = _EVALUATION.search(before) is not None
        if word in ("train", "training") and _METRIC_NAME.search(name):
            evaluating = False
        elif marked:
            evaluating = True
        # In a line with a training loss too, a later `lr` is not the evaluation's.
        ours = marked or _METRIC_NAME.search(name) or named.keys().isdisjoint(TRAINING_LOSSES)
        name = _evaluation_name(name) if evaluating and ours else name
        named.setdefault(name, []).append((word, _number(pair[2])))
    numbers = {}
    for name, found in named.items():
        (_, numbers[name]), *others = sorted(found, key=lambda one: one[0] not in _MAIN_WORDS)
        numbers |= {f"{word}_{name}": value for word, value in others if word}
    return numbers


def _name(text: str) -> str:
    return text.lower() if text.istitle() else text


def _number(text: str) -> float:
    return float(text.replace(",", ""))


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
