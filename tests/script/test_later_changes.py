"""Repeats and resubmitted changes meet the options that the script gave at submission."""

import json

from ftsweep.tui.widgets.dialogs import Confirm, Prompt
from tests.support.app import running

LIKE_LIGHTNING = """\
import argparse

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
parser.add_argument("--warmup", type=int)
parser.add_argument("--seed_everything", type=int, default=0)
args = parser.parse_args()
print({"loss": args.lr + args.seed_everything, "step": 1})
"""


def submit(script, cli):
    script(LIKE_LIGHTNING)
    with open("mine.yaml", "w") as file:
        file.write("run: {command: train.py, check: true}\nresources: {gpus: 0}\ngrid: {lr: [0.5]}")
    cli("submit", "mine.yaml", "--backend", "local", "--yes", "--wait")


async def test_a_repeat_takes_the_scripts_own_seed_and_is_averaged(ws, script, cli, trains):
    submit(script, cli)
    async with running(ws, sweep="mine") as user:
        await user.sees("1 succeeded")
        await user.press("p")
        await user.sees("Results", "0.5")
        await user.press("r")
        await user.on(Prompt)
        await user.sees("seed_everything=1,2")
        await user.press("enter")
        await user.on(Confirm)
        await user.press("y")
        await user.sees("Added 2 trials")
    cli("wait", "mine")
    table = cli("results", "mine", "--mean", "--columns", "n,loss,loss_sd", "--format", "csv")
    assert [json.loads(cell) for cell in table.stdout.split()[1].split(",")] == [3, 1.5, 1]


def test_a_slip_in_a_change_is_told_before_the_question(script, cli, trains):
    submit(script, cli)
    for command in ("repeat", "resubmit"):
        told = cli(command, "mine", "lr0.5", "--set", "wramup=3", ok=None).stderr
        assert "train.py has no option --wramup. Did you mean warmup?" in told
    assert "train.py" not in cli("repeat", "mine", "--set", "warmup=3", ok=None).stderr
