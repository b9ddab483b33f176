"""The words for how a trial stands and why it failed."""

from __future__ import annotations

from typing import Literal, get_args

State = Literal[
    "waiting",
    "queued",
    "running",
    "succeeded",
    "failed",
    "cancelled",
    "stopped",
    "unknown",
    "lost",
]
STATES: tuple[State, ...] = get_args(State)
ENDED: frozenset[State] = frozenset({"succeeded", "failed", "cancelled", "stopped", "lost"})

CAUSES = {
    "gpu_oom": "GPU out of memory",
    "host_oom": "host out of memory",
    "timeout": "timeout",
    "stalled": "stalled",
    "preempted": "preempted",
    "node_failure": "node failure",
    "nccl": "NCCL error",
    "port_in_use": "port in use",
    "bad_argument": "bad argument",
    "gated_model": "gated model",
    "disk_full": "disk full",
    "checkpoint_gone": "checkpoint gone",
    "rejected": "rejected",
    "error": "error",
}
