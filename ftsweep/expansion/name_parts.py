"""The parts of a trial's default name: a short word for each key, and a text for each value."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ftsweep.language.scalars import is_number
from ftsweep.language.values import spell
from ftsweep.sweep.names import legal

# Trials' names and folders are made from these, so unlike conventions.parameters they are fixed.
_SHORT = {
    "learning_rate": "lr",
    "weight_decay": "wd",
    "warmup_steps": "warmup",
    "warmup_ratio": "warmup",
    "batch_size": "bs",
    "per_device_train_batch_size": "bs",
    "micro_batch_size": "mbs",
    "gradient_accumulation_steps": "accum",
    "num_train_epochs": "epochs",
    "num_epochs": "epochs",
    "max_steps": "steps",
    "lora_r": "r",
    "lora_rank": "r",
    "lora_alpha": "alpha",
}


def abbreviate(keys: Sequence[str]) -> dict[str, str]:
    """A short word for each key, or the whole key where two would be the same."""
    short = {key: _abbreviation(key) for key in keys}
    words = list(short.values())
    return {key: word if words.count(word) == 1 else key for key, word in short.items()}


def _abbreviation(key: str) -> str:
    last = key.rpartition(".")[2] or key
    words = [word for word in re.split(r"[_-]", last) if word]
    if last in _SHORT or len(last) <= 12 or len(words) < 2:
        return _SHORT.get(last, last)
    return words[0] if len(words) == 2 else "".join(word[0] for word in words)


def fragment(word: str, value: Any, whole_path: bool = False) -> str:
    """One value's share of a default name: `lr1e-5`, `adam`, `no-bf16`, or nothing for null."""
    if value is None:
        return ""
    if isinstance(value, bool):
        return legal(word if value else f"no-{word}")
    text = spell(value)
    if is_number(value):
        text = f"{value:.4g}" if isinstance(value, float) and len(text) > 9 else text
        return legal(f"{word}{'_' if word[-1].isdigit() else ''}{text.replace('+', '')}")
    if not isinstance(value, str):
        text = "-".join(re.findall(r"[\w.-]+", text))
    elif not whole_path:
        text = stem(text)
    if (
        not isinstance(value, str)
        or len(text) < 2
        or text.isdigit()
        or text in ("none", "off", "yes", "auto")
    ):
        text = f"{word}-{text}"
    return legal(text)[:40].rstrip("-")


def stem(path: str) -> str:
    """A path's last part, without a well-known suffix."""
    last = path.rstrip("/").rpartition("/")[2]
    return re.sub(r"(?<=.)\.(jsonl?|ya?ml|toml|csv|txt|py|parquet)$", "", last)
