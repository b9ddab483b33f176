"""The Log screen, over a job's real log."""

import threading
from pathlib import Path

import pytest

from ftsweep.logs.reader import LogFile
from tests.support.app import running

ERROR = 'Traceback (most recent call last):\n  File "t.py", line 1\nKeyError: [rank0]:\n'


@pytest.fixture
def log(launch):
    """The log of a finished job that printed 50,000 lines."""
    lines = [f"line {number} .\n" for number in range(50_000)]
    lines[10_000] = "a Needle early\n"
    lines[20_000] = ERROR
    lines[30_000] = "wide " * 60 + "a needle late\n"
    Path("given.log").write_text("".join(lines))
    return Path(launch("grid: {mode: [cat]}").status().rows[0].attempt.log)


async def opened(user):
    await user.sees("line 49999 .")
    await user.press("enter")
    await user.sees("following", "line 49999 .")


async def test_follow_pause_and_scroll_anywhere(ws, log):
    async with running(ws, sweep="tiny") as user:
        await opened(user)
        with log.open("a") as out:
            print("first addition", file=out, flush=True)
            await user.sees("first addition")
            await user.press("f")
            print("second addition", file=out, flush=True)
            await user.until(lambda: user.screen.view.page.size == log.stat().st_size)
            assert "paused" in user.text()
            assert "second addition" not in user.text()
        await user.press("f")
        await user.sees("second addition")

        await user.press("g")
        await user.sees("line 0 .")
        for page in range(1, 9):  # past the lines that were read ahead
            await user.press("pagedown")
            await user.until(lambda: f"line {page * 20} ." in user.text().split("\n")[1])  # noqa: B023
        await user.press("k", "%")
        await user.sees("line 159 .")
        await user.type("150")
        await user.press("enter")
        await user.sees("from 0 to 100")
        await user.press("ctrl+u", "5", "0", "enter")
        await user.sees("50% of", "line 254")

        log.write_text("started over\n")
        await user.sees("started over", "following")
        log.unlink()
        await user.sees("No log at")


async def test_search_first_error_and_wrap(ws, log):
    async with running(ws, sweep="tiny") as user:
        await opened(user)
        await user.press("/")
        await user.type("needle")
        await user.press("enter")
        await user.sees("a Needle early", "(from the start)")
        await user.press("n")
        await user.sees("a needle late", "column")
        await user.press("w")
        await user.sees("a needle late", "line 30001 .", "wrapped")
        await user.press("N")
        await user.sees("a Needle early")
        await user.press("e")
        await user.sees("Traceback", "KeyError: [rank0]:", "line 20001 .")
        await user.press("/")
        await user.type("[absent")
        await user.press("enter")
        await user.sees("Not found: [absent")


async def test_wrapping_loses_no_character(ws, launch):
    line = "a" + "模型" * 60 + "z"
    Path("given.log").write_text(line + "\n", encoding="utf-8")
    launch("grid: {mode: [cat]}")
    async with running(ws, sweep="tiny", size=(41, 24)) as user:
        await user.sees("1 succeeded")
        await user.press("enter", "w")
        await user.until(lambda: line in "".join(user.text().split()))


async def test_a_slow_file_says_so_and_holds_up_no_key(ws, launch, monkeypatch):
    launch("grid: {lr: [1, 2]}")
    answer, page = threading.Event(), LogFile.page
    monkeypatch.setattr(LogFile, "page", lambda *args: answer.wait(120) and page(*args))
    async with running(ws, sweep="tiny", size=(80, 50)) as user:
        await user.sees("the file is slow to answer")
        await user.press("j")
        await user.sees("2/2")
        answer.set()
        await user.sees("hello from ok 2")


async def test_brackets_change_the_attempt(ws, launch):
    launch("grid: {mode: [fail]}")
    Path("go").touch()
    async with running(ws, sweep="tiny") as user:
        await user.sees("1 failed")
        await user.press("r", "y")
        await user.sees("1 succeeded")
        await user.press("enter", "]")
        await user.sees("attempt 2 of 2", "all done")
        await user.press("[", "[")
        await user.sees("attempt 1 of 2", "ValueError")
        await user.press("]")
        await user.sees("all done")


async def test_a_search_typed_before_its_line_is_drawn_gives_the_keys_back(ws, log):
    async with running(ws, sweep="tiny") as user:
        await opened(user)
        bar = user.app.screen.query_one("FilterBar")
        bar.open(text="absent")  # as a burst of keys does: opened and accepted between two frames
        bar.action_accept()
        assert user.app.screen.focused is None
        await user.sees("Not found: absent")
        await user.press("escape")
        await user.sees("› Jobs")
