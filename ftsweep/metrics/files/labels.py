"""What a file's path says of its metrics: the `loss` of `test_results.json` is the test set's."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from pathlib import PurePath

from ftsweep.conventions.metrics import NOT_METRICS, meaning, split_in

# Scores of another model than the one that training ends with.
_OTHER_MODEL = re.compile(r"\b(?:baseline|initial|before|untrained|zero ?shot|teacher)\b")
_SEPARATOR = re.compile(r"[-_. ]+")
_OWN_SPLIT = ("train_", "eval_", "test_")


def labelled(files: Mapping[str, Collection[str]]) -> dict[str, dict[str, str]]:
    """For each path, the full name of each of its metrics.

    A held-out split in a file's name always counts. A folder may have its name by chance, and
    `train_log.csv` holds anything, so those only tell apart files that use one name.
    """
    names: dict[str, dict[str, str]] = {}
    for path, own in files.items():
        stem, folder = _words(PurePath(path).stem), _words(PurePath(path).parent.name)
        rivals = {name for other in files if other != path for name in files[other]}
        other_model = _OTHER_MODEL.search(stem) or _OTHER_MODEL.fullmatch(folder)
        names[path] = {}
        for name in own:
            split = split_in(stem)
            if not split and name in rivals:
                split = _split_named(stem.partition(" ")[0]) or _split_named(folder)
            full = _in(split, name)
            if other_model and name != "epoch":
                full = f"{other_model[0].replace(' ', '_')}_{full}"
            names[path][name] = full
    return names


def _words(text: str) -> str:
    return _SEPARATOR.sub(" ", text.lower())


def _split_named(word: str) -> str:
    return "train" if word in ("train", "training") else "" if " " in word else split_in(word)


def _in(split: str, name: str) -> str:
    unchanged = name in NOT_METRICS or name == "epoch" or "/" in name or not split
    is_usual = split == "train" and name == "loss"
    return (
        name if unchanged or is_usual or meaning(name).startswith(_OWN_SPLIT) else f"{split}_{name}"
    )
