"""Expanding a 100,000-trial grid, beside a plain loop that only formats and hashes commands."""

from __future__ import annotations

import hashlib
import itertools
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.figure import Figure
from benchmarks.sandbox import sandbox
from ftsweep.checks import find_warnings
from ftsweep.expansion.grid import Grid
from ftsweep.expansion.resolve import Choices, Site, resolve
from ftsweep.language.preset import dump_preset, from_mapping, parse_preset
from ftsweep.sweep.traits import Traits

LOOP = "itertools.product, f-string and SHA-256"
TRAITS = Traits(kind="local", title="Local")
SITE = Site("/project", "python3", {}, ["local"], lambda _: TRAITS, lambda _: 0, lambda _: None)

# Between them the rules read all five axes, so no two trials are resolved alike.
RULES = [
    {"when": {"model": ["*-8b", "*-9b"]}, "set": {"resources.gpus": 8, "bf16": None}},
    {"when": "learning_rate > 7e-5 and lora_r < 16", "set": {"warmup_steps": 200}},
    {"when": "batch_size >= 8", "set": {"accumulation": "${{ max(64 // batch_size, 1) }}"}},
    {"when": "seed % 2 == 0", "set": {"env.SHUFFLE": 1}},
    {"when": "lora_r > 64 and batch_size > 9", "skip": True},
]
NAMED = "trial_name: ${{ model }}-${{ learning_rate }}-${{ lora_r }}-${{ batch_size }}-${{ seed }}"
PRINTING_LOOP = """
import hashlib, itertools
for model, rate, rank, batch, seed in itertools.product(*{axes}):
    command = (
        f"train.py --do_train --bf16 --model {{model}} --learning_rate {{rate}} "
        f"--lora_r {{rank}} --batch_size {{batch}} --seed {{seed}}"
    )
    print(hashlib.sha256(command.encode()).hexdigest()[:16], command)
"""


def axes() -> dict[str, list[Any]]:
    return {
        "model": [f"org/model-{n}b" for n in range(10)],
        "learning_rate": [float(f"{n}e-5") for n in range(1, 11)],
        "lora_r": [8 * n for n in range(1, 11)],
        "batch_size": list(range(1, 11)),
        "seed": list(range(10)),
    }


def preset_text(rules: bool) -> str:
    preset = {
        "run": {"launcher": "torchrun", "command": "train.py --do_train", "switches": ["bf16"]},
        "env": {"WANDB_PROJECT": "bench"},
        "resources": {"gpus": 1, "cpus": "${{ resources.gpus * 12 }}", "time": "6h"},
        "params": {"bf16": True, "warmup_steps": 100, "output_dir": "${{ trial.dir }}"},
        "grid": axes(),
        "rules": RULES if rules else [],
    }
    return dump_preset(from_mapping(preset))


def grid_of(text: str) -> Grid:
    return Grid(resolve(parse_preset(text), Choices(), SITE), TRAITS, 0)


def plain_loop() -> list[tuple[str, str]]:
    made = []
    for model, rate, rank, batch, seed in itertools.product(*axes().values()):
        command = (
            f"train.py --do_train --bf16 --model {model} --learning_rate {rate} "
            f"--lora_r {rank} --batch_size {batch} --seed {seed}"
        )
        made.append((hashlib.sha256(command.encode()).hexdigest()[:16], command))
    return made


def first_screen(text: str) -> object:
    grid = grid_of(text)
    return grid.count, grid.head(50), grid.gpu_hours(), find_warnings(grid)


def cpu_ms(*works: Callable[[], object]) -> list[float]:
    """The best of three for each. They take turns, so that a busy spell slows them all."""
    best = [float("inf")] * len(works)
    for _, (number, work) in itertools.product(range(3), enumerate(works)):
        start = time.process_time()
        work()
        best[number] = min(best[number], (time.process_time() - start) * 1000)
    return best


def peak_mb(call: str) -> float:
    """Of a fresh interpreter. Linux only: `ru_maxrss` would count this process's peak too."""
    code = f"from benchmarks.expansion import *; {call}; print(open('/proc/self/status').read())"
    status = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    return int(status.stdout.split("VmHWM:")[1].split()[0]) / 1024


def whole_commands() -> Iterator[Figure]:
    """The best wall time of five for each process. They take turns."""
    long_list = f"run: {{command: t.py}}\ngrid:\n  seed: [{'1,' * 500_000}]\n  lr: [1, 2, 3]\n"
    with sandbox() as box:
        (box.folder / "plain.yaml").write_text(preset_text(rules=False))
        (box.folder / "rules.yaml").write_text(preset_text(rules=True))
        (box.folder / "named.yaml").write_text(preset_text(rules=False) + NAMED)
        (box.folder / "long.yaml").write_text(long_list)
        (box.folder / "short.yaml").write_text("run: {command: t.py}")
        (box.folder / "loop.py").write_text(PRINTING_LOOP.format(axes=list(axes().values())))
        cases = {
            "plain": "no rules",
            "rules": "five rules",
            "named": "a template that reads every axis",
        }
        times = defaultdict(list)
        for _ in range(5):
            times["loop"].append(box.seconds(sys.executable, "loop.py"))
            for case in cases:
                times[case].append(box.seconds("ftsweep", "preview", f"{case}.yaml", "--format=sh"))
            times["short"].append(box.seconds("ftsweep", "preview", "short.yaml"))
            times["long"].append(box.seconds("ftsweep", "preview", "long.yaml", status=2))
    best = {case: min(seconds) for case, seconds in times.items()}
    for case, which in cases.items():
        name = f"`preview --format sh`, 100,000 combinations, {which}"
        figure = Figure(name, best[case], "s", best["loop"], "a plain loop that prints them")
        if case == "plain":
            figure = replace(figure, target="at most 10 times", met=best[case] <= 10 * best["loop"])
        yield figure
    name, one = "Refusing a preset with a 500,000-item list", "previewing one trial"
    yield Figure(name, best["long"], "s", best["short"], one, "under 1 s", best["long"] < 1)


def run() -> Iterator[Figure]:
    yield from whole_commands()
    for rules in (False, True):
        text, which = preset_text(rules), "five rules" if rules else "no rules"
        loop, first = cpu_ms(plain_loop, partial(first_screen, text))
        name = f"The form's count, cost, warnings and first 50 of 100,000 combinations, {which}"
        yield Figure(name, first, "ms", loop, LOOP, "under 150 ms", first < 150)
    peak = max(peak_mb(f"list(grid_of(preset_text({rules})))") for rules in (False, True))
    name = "Peak memory, keeping every trial of 100,000 combinations"
    yield Figure(name, peak, "MB", peak_mb("plain_loop()"), LOOP, "under 200 MB", peak < 200)
