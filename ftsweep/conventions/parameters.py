"""Find a common setting, such as the micro-batch size, under the name that a trainer gives it."""

from __future__ import annotations

from typing import Any

from ftsweep.expansion.flags import flag_values
from ftsweep.sweep.trial import Trial

MODEL = ("model", "model_name_or_path", "base_model", "model_path", "model_name", "model.flavor")
DATASET = ("dataset", "dataset_name", "training.dataset", "data_dir", "train_file", "data")
MICRO_BATCH = (
    "per_device_train_batch_size",
    "micro_batch_size",
    "training.local_batch_size",
    "training.batch_size",
    "train_batch_size",
    "batch_size",
    "batch",
)
ACCUMULATION = (
    "gradient_accumulation_steps",
    "training.gradient_accumulation_steps",
    "trainer.accumulate_grad_batches",
    "accumulate_grad_batches",
    "grad_accum",
    "accumulation",
)
LEARNING_RATE = ("learning_rate", "lr", "optimizer.lr")


def find(trial: Trial, names: tuple[str, ...]) -> tuple[str, Any] | None:
    """The first of `names` among the trial's parameters, or else in its command, with its value."""
    for name in names:
        if trial.params.get(name) is not None:
            return name, trial.params[name]
    flags = flag_values(trial.argv)
    return next(((name, flags[name]) for name in names if name in flags), None)


def value(trial: Trial, names: tuple[str, ...]) -> Any:
    found = find(trial, names)
    return found[1] if found else None
