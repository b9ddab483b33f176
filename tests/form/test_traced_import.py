"""The New screen offers to trace a script that a plain import cannot follow."""

from pathlib import Path

from ftsweep.tui.compose.new import NewScreen
from tests.support.app import running


async def open_script(user, text):
    Path("job.sh").write_text(text)
    await user.press("f")
    await user.type("job.sh")
    await user.press("enter")
    await user.sees("Let bash work out")


async def test_a_loop_is_traced_with_the_arguments_that_it_asks_for(ws):
    async with running(ws, screen=NewScreen) as user:
        await open_script(user, "for s in 1 2 3; do python fit.py --seed $s --tag $1; done")
        await user.press("y")
        await user.sees("Which arguments", "$1")
        await user.type("first")
        await user.press("enter")
        await user.sees("Imported, with these differences")
        await user.press("escape")
        await user.sees("3 trials", "first")


async def test_declining_opens_the_plain_import(ws):
    async with running(ws, screen=NewScreen) as user:
        await open_script(user, "A=$((2 * 4))\npython fit.py --accum $A")
        await user.press("n")
        await user.sees("Not run or expanded: $A")
