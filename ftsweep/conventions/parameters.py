"""The names that trainers give to common settings, and finding a setting under any of them.

Each row of the table lists one setting's names, the most telling first: where a trial has two of
them, the earlier counts. To teach ftsweep another trainer's name, add it to its row.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

Names = tuple[str, ...]

# `ftsweep import` renames the first of these that a command has to `model` or `dataset`. A rename
# is part of a trial's id, so these two rows never change: add a name to MODEL or DATASET.
MODEL_FLAGS: Names = (
    "model",
    "model_name_or_path",
    "pretrained_model_name_or_path",
    "model_name",
    "model_path",
    "model_id",
    "base_model",
    "pretrained_model",
)
DATASET_FLAGS: Names = (
    "dataset",
    "dataset_name",
    "dataset_path",
    "train_file",
    "train_dataset",
    "data_path",
    "train_data",
    "train_data_path",
    "data_file",
    "data_dir",
)
MODEL: Names = (*MODEL_FLAGS, "model.flavor")
DATASET: Names = (*DATASET_FLAGS, "training.dataset", "data")
EVALUATION_DATASET: Names = (
    "eval_dataset",
    "eval_dataset_name",
    "validation_file",
    "eval_file",
    "eval_data",
    "val_data",
    "eval_data_path",
)
MICRO_BATCH: Names = (  # the batch of one process in one step
    "per_device_train_batch_size",
    "micro_batch_size",
    "per_gpu_train_batch_size",
    "train_micro_batch_size_per_gpu",
    "training.local_batch_size",
    "local_batch_size",
    "training.batch_size",
    "train_batch_size",
    "batch_size",
    "batch",
)
ACCUMULATION: Names = (
    "gradient_accumulation_steps",
    "training.gradient_accumulation_steps",
    "trainer.accumulate_grad_batches",
    "accumulate_grad_batches",
    "grad_accum_steps",
    "grad_accum",
    "accumulation",
)
LEARNING_RATE: Names = ("learning_rate", "lr", "optimizer.lr")
SEED: Names = ("seed", "training.seed", "seed_everything")
STEPS: Names = ("max_steps", "training.steps", "trainer.max_steps", "steps")
EPOCHS: Names = ("num_train_epochs", "max_epochs", "trainer.max_epochs", "num_epochs", "epochs")
LOGGING_STEPS: Names = ("logging_steps", "log_freq")
OUTPUT_FOLDER: Names = (
    "output_dir",
    "output_folder",
    "out_dir",
    "out_folder",
    "save_dir",
    "save_folder",
    "checkpoint_dir",
    "checkpoint_folder",
    "ckpt_dir",
    "ckpt_folder",
    "default_root_dir",
    "default_root_folder",
    "dump_folder",
    "hydra.run.dir",
)
# With names that are too vague to warn about, but are the best guess among one script's options.
OUTPUT_FLAGS: Names = (
    *OUTPUT_FOLDER,
    *("outdir", "output_path", "output", "out", "out_path", "save_path", "work_dir", "exp_dir"),
    *("run_dir", "results_dir", "log_dir", "logdir"),
)
RESUME: Names = ("resume_from_checkpoint", "ckpt_path", "resume")
RUN_NAME: Names = ("run_name", "wandb_name", "wandb.name")
WANDB_RUN_ID: Names = ("wandb_run_id", "wandb.id")

_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9]\d*)(?:_\d+)*(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_LONGEST_NUMBER = 100


class TrialInputs(Protocol):
    """What this module reads of a trial. The stored type is in a layer above."""

    @property
    def params(self) -> Mapping[str, Any]: ...
    @property
    def argv(self) -> Sequence[str]: ...
    @property
    def config(self) -> str | None: ...


def find(trial: TrialInputs, names: Names) -> tuple[str, Any] | None:
    """The first of `names` among the trial's parameters, or else in its command, with its value."""
    for name in names:
        if trial.params.get(name) is not None:
            return name, trial.params[name]
    flags = flag_values(trial.argv)
    return next(((name, flags[name]) for name in names if name in flags), None)


def value(trial: TrialInputs, names: Names) -> Any:
    """What `find` finds, without its name. None if the trial has none of `names`."""
    found = find(trial, names)
    return found[1] if found else None


def is_set(trial: TrialInputs, names: Names) -> bool:
    """Whether a trial gives the setting anywhere: in any section, with dashes, or in its config.

    Ask this before adding a setting. `find` sees only those that it could name in a change.
    """
    keys = (*trial.params, *flag_values(trial.argv))
    if any(is_one_of(plain_name(key), names) for key in keys):
        return True
    in_config = rf"""(?<![\w-])({"|".join(map(re.escape, names))})["']?\s*[:=]"""
    return re.search(in_config, trial.config or "") is not None


def is_one_of(key: str, names: Names) -> bool:
    """Whether a dotted key is one of `names`, alone or inside a section, as `optim.lr` is."""
    return any(key == name or key.endswith(f".{name}") for name in names)


def training_value(values: Mapping[str, Any], names: Names, default: Any = None) -> Any:
    """The value of the first of `names`, in any section that is not about evaluation.

    Of several keys with one name, the last counts.
    """
    keys = [key for key in reversed(list(values)) if "valid" not in key and "eval" not in key]
    for name in names:
        for key in keys:
            if is_one_of(key, (name,)):
                return values[key]
    return default


def differing_dataset(trials: Sequence[Mapping[str, Any]], held_out: bool) -> str | None:
    """A key that gives trials different data, from each one's values by key.

    For a `held_out` metric the evaluation's dataset decides, if the trials name one.
    """
    keys = list({key: None for values in trials for key in values})
    datasets = [key for key in keys if held_out and is_one_of(key, EVALUATION_DATASET)]
    for key in datasets or [key for key in keys if is_one_of(key, DATASET)]:
        if len({str(values.get(key)) for values in trials}) > 1:
            return key
    return None


def plain_name(flag: str) -> str:
    """`batch_size` for `--batch-size`, and for Hydra's `+batch_size`."""
    return flag.lstrip("+-").replace("-", "_")


def flag_values(argv: Sequence[str]) -> dict[str, Any]:
    """What a finished command gives as `--k v`, `--k=v` or `k=v`, by name."""
    found = {}
    for word, after in zip(argv, (*argv[1:], "--"), strict=False):
        name, equals, text = word.partition("=")
        if equals:
            found[name.removeprefix("--")] = _number_or_text(text)
        elif word.startswith("--") and not after.startswith("--"):
            found[name.removeprefix("--")] = _number_or_text(after)
    return found


def _number_or_text(text: str) -> Any:
    if len(text) > _LONGEST_NUMBER or not _NUMBER.fullmatch(text):
        return text
    number = float(text) if any(mark in text for mark in ".eE") else int(text)
    return number if math.isfinite(number) else text  # a commit such as 12e4567 stays text
