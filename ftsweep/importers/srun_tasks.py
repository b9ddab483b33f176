"""A job's several tasks on each node as `launcher: srun`, where there is one for each GPU."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ftsweep.importers.builder import PresetBuilder, as_command, literal

_COUNTS = re.compile(r"-n|--n?tasks(-per-node)?")
# The launcher sets these itself, from `resources`.
_OURS = re.compile(r"-[nNcoe]|--(n?tasks(-per-node)?|nodes|cpus-per-task|jobid|output|error|pty)")


def merged_note(tasks: int) -> str:
    return (
        f"{tasks} tasks per node became one task with all their CPUs and GPUs. "
        "For one task for each GPU, set run.launcher to srun."
    )


def use_srun(builder: PresetBuilder, options: Sequence[Sequence[str]] = ()) -> bool:
    """Choose the launcher if srun, with the words of these options, starts a task for each GPU."""
    tasks, nodes = builder.tasks, builder.get("resources", "nodes") or 1
    kept = ["--gpus-per-task=1"] if builder.binds_gpus else []
    for words in options:
        name, value = re.split(r"=|(?<=^-\w)(?=\d)|$", words[0], maxsplit=1)
        value = "".join(words[1:]) or value
        if _COUNTS.fullmatch(name) and value.isdecimal():
            tasks = int(value) if name.endswith("node") else int(value) // nodes
        elif not _OURS.fullmatch(name):
            kept += words
    if tasks < 2 or tasks != builder.get("resources", "gpus") or builder.get("run", "launcher"):
        return False
    builder.put("run", "launcher", "srun")
    if kept:
        builder.put("run", "launcher_args", as_command(literal(kept)))
    builder.notes = [note for note in builder.notes if note != merged_note(builder.tasks)]
    return True
