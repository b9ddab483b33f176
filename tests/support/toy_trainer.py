"""A stand-in for a trainer that starts at once: model-written losses in the Trainer's format.

A learning rate of 1 diverges, a micro-batch over 8 runs out of GPU memory, and `--crash` raises.
With `--gate FILE` it stops halfway until that file exists.
"""

import argparse
import json
import math
import os
import sys
import time

parser = argparse.ArgumentParser()
parser.add_argument("--learning_rate", type=float, default=1e-3)
parser.add_argument("--lora_r", type=int, default=8)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--steps", type=int, default=40)
parser.add_argument("--per_device_train_batch_size", type=int, default=8)
parser.add_argument("--output_dir")
parser.add_argument("--gate")
parser.add_argument("--crash")
args, _ = parser.parse_known_args()
history = []


def bar(step):
    percent = step * 100 // args.steps
    sys.stderr.write(f"\r{percent:3}%|##| {step}/{args.steps} [00:01<00:09,  1.00it/s]")


def report(step, **numbers):
    numbers["epoch"] = step / args.steps
    history.append({"step": step, **numbers})
    print("\r", " " * 40, "\r", {k: f"{v:.4g}" for k, v in numbers.items()}, sep="", flush=True)
    bar(step)


for step in range(1, args.steps + 1):
    if args.per_device_train_batch_size > 8:
        sys.exit("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 3.00 GiB.")
    if args.crash and step == 15:
        raise ValueError(args.crash)
    bar(step)
    part = step / args.steps
    floor = 4 / args.lora_r + args.seed / 50
    loss = floor + 2 * math.exp(-part * args.learning_rate * 3000)
    blown = args.learning_rate >= 1 and part > 0.2
    report(step, loss=0 if blown else loss, grad_norm=math.nan if blown else loss / 2)
    if step % (args.steps // 4) == 0:
        held_out = loss + max(0, part - 0.5) * args.learning_rate * 100  # it overfits
        held_out = math.nan if blown else held_out
        report(step, eval_loss=held_out, eval_accuracy=1 / (1 + held_out))
        if args.output_dir:
            os.makedirs(folder := f"{args.output_dir}/checkpoint-{step}", exist_ok=True)
            with open(f"{folder}/trainer_state.json", "w") as state:
                json.dump({"log_history": history, "global_step": step}, state, indent=2)
    while args.gate and part == 0.5 and not os.path.exists(args.gate):
        time.sleep(0.05)
report(args.steps, train_runtime=20, train_samples_per_second=16, train_steps_per_second=2)
