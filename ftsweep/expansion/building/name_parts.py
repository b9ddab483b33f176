"""The parts of a trial's default name: a short word for each key, and a text for each value."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ftsweep.language.syntax.scalars import is_number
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
_LONGEST = 40


class Cut(NamedTuple):
    """What a name keeps of a key's texts, so that they stay apart."""

    parts: int = 0  # of a path that is too long to keep whole; 0 where the file's name is enough
    from_end: bool = False  # what is still too long loses its start, and not its end


def cut_for(texts: Collection[str]) -> Cut:
    """The cut that tells these texts apart, with as little of each path as it takes."""
    parts = 0
    if len(set(map(stem, texts))) < len(texts):
        deepest = max(text.count("/") for text in texts) + 1
        enough = (n for n in range(1, deepest) if len({_end(t, n) for t in texts}) == len(texts))
        parts = next(enough, deepest)
    kept = {_kept(text, parts) for text in texts}
    starts, ends = {text[:_LONGEST] for text in kept}, {text[-_LONGEST:] for text in kept}
    return Cut(parts, from_end=len(ends) > len(starts))


def _kept(text: str, parts: int) -> str:
    if not parts:
        return stem(text)
    return text if len(text.strip("/")) <= _LONGEST else _end(text, parts)


def _end(path: str, parts: int) -> str:
    return "/".join(path.rstrip("/").split("/")[-parts:])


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


def fragment(word: str, value: Any, cut: Cut) -> str:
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
    else:
        text = _kept(text, cut.parts)
    if (
        not isinstance(value, str)
        or len(text) < 2
        or text.isdigit()
        or text in ("none", "off", "yes", "auto")
    ):
        text = f"{word}-{text}"
    if cut.from_end and len(legal(text)) > _LONGEST:
        return re.sub(r"[^A-Za-z0-9._-]+", "-", text)[-_LONGEST:].strip(".-") or legal(text)
    return legal(text)[:_LONGEST].rstrip("-")


def stem(path: str) -> str:
    """A path's last part, without a well-known suffix."""
    last = path.rstrip("/").rpartition("/")[2]
    return re.sub(r"(?<=.)\.(jsonl?|ya?ml|toml|csv|txt|py|parquet)$", "", last)
