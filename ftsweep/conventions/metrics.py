"""The names that trainers give to metrics: what each means. `goals` has which way it is better.

To teach ftsweep another trainer's name, add it to its row, the most telling first. A change here
alters what a log is read as, so also raise `_FORMAT` in `metrics/cache.py`.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache

from ftsweep.conventions.goals import known_goal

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
GRADIENT_NORMS = ("grad_norm", "train/grad_norm")
SAMPLES_PER_SECOND = ("train_samples_per_second",)
STEPS_PER_SECOND = ("train_steps_per_second",)
STEPS = (
    "global_step",
    "train/global_step",
    "trainer/global_step",
    "num_updates",
    "train_num_updates",
    "valid_num_updates",
    "test_num_updates",
    "step",
    "current_steps",
    "_step",
    "iteration",
    "iter",
)
TOTAL_STEPS = ("total_steps", "max_steps")
NOT_METRICS = frozenset(
    (*STEPS, *TOTAL_STEPS, "v_num", "percentage", "timestamp", "_timestamp", "cuda", "hp_metric")
)
TIMING_ENDINGS = ("_runtime", "_per_second")
HELD_OUT_SPLITS = ("val", "valid", "validation", "eval", "test", "dev")

# Parts of names, as patterns.
METRIC_NAME = re.compile(r"loss|acc(?!um)|score|f1|reward|ppl|perplexity|bleu|rouge|runtime|^eval")
_SPEED = re.compile(r"runtime|per_sec|latency|throughput|mfu|tflops|\b[tw]ps")
_LOSS_LIKE = re.compile(r"loss|ppl|perplexity|nll|bits_per")
_NOT_THE_LOSS = frozenset(("best", "min", "max", "std", "scale", "weight", "step"))
_SYNONYMS = (
    (re.compile(r"[/ -]"), "_"),
    (re.compile(r"^(.+)_(train|training|val|valid|validation|eval|dev|test)$"), r"\2_\1"),
    (re.compile(r"^(val|valid|validation|dev)_"), "eval_"),
    (re.compile(r"^training_"), "train_"),
    (re.compile(r"accuracy"), "acc"),
)

_EVALUATION_NAME = re.compile(rf"(?:{'|'.join(HELD_OUT_SPLITS)})[_/]")
# A split's word in a sentence. It does not count in a path, nor `test` in a run's name.
_SPLIT_WORD = re.compile(
    r"(?<!\S)/\S+|\b(val|valid|validat(?:e|ion|ing)|eval|evaluat(?:ion|ing)|dev|test(?![-.]\w))\b",
    re.I,
)


def default_metric(logged: Collection[str], with_patterns: Collection[str] = ()) -> str | None:
    """Which of the logged metrics ranks a sweep that names none. None if none is fit to."""
    scores = [n for n in logged if known_goal(n) and not _SPEED.search(n)]
    held_out = [name for name in scores if is_evaluation(meaning(name))]
    preferences = (
        EVALUATION_LOSSES,
        sorted(filter(is_held_out_loss, logged), key=lambda name: meaning(name) != "eval_loss"),
        TEST_LOSSES,
        [name for name in logged if is_held_out_loss(name, "test")],
        [name for name in held_out if meaning(name).endswith(("_ppl", "_perplexity"))],
        TRAINING_LOSSES,
        filter(is_training_loss, logged),
        with_patterns,
        held_out,
        scores,
    )
    return next((name for names in preferences for name in names if name in logged), None)


def is_held_out_loss(name: str, split: str = "eval") -> bool:
    """Whether it is a loss on any set of that split: `eval_recipes_loss`, or `Loss/val`."""
    words = meaning(name).split("_")
    return words[0] == split and "loss" in words and _NOT_THE_LOSS.isdisjoint(words)


def is_training_loss(name: str) -> bool:
    """Whether it is the loss that is trained on, under any spelling."""
    return name in TRAINING_LOSSES or meaning(name) in ("loss", "train_loss", "train_loss_epoch")


def depends_on_data(name: str) -> bool:
    """Whether it is a loss or a perplexity, whose scale is that of its dataset."""
    return _LOSS_LIKE.search(name.lower()) is not None


def is_evaluation(name: str) -> bool:
    """Whether the name starts with a held-out split, as `val_acc` and `test/loss` do."""
    return _EVALUATION_NAME.match(name) is not None


def split_in(text: str) -> str:
    """The last held-out split that the text speaks of: `eval`, `test`, or an empty string."""
    found = [word.lower() for word in _SPLIT_WORD.findall(text) if word]
    if not found:
        return ""
    return "test" if found[-1] == "test" else "eval"


def in_split(split: str, name: str) -> str:
    """A metric's full name, where its line says that it is of the `eval` or `test` split."""
    unchanged = name in NOT_METRICS or name == "epoch" or is_evaluation(name)
    return name if unchanged else f"{split}_{name}"


@lru_cache(4096)
def meaning(name: str) -> str:
    """One spelling for synonyms, such as `val_acc`, `eval/accuracy` and `Validation Accuracy`."""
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
