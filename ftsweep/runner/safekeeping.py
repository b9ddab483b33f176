"""Keeping earlier checkpoints from an attempt that cannot resume, and so would rotate them out."""

from __future__ import annotations

import os
import re
import shutil


def keep(checkpoints: list[str], folder: str, target: str) -> None:
    """Give each checkpoint in `folder` a second name under `target`. Raises OSError.

    They also stay where they are, since the trainer may find them by itself. Hard links take no
    space, but share what is written into them: so a checkpoint with no number in its name, which
    the next save overwrites, is copied.
    """
    for path in checkpoints:
        name = os.path.relpath(path, folder)
        kept = os.path.join(target, name)
        put = _link if re.search(r"\d", name) else shutil.copy2
        os.makedirs(os.path.dirname(kept), exist_ok=True)
        if os.path.isdir(path):
            shutil.copytree(path, kept, symlinks=True, copy_function=put)
        else:
            put(path, kept)


def _link(source: str, target: str) -> object:
    try:
        os.link(source, target)
    except OSError:  # BeeGFS and AFS link only within one folder
        shutil.copy2(source, target)
    return target
