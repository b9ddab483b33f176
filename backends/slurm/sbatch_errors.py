"""What a failed sbatch means: whether a job may exist, whether to try later, and what to change."""

from __future__ import annotations

import os
import re
from typing import Literal

from ftsweep.backends.slurm.commands import Done, run

Verdict = Literal["refused", "full", "unreachable", "unknown"]

# The request may have arrived although no answer did.
_DOUBT = re.compile(
    r"timed out|zero bytes|send failure|receive failure|shutdown failure|unexpected message"
    r"|connection reset|broken pipe|protocol authentication|header lengths|insane message"
    r"|transport endpoint|communication",
    re.I,
)
_UNREACHABLE = re.compile(
    r"\(connect failure\)|could not establish a configuration source|in standby mode", re.I
)
# Fewer jobs at a time, or the same ones later, would be taken.
_FULL = re.compile(
    r"(Max|Grp)SubmitJob|resource temporarily unavailable|job queue full|invalid job array", re.I
)

# The first match names the field to change.
_FIELDS = (
    (r"memory|Mem(Per|Limit)|MaxMem|--mem", "resources.mem"),
    (r"time limit is invalid|--time|Wall", "resources.time"),
    (r"invalid account|Account(NotAllowed|Policy)", "backend.account"),
    (r"invalid qos|QOSNotAllowed", "backend.qos"),
    (r"feature|constraint", "backend.constraint"),
    (r"invalid node name|--exclude", "backend.exclude"),
    (r"gres\) spec|GRES spec|generic resource|--gres|--gpus", "backend.gpu_syntax"),
    (r"GRES|\bgpus?\b", "resources.gpus"),
    (r"cpu|processors", "resources.cpus"),
    (r"node count|MaxNode|nodes requested", "resources.nodes"),
    (r"partition", "backend.partition"),
    (r"option|invalid directive", "backend.extra"),
)
_LIMIT_KEYS = {
    "QOSMaxSubmitJobPerUserLimit": rf"\b(?:{os.getuid()}|\S+\({os.getuid()}\))\s+"
    r"MaxJobsPU=[^\n]*?MaxSubmitJobsPU",
    "AssocMaxSubmitJobLimit": r"\bMaxSubmitJobs",
}


def verdict(done: Done) -> Verdict:
    """Only "unknown" leaves it open whether a job was made."""
    if not done.started:
        return "unreachable"
    if done.status is None or done.status <= 0 or 128 < done.status < 255:
        return "unknown"
    if _DOUBT.search(done.err) or not done.err.strip():
        return "unknown"
    if _UNREACHABLE.search(done.err):
        return "unreachable"
    return "full" if _FULL.search(done.err) else "refused"


def field_of(words: str) -> str:
    """The preset key that a refusal is about, or nothing if its words do not say."""
    return next((field for pattern, field in _FIELDS if re.search(pattern, words, re.I)), "")


def submit_limit(done: Done, count: int, deadline: float) -> tuple[int, int] | None:
    """The limit on submitted jobs that `count` more ran into, and the room under it, if known."""
    if not any(name in done.err for name in _LIMIT_KEYS):
        return None
    argv = ["scontrol", "show", "assoc_mgr", f"users={_user()}", "flags=assoc,qos"]
    return parse_submit_limit(done.err, run(argv, deadline).out, count)


def parse_submit_limit(refusal: str, limits: str, count: int) -> tuple[int, int] | None:
    pairs = [
        (int(limit), max(0, int(limit) - int(used)))
        for name, key in _LIMIT_KEYS.items()
        if name in refusal
        for limit, used in re.findall(rf"{key}=(\d+)\((\d+)\)", limits)
    ]
    # Which of the user's accounts and QOS applied is not said. A guess that is too high costs one
    # more refusal, while one that is too low would hold jobs back for ever.
    return max((p for p in pairs if p[1] < count), key=lambda p: (p[1], p[0]), default=None)


def _user() -> str:
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return str(os.getuid())
