"""Recognise the tqdm bar that counts training steps, among those for loading and evaluation."""

from __future__ import annotations

import re
from functools import lru_cache

from msgspec import Struct

from ftsweep.logs.line_prefix import split_rank
from ftsweep.logs.terminal_text import words

MARK = b"%|"
QUICK_RATE = rb"\?|(?:[89]|\d\d+)\.\d+it/s"
_BODY = re.compile(
    rb"%\|[^|]*\| *(\d{1,12})/(\d{1,12}) \[[\d:]+<([\d:?]{1,12}), *+"
    + b"(%b)?" % QUICK_RATE
    + rb"[^\]]*\](\x1b\[A)?"
)
_TRAINING = re.compile(r"(train|epoch|step|iter|fine.?tun|loss)(?!.*\b(eval|val))", re.IGNORECASE)
_EPOCH = re.compile(r"epoch:? *\[?(\d{1,9})(?: */ *(\d{1,9}))?", re.IGNORECASE)
_TORCHTUNE = re.compile(r"(\d{1,9})\|\d+\|Loss")


class Bar(Struct, frozen=True, array_like=True, gc=False):
    count: int
    total: int
    left: bytes  # as shown: 1:02:03, or ?
    may_lag: bool  # tqdm draws ten times a second at most, so a quick bar can be behind
    epochs_done: int = 0  # where the bar starts again for each epoch
    epochs: int = 0
    names_epoch: bool = False

    def seconds_left(self) -> float | None:
        return clock_seconds(self.left.decode())


def clock_seconds(text: str) -> float | None:
    """The length of `12:34` or `3:25:45.67`."""
    seconds = 0.0
    try:
        for part in text.split(":"):
            seconds = seconds * 60 + float(part)
    except ValueError:
        return None
    return seconds


def training_bar(line: bytes) -> Bar | None:
    at = line.find(MARK, 0, 300)
    if at < 0 or (epochs := _epochs(line[:at])) is None or not (body := _BODY.match(line, at)):
        return None
    count, total, left, quick, nested = body.groups()
    if nested:  # a bar below another ends by moving the cursor back up
        return None
    return Bar(int(count), int(total), left, quick is not None, *epochs)


@lru_cache(512)
def _epochs(head: bytes) -> tuple[int, int, bool] | None:
    """Epochs done and planned, and whether a bar's label tells. None if it is no training bar."""
    label = split_rank(words(head))[1].rstrip("0123456789").strip()
    if not label:
        return 0, 0, False
    if found := _TORCHTUNE.match(label):
        return max(0, int(found[1]) - 1), 0, True
    if not _TRAINING.match(label):
        return None
    if not (found := _EPOCH.search(label)):
        return 0, 0, False
    if found[2]:  # "Epoch 1/3" counts from one, Lightning's "Epoch 0" from zero
        return max(0, int(found[1]) - 1), int(found[2]), True
    return int(found[1]), 0, True
