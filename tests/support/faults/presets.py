"""The two presets of a storm."""

import json

TRIALS = 24  # that a sweep of short jobs can grow to
LONG_TRIALS = 3


def write_presets(world, watcher):
    """The paths of one with short jobs that uses every feature, and of one with endless jobs."""
    local, witness = world.backend == "local", world.witness
    slurm = {"kind": "slurm", "watcher": watcher}
    both = {
        "output": str(world.place.output),
        "trial_name": "t${{ i }}x",  # no name starts another, which would then select it
        "grid": {"i": [0]},
    }
    short = both | {
        "backend": {"kind": "local", "devices": [0, 1, 2, 3, 4, 5]} if local else slurm,
        "run": witness.training_section() | {"warning": {"signal": "USR1", "before": "56s"}},
        "resources": {"gpu": None if local else "h100", "gpus": 1, "time": "10m"},
        "rules": [
            {"when": "i % 4 == 0", "set": {"resources.gpus": 2}},
            {"when": "i % 6 == 1", "set": {"resources.time": "1m"}},  # these wait for the warning
        ],
        "metric": {"name": "eval_loss", "goal": "min"},
        # The last checkpoint is not the best, so only its evaluation keeps it from a prune.
        "evaluate": {"quiz": {"command": witness.evaluation_command(), "checkpoint": "last"}},
        "policy": {
            "max_parallel": 6,
            "retry": [{"cause": "timeout", "times": 9, "set": {"resources.time": "10m"}}, {}],
        },
        "notify": {"command": witness.notice_command()},
    }
    long = both | {
        "backend": {"kind": "local", "devices": [6, 7, 8, 9]} if local else slurm,
        "run": witness.run_section("gate"),
        "resources": {"gpu": None if local else "a100", "gpus": 1},
    }
    paths = world.place.local / "short.yaml", world.place.local / "long.yaml"
    for path, preset in zip(paths, (short, long), strict=True):
        path.write_text(json.dumps(preset))
        path.chmod(0o644)
    return paths
