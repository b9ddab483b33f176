"""The Results and Failures screens, driven by keys over real local sweeps."""

import json
from math import inf, nan
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ftsweep.results.failures import groups
from ftsweep.tui.failures.screen import FailuresScreen
from ftsweep.tui.log.screen import LogScreen
from ftsweep.tui.results.labels import tell_apart
from ftsweep.tui.results.plot import PlotOptions, TrialCurves, overlay
from ftsweep.tui.results.screen import ResultsScreen
from ftsweep.tui.widgets.canvas import span_width
from ftsweep.tui.widgets.dialogs import Choose, Confirm, Prompt
from tests.support.app import running

GRID = {"learning_rate": [0.001, 0.01, 1], "lora_r": [4, 16]}
NAME = "lr${{ learning_rate }}-r${{ lora_r }}"


def order(screen):
    return [row.trial.name for row in screen.table.rows]


def last_tick(screen):
    """The last step on the plot's axis, which a notice may cover on screen."""
    return "".join(text for line in screen.pane.lines[-1:] for text, _ in line).strip()[-2:]


async def results(user):
    await user.sees("Jobs", "state")
    await user.press("p")
    return await user.on(ResultsScreen)


async def test_ranking_by_another_metric_and_by_the_best_value(ws, sweep_of):
    sweep_of(grid=GRID, trial_name=NAME)
    async with running(ws, sweep="toy") as user:
        screen = await results(user)
        await user.sees("last eval_loss, lower is better", "lr0.001-r16/checkpoint-40")
        assert order(screen)[:2] == ["lr0.001-r16", "lr0.01-r16"]
        assert user.line("lr1-r4").split()[:4] == ["-", "lr1-r4", "nan", "diverged"]
        await user.press("b")
        await user.sees("best eval_loss, lower", "lr0.01-r16/checkpoint-20")
        await user.press("b", "m")
        await user.on(Choose)
        await user.press("down", "enter")
        await user.sees("last eval_accuracy, higher is better")
        await user.press("i")
        await user.sees("last eval_accuracy, lower is better")
        assert order(screen)[0] == "lr0.01-r4" and order(screen)[-2:] == ["lr1-r4", "lr1-r16"]


async def test_the_views(ws, sweep_of):
    sweep_of(grid=GRID | {"seed": [0, 1]}, trial_name=NAME + "-s${{ seed }}")
    async with running(ws, sweep="toy", size=(100, 40)) as user:
        await results(user)
        await user.sees("eval_loss by step", "D lr0.01-r16-s1")
        await user.press("space", "down", "space", "l")
        await user.sees("log scale", "B lr0.01-r16-s0")
        assert " C " not in user.text()
        await user.press("tab")
        await user.sees("mean eval_loss by learning_rate", "0.4096*", "none")
        await user.press("x")
        await user.on(Choose)
        await user.press("down", "enter")
        await user.sees("mean eval_loss by lora_r", "0.4096*")
        await user.press("3")
        await user.sees("Repeats that differ only in their seed")
        assert user.line("0.001, 16").split()[2:] == ["0.4096", "±", "0.014", "2"]
        await user.press("4")
        await user.sees("+0.3504")
        assert ["learning_rate", "0.001", "0.01"] in [x.split() for x in user.text().split("\n")]
        await user.press("5")
        await user.sees("16 samples/s", "first_loss", " UTC")


async def test_curves_are_live_and_a_filter_narrows_the_export(ws, sweep_of):
    sweep_of(wait=False, grid={"lora_r": [4, 16]}, params={"gate": "go"})
    Path("toy-results.json").write_text("old")
    async with running(ws, sweep="toy") as user:
        screen = await results(user)
        await user.until(lambda: [row.summary.step for row in screen.table.rows] == [20, 20])
        await user.until(lambda: last_tick(screen) == "20")
        Path("go").touch()
        await user.until(lambda: last_tick(screen) == "40")
        await user.press("slash")
        await user.type("lora_r == 4")
        await user.sees("1 of 2")
        await user.press("enter", "e")
        await user.on(Prompt)
        await user.press(*["backspace"] * 3, "enter")
        await user.sees("does not say which format")
        await user.type("json")
        await user.press("enter")
        await user.on(Confirm)
        assert Path("toy-results.json").read_text() == "old"
        await user.press("y")
        await user.sees("Wrote 1 trial")
    (trial,) = json.loads(Path("toy-results.json").read_text())["trials"]
    assert trial["params"]["lora_r"] == 4


async def test_trials_without_metrics_and_with_markup_in_every_view(ws, sweep_of):
    sweep_of(run={"command": "true"}, grid={"text": ["[/INST]", "[b"], "n": [1, 2]})
    async with running(ws, sweep="toy") as user:
        await results(user)
        await user.sees("No value of loss yet", "best checkpoint none")
        for key, text in (("2", "none"), ("3", "0 of 2"), ("4", "change"), ("5", "queueing")):
            await user.press(key)
            await user.sees(f"[{key} ", text, "[/INST]")
        await user.press("escape", "f")
        await user.sees("No trial has failed.")


async def test_a_group_of_failures_is_resubmitted_with_its_suggestion(ws, sweep_of):
    batches = {"per_device_train_batch_size": [16, 16, 8], "lora_r": [4, 8, 8]}
    sweep = sweep_of(zip=[batches | {"crash": [None, None, "[/INST] is odd"]}])
    async with running(ws, sweep="toy") as user:
        await user.sees("3 failed")
        await user.press("f")
        await user.sees("2 GPU out of memory, 1 error", "Tried to allocate 3.00 GiB")
        await user.press("n")
        await user.sees("raise ValueError(args.crash)", "ValueError: [/INST] is odd")
        await user.press("enter")
        await user.on(LogScreen)
        await user.sees("Traceback")
        await user.press("escape")
        await user.on(FailuresScreen)
        await user.press("n", "R")
        await user.on(Prompt)
        await user.sees("per_device_train_batch_size=8  gradient_accumulation_steps=2")
        await user.press("enter")
        await user.on(Confirm)
        await user.press("y")
        await user.sees("2 already replaced")
        assert "GPU out of memory" not in user.line("1 error")
        await user.until(lambda: sweep.status().counts.get("succeeded") == 2)


def drawn(curves, **options):
    trials = [TrialCurves(f"t{n}", {"loss": curve}) for n, curve in enumerate(curves)]
    lines = overlay(trials, ["loss"], PlotOptions(**{"width": 80, "height": 13} | options))
    return ["".join(text for text, _ in line) for line in lines]


def test_without_colour_or_unicode_a_curve_is_drawn_in_its_letter():
    lines = drawn([[(0, 2), (9, 2)], [(0, 1), (9, 1)]], ascii=True)
    top, bottom = (next(line for line in lines if letter * 9 in line) for letter in "ab")
    assert top.startswith(" 2.00") and bottom.startswith(" 1.00")


def test_a_run_that_blew_up_does_not_flatten_the_others():
    sound = TrialCurves("sound", {"loss": [(0, 4), (9, 3)]})
    blown = TrialCurves("blown", {"loss": [(0, 4), (3, 2), (6, 1e9), (9, 0)]}, diverged=True)
    lines = overlay([sound, blown], ["loss"], PlotOptions(80, 13))
    assert [lines[n][0][0].split("┤")[0].strip() for n in (2, 10)] == ["4.00", "2.00"]


@pytest.mark.parametrize(("log", "middle"), [(False, "50.5"), (True, "10.0")])
def test_a_log_scale_is_labelled_with_values(log, middle):
    lines = drawn([[(0, 100), (1, inf), (2, nan), (3, 1)]], log=log)
    assert [lines[n].split("┤")[0].strip() for n in (2, 6, 10)] == ["100", middle, "1.00"]


@given(
    st.lists(st.lists(st.floats(), max_size=9), min_size=1, max_size=3),
    st.integers(20, 90),
    st.integers(1, 14),
    st.booleans(),
)
def test_any_values_can_be_plotted_at_any_size(values, width, height, log):
    trials = [TrialCurves("名" * 30, {"loss": list(enumerate(curve))}) for curve in values]
    lines = overlay(trials, ["loss"], PlotOptions(width, height, log))
    assert max(map(span_width, lines)) <= max(width, 30)


async def test_long_names_can_be_told_apart_at_80_columns(ws, sweep_of):
    grid = {"per_device_train_batch_size": [4, 8], "learning_rate": [0.001, 0.002], "lora_r": [4]}
    name = "bs${{ per_device_train_batch_size }}_a100_lr${{ learning_rate }}_warmup_steps10"
    sweep_of(grid=grid | {"seed": [1, 2]}, trial_name=name + "_s${{ seed }}")
    async with running(ws, sweep="toy", size=(80, 24)) as user:
        screen = await results(user)
        await user.sees("by step")
        assert all(name in user.text() for name in order(screen)[:6])
        assert "…" not in user.line(order(screen)[0])
        legend = [line[-1][0].strip() or line[-2][0].strip() for line in screen.pane.lines[1:5]]
        assert len(set(legend)) == 4 and not any("warmup" in entry for entry in legend)


@pytest.mark.parametrize(
    ("names", "room", "expected"),
    [
        (["bs4_lr1_warmup10", "bs4_lr2_warmup10"], 10, ["…lr1…", "…lr2…"]),
        (["bs4_lr1_warmup10", "bs4_lr2_warmup10"], 16, None),
        (["first_then", "then_first"], 4, None),
        (["bs4_lr1", "bs4_lr1_accum2"], 4, None),
        (["the_only_one"], 4, None),
    ],
)
def test_shared_words_go_only_where_that_helps(names, room, expected):
    assert tell_apart(names, room) == (expected or names)


async def test_the_remedy_is_in_view_however_little_room_is_left(ws, sweep_of):
    sweep_of(grid={"seed": list(range(10))}, params={"per_device_train_batch_size": 16})
    async with running(ws, sweep="toy", size=(80, 11)) as user:
        await user.sees("10 failed")
        await user.press("f")
        await user.sees("more lines: K", "gradient_accumulation_steps=2")
        await user.press("K")
        await user.sees("Tried to allocate", "more lines: J")


async def test_results_and_failures_say_when_they_may_be_out_of_date(ws, sweep_of):
    sweep = sweep_of(grid={"lora_r": [4]})
    stale = replace(sweep.status(), unreachable="The controller is down.")
    async with running(ws, sweep="toy") as user:
        await user.sees("1 succeeded")
        for key, kind in (("p", ResultsScreen), ("f", FailuresScreen)):
            await user.press(key)
            await user.on(kind)
            await user.until(
                lambda: (
                    "out of date. The controller is down." in user.text()
                    or user.app.refresher.changed.publish(stale)
                )
            )
            await user.press("escape")


async def test_the_cursor_stays_on_the_largest_cause_as_logs_are_read(ws, sweep_of):
    batches = {"per_device_train_batch_size": [16, 32, 8], "crash": [None, None, "odd"]}
    found = groups(sweep_of(zip=[batches]).status())
    async with running(ws, sweep="toy") as user:
        await user.sees("3 failed")
        await user.press("f")
        await user.sees("2 GPU out of memory, 1 error")
        user.screen._grouped(found[1:])  # until its log is read, every failure is an "error"
        user.screen._grouped(found)
        assert user.screen.table.current.group.cause == "gpu_oom"


async def test_of_more_marked_trials_than_fit_the_best_are_drawn(ws, sweep_of):
    sweep_of(grid={"learning_rate": [n / 10_000 for n in range(1, 15)]})
    async with running(ws, sweep="toy", size=(120, 50)) as user:
        screen = await results(user)
        await user.sees("eval_loss, lower")
        await user.press("a")
        await user.sees("2 not drawn")
        drawn = "".join(text for line in screen.pane.lines for text, _ in line).split()
        assert [name in drawn for name in order(screen)] == [True] * 12 + [False] * 2
