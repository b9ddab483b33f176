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
# A word of its own, and not part of a run's name or of a path
_SPLIT = re.compile(
    r"(?<![\w/.-])(?:val|valid|validate|validation|eval|evaluation|dev|(test))(?![\w/]|[-.]\w)",
    re.I,
)
_SYNONYMS = (
    (re.compile(r"[/ -]"), "_"),
    (re.compile(r"^(val|valid|validation|dev)_"), "eval_"),
    (re.compile(r"^train(ing)?_"), ""),
    (re.compile(r"accuracy"), "acc"),
)


def is_evaluation(name: str) -> bool:
    return _EVALUATION_NAME.match(name) is not None


def split_in(text: str) -> str:
    """`eval` or `test` if the text speaks of one, and otherwise nothing."""
    found = _SPLIT.findall(text)
    return "" if not found else "test" if found[-1] else "eval"


def meaning(name: str) -> str:
    """The same text for `val_acc`, `eval/accuracy` and `Validation Accuracy`."""
    name = name.lower()
    for pattern, text in _SYNONYMS:
        name = pattern.sub(text, name)
    return name
