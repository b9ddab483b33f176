"""Finding the checkpoints that a trainer finished writing."""

from __future__ import annotations

import glob
import os
import re

_STATE = "trainer_state.json"
# The Hugging Face Trainer writes one of these first, and its state last.
_WEIGHTS = re.compile(
    r"(adapter_)?(config\.json|model.*\.safetensors)|optimizer\.pt|pytorch_model.*"
)


def complete(folder: str, pattern: str) -> list[str]:
    """The complete checkpoints under `folder`, oldest first by the numbers in their names."""
    paths = [
        os.path.join(folder, name)
        for name in sorted(glob.glob(pattern, root_dir=folder), key=_order)
    ]
    from_trainer = any(os.path.exists(os.path.join(path, _STATE)) for path in paths)
    if len(paths) == 1 and not from_trainer:
        from_trainer = _may_be_trainers_first(paths[0])
    return [path for path in paths if _is_complete(path, from_trainer)]


def _order(name: str) -> tuple[list[int], str]:
    """A key that sorts by the numbers in the last part of the path that has any."""
    numbers = (re.findall(r"\d+", part) for part in reversed(name.split("/")))
    return [int(digits) for digits in next(filter(None, numbers), ())], name


def _may_be_trainers_first(path: str) -> bool:
    try:
        names = os.listdir(path) if re.search(r"/checkpoint-\d+$", path) else []
    except OSError:
        return False
    from_accelerate = "random_states_0.pkl" in names  # the last file of its `save_state`
    return not from_accelerate and any(map(_WEIGHTS.fullmatch, names))


def _is_complete(path: str, from_trainer: bool) -> bool:
    if path.endswith((".tmp", ".part", ".partial")):
        return False
    try:
        if not os.path.isdir(path):
            return os.path.getsize(path) > 0
        names = set(os.listdir(path))
        if "checkpoint-is-incomplete.txt" in names:
            return False
        if from_trainer or "training_args.bin" in names:
            return _is_closed(os.path.join(path, _STATE))
    except OSError:
        return False
    if any(name.endswith(".distcp") for name in names):
        return ".metadata" in names  # torch's distributed checkpoints end with it
    return bool(names)


def _is_closed(state: str) -> bool:
    """Whether a JSON file was written to its last brace."""
    with open(state, "rb") as file:
        file.seek(max(0, os.path.getsize(state) - 4))
        tail = file.read()
    # The file is indented, so a brace after a space closes an inner object.
    return tail.rstrip().endswith(b"}") and not tail.rstrip().endswith(b"  }")
