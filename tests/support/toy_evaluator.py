"""A stand-in for an evaluator that starts at once. It keeps its own list of starts.

Its score is `--score` plus a thousandth of the checkpoint's step, so it shows what it was given.
"""

import argparse
import json
import os
import re
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("checkpoint")
parser.add_argument("--score", type=float, default=0)
parser.add_argument("--out", type=Path, help="write the score here, and do not print it")
parser.add_argument("--hold", help="wait until this file exists")
parser.add_argument("--needs", help="run out of GPU memory unless this variable is set")
args = parser.parse_args()

with open("evaluated.jsonl", "a") as starts:
    starts.write(json.dumps({"checkpoint": args.checkpoint, "env": dict(os.environ)}) + "\n")
print("reading", os.path.basename(args.checkpoint), flush=True)
deadline = time.monotonic() + 300
while args.hold and not os.path.exists(args.hold) and time.monotonic() < deadline:
    time.sleep(0.05)
if args.needs and args.needs not in os.environ:
    sys.exit("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.00 GiB.")
os.listdir(args.checkpoint)
step = re.search(r"checkpoint-(\d+)$", args.checkpoint)
score = round(args.score + (int(step[1]) / 1000 if step else 0), 6)
if args.out:
    (args.out / "results.jsonl").write_text('{"accuracy": 0}\n{"accuracy": 1}\n')  # by example
    (args.out / "scores.json").write_text(json.dumps({"quiz": {"solved": score}}))
else:
    print(f"accuracy: {score}")
