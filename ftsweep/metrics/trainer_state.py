"""Correct a run with `trainer_state.json`, which has every step and unrounded values."""

from __future__ import annotations

import json

from msgspec import Struct

from ftsweep.metrics.stdout.dict_lines import as_number, record_of
from ftsweep.metrics.training_run import Run


class TrainerState(Struct, frozen=True):
    history: Run
    step: int
    total: int | None
    logging_steps: int | None


def parse_state(data: bytes) -> TrainerState | None:
    """None for a file that is half written, or is something else."""
    try:
        state = json.loads(data)  # not msgspec, which refuses the bare NaN of a diverged run
    except (ValueError, RecursionError):
        return None
    if not isinstance(state, dict) or not isinstance(state.get("log_history"), list):
        return None
    history = Run()
    for entry in state["log_history"]:
        if isinstance(entry, dict):
            numbers = {k: n for k, v in entry.items() if (n := as_number(v)) is not None}
            if (record := record_of(numbers)) and record.step is not None:
                history.add(record, 0)
    history.curves.flush()
    step = whole_number(state.get("global_step")) or int(history.step)
    return TrainerState(
        history,
        step,
        whole_number(state.get("max_steps")),
        whole_number(state.get("logging_steps")),
    )


def whole_number(value: object) -> int | None:
    number = as_number(value)
    return int(number) if number is not None and 1 <= number < 1e15 else None


def correct(run: Run, state: TrainerState) -> bool:
    """Apply the state, unless it is ahead of the log's bar: then it is from before a restart."""
    now, history = run.now, state.history
    if now.bar and state.step > (run.summary(ended=False).step or 0):
        return False
    run.curves.prefer(history.curves, state.step)
    run.total = state.total or run.total
    if history.step >= run.step:
        run.step, run.epoch = history.step, history.epoch
    if now.over or not now.opened:
        run.step = max(run.step, state.step)
    now.finite_loss = now.finite_loss or history.now.finite_loss
    if history.now.diverged:
        now.diverged, now.bad_from = True, history.now.bad_from
    return True
