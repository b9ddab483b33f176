"""The Jobs screen over real local sweeps."""

import sys
import threading
from pathlib import Path

import pytest
from msgspec.structs import replace

from ftsweep.backends.contract import Answer
from ftsweep.backends.local.adapter import LocalBackend
from ftsweep.errors import BackendError, InputError
from ftsweep.service.session import Session
from ftsweep.tui.typed_changes import split_changes
from tests.support.app import running

WIDE = (160, 40)


def states(sweep):
    return [[attempt.state for attempt in row.attempts] for row in sweep.status().rows]


def column(user, key):
    return [row.trial.varying[key] for row in user.screen.table.rows]


async def test_a_running_job_shows_its_figures_and_its_log_as_they_come(ws, launch):
    launch("grid: {mode: [wait, diverge]}", wait=False)
    async with running(ws, sweep="tiny", size=WIDE) as user:
        await user.sees("1 running", "diverged", "hello from wait", "'epoch': '0.5'")
        await user.until(lambda: "5/10" in user.line(" wait  "))
        for figure in ("running", "50%", "1m30s", "0.3000"):
            assert figure in user.line(" wait  ")
        Path("go").touch()
        await user.sees("all done", "best eval_loss 0.2000", "The sweep has ended: 2 succeeded")
        await user.press("j")
        await user.sees("hello from diverge")


async def test_cancel_and_resubmit_ask_first_and_touch_only_their_rows(ws, launch):
    sweep = launch("params: {mode: wait}\ngrid: {lr: [1, 2, 3]}", wait=False)
    async with running(ws, sweep="tiny") as user:
        await user.sees("3 running")
        await user.press("c")
        await user.sees("Cancel 1 job?")
        await user.press("n", "space", "j", "space", "c")
        await user.sees("Cancel 2 jobs?")
        await user.press("y", "y", "escape")
        await user.sees("2 cancelled")
        assert states(sweep) == [["cancelled"], ["running"], ["cancelled"]]
        await user.until(lambda: not user.screen.table.marks)

        await user.press("c")
        await user.sees("Nothing to cancel")
        await user.press("g", "space", "space", "r")
        await user.sees("Resubmit 2 jobs to local?", "1 unfinished job will be cancelled first")
        await user.press("y")
        again = ["cancelled", "running"]
        await user.until(lambda: states(sweep) == [again, again, ["cancelled"]])


async def test_a_cancel_takes_marked_failures_too_and_says_that_their_retries_go(
    ws, launch, monkeypatch
):
    launch("grid: {mode: [wait, fail]}", wait=False)
    real_tick, real_cancel, taken = Session.tick, Session.cancel, []

    def cancel(session, selection):
        taken.extend(row.state for row in selection.rows)
        return real_cancel(session, selection)

    # A real retry is due only for the moment that the failed job takes to leave.
    monkeypatch.setattr(Session, "tick", lambda session: replace(real_tick(session), retries_due=1))
    monkeypatch.setattr(Session, "cancel", cancel)
    async with running(ws, sweep="tiny") as user:
        await user.sees("1 running", "1 failed")
        await user.until(lambda: user.screen.status.retries_due)
        await user.press("a", "c")
        await user.sees("Cancel 1 job?", "Those that failed will not be")
        await user.press("y")
        await user.sees("Cancelled 1 trial.")
    assert taken == ["running", "failed"]


async def test_a_failure_is_announced_and_explained_literally(ws, launch):
    async with running(ws, size=WIDE) as user:
        Path("train.py").touch()
        sweep = launch("grid: {mode: [wait, fail]}\npolicy: {max_parallel: 1}", wait=False)
        user.app.show_jobs(sweep)
        await user.sees("1 running")
        await user.press("c", "y")
        await user.sees("fail failed: ValueError: bad token [/INST]")
        await user.press("j")
        await user.sees("ValueError: bad token [/INST] at [b")
        Path("go").touch()
        await user.press("r", "f")
        await user.sees("[x] Start in a fresh folder")
        assert "current code" not in user.text()
        await user.press("y")
        await user.sees("1 succeeded")
        assert sweep.status().rows[1].attempt.fresh

        await user.press("d")
        await user.sees("Attempt 2: succeeded", "Attempt 1: failed", "exit status", "--mode fail")
        await user.press("y", "j", "enter")
        await user.sees("Sent to the clipboard")
        assert user.app.clipboard == sweep.status().rows[1].trial.dir
        assert user.app.clipboard in user.text()


async def test_filter_sort_and_marks(ws, launch):
    launch("grid: {lr: [9, 10, 1e-4]}\nrules: [{when: {lr: 10}, set: {mode: oom}}]")
    async with running(ws, sweep="tiny", size=WIDE) as user:
        await user.sees("2 succeeded", "GPU out of memory")
        await user.press("space", "k")
        while "▲lr" not in user.text():
            await user.press(">")
        assert column(user, "lr") == ["1e-4", "9", "10"]
        await user.press("i")
        assert column(user, "lr") == ["10", "9", "1e-4"]
        assert user.screen.table.current.trial.params["lr"] == 9
        assert " 9 " in user.line("●")

        await user.press("/")
        await user.type('lr > 1 and state == "failed"')
        await user.until(lambda: column(user, "lr") == ["10"])
        await user.press("enter", "a", "r")
        await user.sees("Resubmit 2 jobs", "The filter hides 1 marked trial")
        await user.press("n", "escape", "/")
        await user.type("nothing-has-this")
        await user.sees("No trial matches")
        await user.press("escape")
        await user.sees("2 marked")
        assert len(column(user, "lr")) == 3
        await user.press("escape")
        await user.sees("Sweeps", "1 failed: GPU out of memory  2 succeeded")


async def test_trials_of_many_axes_can_be_told_apart_at_80_columns(ws, launch):
    sweep = launch("grid: {mode: [ok, diverge], lr: [1e-5, 1e-3], warmup_steps: [0, 500]}")
    async with running(ws, sweep="tiny") as user:
        await user.sees("8 succeeded", "eval_loss")
        table = "\n".join(user.text().split("\n")[3:11])
        assert all(row.trial.name in table for row in sweep.status().rows)


async def test_resubmit_with_changes_returns_a_refused_change_for_correction(ws, launch):
    sweep = launch("params: {lr: 4}\ngrid: {mode: [oom]}")
    async with running(ws, sweep="tiny") as user:
        await user.sees("1 failed")
        await user.press("R")
        await user.type("oops")
        await user.press("enter")
        await user.sees("Write each change as KEY=VALUE")
        await user.press("ctrl+u")
        await user.type("mode=ok lr=${{ lrr / 2 }}")
        await user.press("enter")
        await user.sees("Change what", "lrr is not defined")
        await user.press(*["left"] * 7, "backspace", "enter")
        await user.sees("  lr=${{ lr / 2 }}", "Resubmit 1 job")
        await user.press("y")
        await user.sees("z shows 1 replaced", "1 succeeded")
        assert column(user, "mode") == ["ok"] and "1 failed" not in user.text()
        await user.press("z")
        await user.sees("failed replaced", "1 failed", "z hides 1 replaced")
    old, new = sweep.status().rows
    assert (new.trial.params, new.replaces) == ({"mode": "ok", "lr": 2}, old.trial.id)


async def test_the_confirmation_says_what_changes_would_really_do(ws, launch):
    launch("params: {learning_rate: 4}\ngrid: {lr: [1, 2, 3]}")
    async with running(ws, sweep="tiny", size=WIDE) as user:
        await user.sees("3 succeeded")
        await user.press("space", "space", "R")
        await user.type("lr=3")
        await user.press("enter")
        await user.sees("Resubmit in tiny", "2 trials become 1", "already has these values in lr3")
        await user.press("n", "R")
        await user.type("lerning_rate=1")
        await user.press("enter")
        await user.sees("lerning_rate: this adds a new parameter")


async def test_a_job_that_succeeds_behind_the_confirmation_is_not_run_again(ws, launch):
    sweep = launch("grid: {mode: [wait]}", wait=False)
    async with running(ws, sweep="tiny") as user:
        await user.sees("1 running")
        await user.press("r")
        await user.sees("will be cancelled first")
        Path("go").touch()
        await user.until(lambda: states(sweep) == [["succeeded"]])
        await user.press("y")
        await user.sees("Resubmitted 0 trials")
    assert states(sweep) == [["succeeded"]]


async def test_a_resubmit_names_the_trials_own_backend(ws, launch, cli):
    launch("grid: {lr: [1]}")
    ws.config_path.write_text("[profiles.other]\nkind = 'local'")
    cli("submit", "tiny.yaml", "--backend", "other", "--set", "lr=2", "--yes", "--wait")
    async with running(ws, sweep="tiny") as user:
        await user.sees("2 succeeded", "other")
        await user.press("r")
        await user.sees("Resubmit 1 job to local?")


async def test_a_resubmit_that_the_backend_refuses_is_reported(ws, launch, monkeypatch):
    launch("grid: {lr: [1]}")
    refusal = Answer("rejected", message="the account [b] is closed")
    monkeypatch.setattr(LocalBackend, "submit", lambda backend, batch: refusal)
    async with running(ws, sweep="tiny", size=WIDE) as user:
        await user.sees("1 succeeded")
        await user.press("r", "y")
        await user.sees("local refused: the account [b] is closed")


async def test_a_notice_is_shown_whole_at_any_length(ws):
    async with running(ws) as user:
        user.app.theme = "dark"
        for length in range(46, 62):
            user.app.notify("word " * 8 + "x" * (length - 44) + f" e{length}", timeout=600)
            await user.sees(f"e{length}", timeout=20)
            user.app.clear_notifications()


@pytest.mark.parametrize(
    "changes",
    [
        ["a=1", "resources.time=8h"],
        ["a=${{ 1 if b==2 else c }}", "b=two words", "c=it's"],
        ['a="x y=z"', "b='p q=r'", "c=[1, d=2]", "e="],
    ],
)
def test_changes_are_split_only_between_pairs(changes):
    assert split_changes("  ".join(changes)) == changes
    with pytest.raises(InputError):
        split_changes("a = 1")


@pytest.mark.parametrize(("key", "outcome"), [("U", "2 succeeded"), ("X", "2 cancelled")])
async def test_a_failed_canary_shows_its_error_and_one_key_settles_the_rest(
    ws, launch, key, outcome
):
    launch(
        "variants: {v: {a: {mode: crash}, b: {lr: 1}, c: {lr: 2}}}\npolicy: {canary: true}",
        wait=False,
    )
    async with running(ws, sweep="tiny") as user:
        await user.sees("2 trials held by the canary: U releases, X cancels", "policies ran")
        assert "ValueError: bad token [/INST]" in user.line("The canary")
        await user.press(key, "y")
        await user.sees(outcome)
        await user.loses_sight_of("held by the canary")
        await user.press("h")
        await user.sees("History", user.app.refresher.status("tiny").history[-1].text[:30])
        await user.type("/no such entry")
        await user.press("enter")
        await user.sees("Nothing to show")
        await user.press("escape")
        await user.sees("History", "Submitted")


async def test_a_job_that_the_scheduler_holds_is_not_taken_for_the_canarys(ws, launch, monkeypatch):
    launch(
        "variants: {v: {a: {mode: crash}, b: {lr: 1}, c: {lr: 2}}}\npolicy: {canary: true}",
        wait=False,
    )
    real_tick = Session.tick

    def tick(session):
        """The last trial as Slurm reports one in RESV_DEL_HOLD."""
        status = real_tick(session)
        *others, last = status.rows
        note = "held: its reservation was deleted"
        attempt = replace(last.attempt, state="queued", hold=None, stuck=True, note=note)
        rows = (*others, replace(last, attempts=(attempt,)))
        return replace(status, rows=rows, held=min(status.held, 1))

    monkeypatch.setattr(Session, "tick", tick)
    async with running(ws, sweep="tiny", size=WIDE) as user:
        await user.sees("1 trial held by the canary", "1 trial stuck: held: its", "queued stuck")
        await user.press("X")
        await user.sees("Cancel 1 job?", "b (waiting)")


async def test_a_resubmit_offers_the_old_code_or_the_current(ws, launch):
    launch(f"run: {{command: [{sys.executable}, train.py], snapshot: true}}\ngrid: {{lr: [1]}}")
    Path("train.py").write_text("print('edited since')")
    async with running(ws, sweep="tiny") as user:
        await user.sees("1 succeeded")
        await user.press("r")
        await user.sees("[ ] Run the current code")
        await user.press("y")
        await user.until(lambda: user.screen.table.current.attempt.number == 2)
        await user.sees("attempt 2", "1 succeeded", "all done")
        await user.press("r", "c", "y")
        await user.sees("attempt 3", "edited since")


async def test_a_backend_that_fails_or_hangs_leaves_the_last_states_and_the_keys(
    ws, launch, monkeypatch
):
    launch("params: {mode: wait}\ngrid: {lr: [1, 2]}", wait=False)
    hang, hanging, release = threading.Event(), threading.Event(), threading.Event()

    def tick(session):
        if hang.is_set():
            hanging.set()
            release.wait()
        raise BackendError("no answer [b")

    monkeypatch.setattr(Session, "tick", tick)
    try:
        async with running(ws, sweep="tiny") as user:
            await user.sees("cannot be asked. no answer [b")
            hang.set()
            await user.until(hanging.is_set)
            await user.sees("2 running")
            await user.press("j")
            await user.sees("hello from wait 2")
            await user.press("q")
            await user.until(lambda: user.app.return_code == 0)
    finally:
        release.set()


async def test_a_late_tick_does_not_take_back_the_sweeps_end(ws, launch, monkeypatch):
    tick, seen, goes_on, statuses = Session.tick, threading.Event(), threading.Event(), []

    def late(session):
        status = tick(session)
        seen.set()
        goes_on.wait(120)
        return status

    launch("grid: {mode: [wait]}", wait=False)
    monkeypatch.setattr(Session, "tick", late)
    async with running(ws, sweep="tiny") as user:
        await user.until(seen.is_set)
        Path("go").touch()
        await user.sees("The sweep has ended")
        user.app.refresher.changed.subscribe(user.screen, statuses.append)
        seen.clear()
        goes_on.set()
        await user.until(lambda: seen.is_set() and len(statuses) > 1)
        assert all(status.done for status in statuses)
