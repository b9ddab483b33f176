"""Failures by cause, and the change that each group suggests."""

import pytest

from ftsweep.engine.tick import tick
from ftsweep.results import failures
from ftsweep.service.selection import Selection
from ftsweep.service.session import Session
from ftsweep.sweep.trial import Resources
from tests.support.waiting import until

BATCH, STEPS = "per_device_train_batch_size", "gradient_accumulation_steps"


@pytest.mark.parametrize(
    ("cause", "trial", "suggestion"),
    [
        ("gpu_oom", {"params": {BATCH: 8, STEPS: 3}}, (f"{BATCH}=4", f"{STEPS}=6")),
        ("gpu_oom", {"params": {BATCH: 8}}, (f"{BATCH}=4", f"{STEPS}=2")),
        (
            "gpu_oom",
            {"argv": ("t", f"--{BATCH}", "8", f"--{STEPS}=3")},
            (f"{BATCH}=4", f"{STEPS}=6"),
        ),
        (
            "gpu_oom",
            {"params": {BATCH: 8, "grad_accum_steps": 2}},
            (f"{BATCH}=4", "grad_accum_steps=4"),
        ),
        ("gpu_oom", {"params": {BATCH: 8, "optim.grad_accum_steps": 2}}, (f"{BATCH}=4",)),
        ("gpu_oom", {"params": {BATCH: 1}}, ("gradient_checkpointing=true",)),
        ("gpu_oom", {"params": {"batch_size": 8}}, ("batch_size=4",)),
        ("gpu_oom", {"params": {"batch_size": "auto"}}, ()),
        ("timeout", {"resources": Resources(seconds=5400)}, ("resources.time=3h",)),
        ("host_oom", {"resources": Resources(mem_mib=40 * 1024)}, ("resources.mem=80G",)),
        ("host_oom", {}, ()),
        ("preempted", {}, ()),
    ],
)
def test_suggestions(row, status, cause, trial, suggestion):
    (group,) = failures.groups(
        status(row("a", state="failed", cause=cause, **trial), row("b", 1.0))
    )
    assert (group.cause, group.suggestion) == (cause, suggestion)
    assert group.advice


def test_a_suggestion_fits_each_trial_of_a_mixed_group(sweep_of):
    sweep = sweep_of(
        zip=[{BATCH: [12, 16, 8, 8], STEPS: [1, 3, 1, 1], "crash": [None, None, "bad row", None]}]
    )
    memory, error = found = failures.groups(sweep.status())
    assert failures.summary(found) == "2 GPU out of memory, 1 error"
    assert error.evidence[-2:] == ("    raise ValueError(args.crash)", "ValueError: bad row")

    Session(sweep).resubmit(Selection(tuple(memory.rows)), memory.suggestion)
    until(lambda: tick(sweep).done)
    rows = sweep.status().rows
    changed = {
        r.replaces: (r.trial.params[BATCH], r.trial.params[STEPS], r.state) for r in rows[4:]
    }
    assert changed == {rows[0].trial.id: (6, 2, "succeeded"), rows[1].trial.id: (8, 6, "succeeded")}
    assert failures.summary(failures.groups(sweep.status())) == "1 error"
