"""Finding the checkpoints that a trainer finished writing."""

from __future__ import annotations

import glob
import os
import re

_STATE = "trainer_state.json"
# The Hugging Face Trainer writes these first and its state last.
_TRAINER_FILES = {
    "adapter_config.json",
    "adapter_model.safetensors",
    "config.json",
    "model.safetensors",
    "optimizer.pt",
    "pytorch_model.bin",
    "training_args.bin",
}


def complete(folder: str, pattern: str) -> list[str]:
    """The complete checkpoints under `folder`, oldest first by the numbers in their names."""
    paths = [os.path.join(folder, name) for name in glob.glob(pattern, root_dir=folder)]
    from_trainer = any(os.path.exists(os.path.join(path, _STATE)) for path in paths)
    return sorted((path for path in paths if _is_complete(path, from_trainer)), key=_order)


def _order(path: str) -> tuple[list[int], str]:
    return [int(digits) for digits in re.findall(r"\d+", os.path.basename(path))], path


def _is_complete(path: str, from_trainer: bool) -> bool:
    if path.endswith((".tmp", ".part", ".partial")):
        return False
    try:
        if not os.path.isdir(path):
            return os.path.getsize(path) > 0
        names = set(os.listdir(path))
        if "checkpoint-is-incomplete.txt" in names:
            return False
        if from_trainer or names & _TRAINER_FILES:
            return _is_closed(os.path.join(path, _STATE))
    except OSError:
        return False
    if any(name.endswith(".distcp") for name in names):
        return ".metadata" in names  # torch's distributed checkpoints end with it
    return bool(names)


def _is_closed(state: str) -> bool:
    with open(state, "rb") as file:
        file.seek(max(0, os.path.getsize(state) - 4))
        tail = file.read()
    # The file is indented, so a brace after a space closes an inner object.
    return tail.rstrip().endswith(b"}") and not tail.rstrip().endswith(b"  }")
