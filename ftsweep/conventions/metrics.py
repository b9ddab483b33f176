"""What metrics are called, and which names mean the same."""

from __future__ import annotations

import re

TRAINING_LOSSES = ("loss", "train_loss", "train/loss", "train_loss_step", "training_loss")
EVALUATION_LOSSES = (
    "eval_loss",
    "val_loss",
    "valid_loss",
    "validation_loss",
    "eval/loss",
    "val/loss",
)
TEST_LOSSES = ("test_loss", "test/loss")
METRIC_NAME = re.compile(r"loss|acc(?!um)|score|f1|reward|ppl|perplexity|bleu|rouge|runtime|^eval")

_EVALUATION_NAME = re.compile(r"(?:val|valid|validation|eval|test|dev)[_/]")
# Not in a path, and `test` not in a run's name either
_SPLIT = re.compile(
    r"(?<!\S)/\S+|\b(val|valid|validate|validation|eval|evaluation|dev|test(?![-.]\w))\b", re.I
)
_SYNONYMS = (
    (re.compile(r"[/ -]"), "_"),
    (re.compile(r"^(val|valid|validation|dev)_"), "eval_"),
    (re.compile(r"^training_"), "train_"),
    (re.compile(r"accuracy"), "acc"),
)


def is_evaluation(name: str) -> bool:
    return _EVALUATION_NAME.match(name) is not None


def split_in(text: str) -> str:
    """`eval` or `test` if the text speaks of one, and otherwise nothing."""
    found = list(filter(None, _SPLIT.findall(text)))
    return "" if not found else "test" if found[-1].lower() == "test" else "eval"


def meaning(name: str) -> str:
    """The same text for `val_acc`, `eval/accuracy` and `Validation Accuracy`."""
    name = name.lower()
    for pattern, text in _SYNONYMS:
        name = pattern.sub(text, name)
    return name


def stand_ins(name: str) -> list[str]:
    """The meanings of the metrics that someone who asks for `name` would take, the best first."""
    own = meaning(name)
    split, _, rest = own.partition("_")
    if own == "loss":
        return [own, "train_loss"]
    others = {"train": [rest], "eval": [f"test_{rest}"], "test": []}
    return [own, *others.get(split, [f"eval_{own}", f"test_{own}"])]
