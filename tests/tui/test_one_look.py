"""What all screens share: the palette, the theme, clicks, frames, and keys that are typed ahead."""

import re
import sys
from pathlib import Path

import pytest
from textual.app import SystemCommand
from textual.events import Key

from ftsweep.service import remembered
from ftsweep.tui.jobs.columns import shape, sortable_columns
from ftsweep.tui.widgets.columns import Column, next_sort, sorted_rows
from ftsweep.tui.widgets.dialogs import Dialog
from ftsweep.tui.widgets.palette import matching
from ftsweep.workspace import Workspace
from tests.support.app import running
from tests.support.waiting import until


def burst(user, *parts):
    """Send keys and texts at once, as a slow connection does. A text stands in a list."""
    for part in parts:
        for key in part[0] if isinstance(part, list) else [part]:
            user.app.post_message(Key(key, key if len(key) == 1 else None))


def order(user, *names):
    return sorted(names, key=lambda name: user.text().index(f"  {name} "))


async def test_one_burst_finds_a_sweep_and_filters_its_jobs(ws, launch):
    launch("grid: {mode: [ok, fail]}", "older")
    launch("grid: {mode: [oom]}", "newer")
    async with running(ws) as user:
        await user.sees("2 need you")
        burst(user, "ctrl+p", ["older"], "enter", "slash", ["failed"], "enter", "d")
        await user.sees("older › fail › Details")
        await user.press("ctrl+p", "ctrl+p")
        assert sum(isinstance(screen, Dialog) for screen in user.app.screen_stack) == 1
        await user.type("no such thing")
        await user.press("enter")
        await user.sees("Nothing matches")


def test_the_palette_puts_the_nearest_first():
    titles = ("Open the sweep lora-2", "Open the sweep qlora", "Open the sweep lora", "Quit")
    commands = [SystemCommand(title, "", print, discover=title == "Quit") for title in titles]
    assert [c.title.split()[-1] for c in matching(commands, "LoRA")] == ["lora", "lora-2", "qlora"]
    assert [c.title for c in matching(commands, " ")] == ["Quit"]


async def test_the_chosen_theme_lasts_until_the_config_file_names_another(
    ws, configure, monkeypatch
):
    monkeypatch.delenv("NO_COLOR", raising=False)
    async with running(ws) as user:
        burst(user, "ctrl+p", ["theme"], "enter")
        await user.sees("Your choice is remembered")
        await user.click("light")
        await user.until(lambda: remembered.theme(ws) == "light")
    async with running(ws) as user:
        assert user.app.theme == "light"
    configure('theme = "nord"')
    async with running(Workspace.current()) as user:
        assert user.app.theme == "nord"


async def test_headers_the_footer_hints_and_the_breadcrumb_take_clicks(ws, launch):
    launch("grid: {lr: [1]}", "low")
    launch("grid: {lr: [10]}", "high")
    launch("grid: {lr: [2]}", "mid")
    async with running(ws) as user:
        await user.sees("10.10")
        for title, expected in (
            ("▲best", ["low", "mid", "high"]),
            ("▼best", ["high", "mid", "low"]),
            (" best", ["mid", "high", "low"]),
        ):
            await user.click("best")
            await user.sees(title)
            assert order(user, "low", "mid", "high") == expected
        await user.click("enter jobs")
        await user.sees("mid › Jobs", "all done")
        await user.click("enter log")
        await user.sees("› Log")
        await user.click("mid")
        await user.sees("mid › Jobs")
        await user.click("ftsweep")
        await user.sees("› Sweeps")


def test_a_column_sorts_numbers_as_numbers_and_blanks_last():
    columns, rows = [Column("lr", str)], ["1e-3", "", "auto", "2e-5", "10"]
    up = next_sort(("other", True), "lr")
    assert sorted_rows(rows, columns, up) == ["2e-5", "1e-3", "10", "auto", ""]
    assert sorted_rows(rows, columns, next_sort(up, "lr")) == ["auto", "10", "1e-3", "2e-5", ""]
    assert sorted_rows(rows, columns, next_sort(("lr", True), "lr")) == rows


async def test_a_form_its_list_and_review_take_clicks(ws, write_preset):
    from ftsweep.service.starting.presets import load_preset

    preset = load_preset(ws, write_preset("grid: {lr: [3, 20, 1]}"))
    async with running(ws, preset=preset) as user:
        await user.sees("3 trials")
        await user.click("ctrl+r")
        await user.sees("› Review", "Command")
        await user.click("lr  resources")
        await user.until(lambda: order(user, "lr3", "lr20", "lr1") == ["lr1", "lr3", "lr20"])
        await user.click("Compose")
        await user.sees("[Sweep]")
        await user.click("Backend")
        await user.press("enter")
        await user.sees("esc closes the list")
        await user.click("slurm")
        await user.until(lambda: "slurm" in user.line("Backend"))
        await user.click("Policy")
        await user.sees("[Policy]")


async def test_evaluations_stand_under_their_trials_with_their_scores(ws, launch):
    Path("score.py").write_text("import sys; print({'accuracy': 1 / int(sys.argv[1])})")
    command = f"{sys.executable} -S score.py ${{{{ lr }}}}"
    session = launch(f"grid: {{lr: [2, 0, 4]}}\nevaluate: {{arc: {{command: '{command}'}}}}")
    until(lambda: sum(row.attempt.settled for row in session.tick().jobs) == 6)
    async with running(ws, sweep="tiny") as user:
        await user.sees("evaluations: 2 succeeded  1 failed", "0.2500", "f failures")
        await user.click("arc/accuracy")
        await user.sees("▼arc/acc")
        rows = [line.split() for line in user.text().split("\n")[3:9]]
        assert [row[0] for row in rows] == ["lr2", "└", "lr4", "└", "lr0", "└"]
        assert [row[-1] for row in rows[1::2]] == ["0.5000", "0.2500", "failed"]
        assert rows[1] == ["└", "arc", "succeeded", "0.5000"]
        await user.press("G")
        await user.sees("ZeroDivisionError")


async def test_long_names_and_a_cause_leave_room_for_the_sparkline(ws, launch):
    launch("grid: {model: [Qwen/Qwen2.5-0.5B, Qwen/Qwen2.5-1.5B], lr: [1e-5, 1], mode: [oom, ok]}")
    async with running(ws, sweep="tiny") as user:
        await user.until(lambda: re.search("GPU out of memory +▇▄", user.text()))
        await user.pilot.resize_terminal(160, 45)
        await user.until(lambda: re.search("failed +GPU out of memory.*▇▄", user.text()))


@pytest.mark.parametrize(
    ("values", "shown"), [(("org/gpt2", "org/t5"), "gpt2"), (("[/INST]", "[b"), "[/INST]")]
)
def test_only_a_path_is_shown_by_its_last_part(launch, values, shown):
    status = launch(f"grid: {{word: {list(values)}}}", wait=False).status()
    (word,) = (c.column for c in sortable_columns(shape(status)) if c.column.title == "word")
    assert word.cell(status.rows[0]) == shown


async def test_jobs_counts_what_diverged_and_says_which_trial_a_change_is_for(ws, launch):
    launch("grid: {mode: [wait, diverge, oom]}", wait=False)
    async with running(ws, sweep="tiny") as user:
        await user.sees("1 running", "1 failed  (1 diverged)")
        Path("go").touch()
        await user.sees("has ended: 2 succeeded, 1 failed (1", "diverged)")
        await user.click("R with changes")
        await user.sees("Change what for 1 trial, wait (succeeded)?")


async def test_every_pane_has_a_whole_frame_when_wide_and_none_when_narrow(ws, launch):
    launch("grid: {mode: [ok, oom]}")

    def frames():
        return [user.text().count(corner) for corner in "╭╮╰╯"]

    async with running(ws) as user:
        await user.sees("1 needs you")
        await user.pilot.resize_terminal(160, 45)
        for keys, title, panes in (
            ((), "Sweeps", 3),
            (("n",), "New", 2),
            (("escape", "enter"), "Jobs", 3),
            (("d",), "Details", 2),
            (("escape", "e"), "Compose", 3),
            (("ctrl+r",), "Review", 2),
        ):
            await user.press(*keys)
            await user.sees(f"› {title}")
            await user.until(lambda: frames() == [panes] * 4)  # noqa: B023
        await user.pilot.resize_terminal(80, 24)
        await user.until(lambda: frames() == [0] * 4)


async def test_text_typed_while_a_script_is_read_reaches_the_form_and_answers_no_question(ws):
    parser = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--lr', type=float)\n"
    Path("train.py").write_text(f"{parser}p.parse_args()")
    Path("train_bare.py").write_text("open('ran', 'w')")
    Path("train_slow.py").write_text(f"import time; time.sleep(600)\n{parser}p.parse_args()")
    async with running(ws) as user:
        await user.sees("No sweeps")
        burst(user, "n", "slash", ["bare"], "enter", ["yes"])
        await user.sees("y run it")
        await user.press("escape", "escape", "slash")
        burst(user, ["slow"], "enter", ["qq"])
        await user.sees("The script's options")
        burst(user, "escape")
        await user.loses_sight_of("The script's options")
        await user.press("escape")
        burst(user, "slash", ["train.py"], "enter", ["1,2,3"])
        await user.sees("3 trials")
        assert "1,2,3" in user.line("› lr") and not Path("ran").exists()


async def test_a_plain_resubmit_shows_its_warnings(ws, launch, monkeypatch):
    session = launch("grid: {mode: [oom]}")
    monkeypatch.setattr(type(session), "resubmit_warnings", lambda *_: ["It moves to beta."])
    async with running(ws, sweep="tiny") as user:
        await user.sees("1 failed")
        await user.press("r")
        await user.sees("Resubmit 1 job", "Warning: It moves to beta.")


async def test_review_cuts_no_value_that_the_name_already_has(ws, write_preset):
    from ftsweep.service.starting.presets import load_preset

    models = "model: [org/family/Qwen2.5-0.5B, org/family/Qwen2.5-1.5B]"
    body = f"grid: {{{models}, learning_rate: [1e-5, 1e-4], batch_size: [16, 64]}}"
    async with running(ws, preset=load_preset(ws, write_preset(body))) as user:
        await user.press("ctrl+r")
        await user.sees("› Review", "Command")
        assert "org/family/Qwen2.5-1.5B" in user.line("Qwen2.5-1.5B_lr1e-5_bs16")


async def test_the_palette_knows_a_sweep_that_was_just_submitted(ws, write_preset):
    from ftsweep.service.starting.presets import load_preset

    async with running(ws, preset=load_preset(ws, write_preset("grid: {lr: [1]}"))) as user:
        await user.sees("1 trial")
        await user.press("ctrl+g")
        await user.sees("y yes")
        await user.press("y")
        await user.sees("tiny › Jobs")
        burst(user, "ctrl+p", ["tiny"])
        await user.sees("Open the sweep tiny")
