"""Real local sweeps of a script that prints what a trainer would."""

import sys
import textwrap
from pathlib import Path

import pytest

from tests.support.waiting import until

SCRIPT = r"""
import argparse, os, sys, time
parser = argparse.ArgumentParser()
parser.add_argument("--mode", default="ok")
parser.add_argument("--lr", type=float, default=0.1)
args, _ = parser.parse_known_args()
if args.mode == "cat":
    sys.stdout.buffer.write(open("given.log", "rb").read())
    sys.exit()
print(f"hello from {args.mode} {args.lr:g}")
if args.mode == "crash":  # before any loss, which would show a canary to be sound
    raise ValueError("bad token [/INST] at [b")
for step in range(1, 11):
    print(f"\r{step * 10:3}%|#####| {step}/10 [00:0{step - 1}<01:30,  1.00it/s]")
    loss = "nan" if args.mode == "diverge" else args.lr + 1 / step
    print({"loss": str(loss), "grad_norm": str(loss), "epoch": str(step / 10)})
    while args.mode == "wait" and step == 5 and not os.path.exists("go"):
        time.sleep(0.05)
if args.mode == "fail" and not os.path.exists("go"):
    raise ValueError("bad token [/INST] at [b")
if args.mode == "oom":
    raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
print({"eval_loss": str(loss), "epoch": "1"})
print("all done")
"""


@pytest.fixture
def write_preset():
    def write(body, name="tiny"):
        Path("train.py").write_text(SCRIPT)
        head = f"run: {{command: [{sys.executable}, -S, train.py]}}\n" * ("run:" not in body)
        # Devices are used as given, so three jobs run at once however few cores there are.
        head += "backend: {kind: local, devices: [0, 1, 2]}\nresources: {gpus: 1}\n"
        Path(f"{name}.yaml").write_text(head + textwrap.dedent(body))
        return f"{name}.yaml"

    return write


@pytest.fixture
def launch(ws, write_preset):
    """Submit a preset, and by default wait for its sweep to end. Gives its session."""
    from ftsweep.service.planning.preview import preview
    from ftsweep.service.starting.presets import load_preset
    from ftsweep.service.submit import prepare, submit

    def run(body, name="tiny", wait=True):
        preset = load_preset(ws, write_preset(body, name))
        session = submit(ws, prepare(ws, preview(ws, preset)), None).session
        if wait:
            until(lambda: all(row.attempt.settled for row in session.tick().rows))
        return session

    return run
