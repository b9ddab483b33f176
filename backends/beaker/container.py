"""A trial's command and variables as they run in a container that cannot see our files."""

from __future__ import annotations

import posixpath

from msgspec import Struct

from ftsweep.backends.beaker.base_spec import base_resources, base_spec
from ftsweep.backends.beaker.evaluation import CHOSEN, choosing_lines
from ftsweep.backends.beaker.naming import port
from ftsweep.backends.contract import Job
from ftsweep.errors import InputError, Problem
from ftsweep.expansion.shell_script import LateWords, unquote_late_numbers
from ftsweep.sweep.trial import CHECKPOINT, HOST, NODE_RANK, NUMBER, PORT

# What differs between replicas is known only inside them, from Beaker's variables.
# So is an evaluation's checkpoint.
_LATE = LateWords(
    {HOST: "BEAKER_LEADER_REPLICA_HOSTNAME", NODE_RANK: "BEAKER_REPLICA_RANK", CHECKPOINT: CHOSEN}
)
_MAX_ARGUMENT = 128 * 1024 - 1  # Linux refuses to start a program with a longer one


class Launch(Struct, frozen=True):
    command: list[str]
    env: dict[str, str]
    wrapped: bool  # a shell prepares the container first


def launch(job: Job) -> Launch:
    """The command as it is where that will do, and otherwise behind a short shell script."""
    _refuse_the_impossible(job)
    trial = job.trial
    known = {NUMBER: str(job.attempt), PORT: str(port(job))}
    if trial.resources.nodes == 1:
        known |= {HOST: "localhost", NODE_RANK: "0"}

    def bind(text: str) -> str:
        for placeholder, value in known.items():
            text = text.replace(placeholder, value)
        return text

    argv = [bind(word) for word in trial.argv]
    env = {name: bind(value) for name, value in (_of_nodes(job) | trial.env).items()}
    late = [name for name, value in env.items() if _LATE.found_in(value)]
    reads_checkpoint = any(CHECKPOINT in text for text in (*argv, *env.values(), trial.setup))
    lines = choosing_lines(trial) if reads_checkpoint else []
    lines += [f"export {_LATE.word(f'{name}={env.pop(name)}')}" for name in late]
    if trial.workdir != job.recipe.workdir:
        lines.append(f"cd {_LATE.word(trial.workdir)}")
    if trial.config is not None and trial.config_path:
        lines.append(f"mkdir -p {_LATE.word(posixpath.dirname(trial.config_path))}")
        config = bind(unquote_late_numbers(trial.config))
        lines.append(f"printf %s {_LATE.word(config)} > {_LATE.word(trial.config_path)}")
    if trial.setup:
        lines.append(_LATE.setup(bind(trial.setup).rstrip("\n")))
    if any(_LATE.found_in(word) for word in argv):
        lines.append("exec " + " ".join(map(_LATE.word, argv)))
        argv = []
    elif lines:
        lines.append('exec "$@"')
    else:
        return Launch(argv, env, wrapped=False)

    script = "\n".join(["set -e", *lines])
    if len(script.encode()) > _MAX_ARGUMENT:
        message = "The config and set-up lines exceed the 128 KiB that can travel in a spec."
        remedy = "Mount the file with backend.datasets, and pass what varies as flags."
        raise InputError(
            Problem(message, remedy, field="run.config" if trial.config else "run.setup")
        )
    shell = "bash" if trial.setup else "sh"  # set-up lines tend to use `source`
    return Launch([shell, "-c", script, "ftsweep", *argv], env, wrapped=True)


def _of_nodes(job: Job) -> dict[str, str]:
    """The variables by which a script joins several nodes. A base spec's own replicas get none."""
    trial = job.trial
    (task,) = base_spec(trial.settings, job.recipe.files)["tasks"]
    if trial.resources.nodes in (1, base_resources(task).get("nodes")):
        return {}
    nodes = str(trial.resources.nodes)
    found = {"NNODES": nodes, "NODE_RANK": NODE_RANK, "MASTER_ADDR": HOST, "MASTER_PORT": PORT}
    return {name: value for name, value in found.items() if name not in trial.unset}


def _refuse_the_impossible(job: Job) -> None:
    trial, recipe = job.trial, job.recipe

    def refuse(field: str, message: str, remedy: str) -> InputError:
        return InputError(Problem(message, remedy, field=field))

    if not trial.argv:
        raise refuse("run.command", "There is no command.", "Set it here or in backend.spec.")
    if recipe.snapshot:
        message = "A Beaker job cannot see a snapshot on this machine."
        raise refuse("run.snapshot", message, "Put the code in the image or in a dataset.")
    if trial.workdir.startswith(recipe.workdir.rstrip("/") + "/"):
        message = f"A Beaker job cannot see {trial.workdir}."
        raise refuse("run.workdir", message, "Give an absolute path inside the image.")
    no_checkpoint = "A Beaker attempt starts with an empty result folder, so it has no checkpoint."
    if trial.resume:
        raise refuse("run.resume", no_checkpoint, "Remove run.resume.")
    texts = {
        "run.command": trial.argv,
        "env": tuple(trial.env.values()),
        "run.setup": (trial.setup,),
        "run.config": (trial.config or "",),
    }
    # The same path written out by the user means the image's interpreter, which may well exist.
    our_python = any("ftsweep.python" in text for text in (recipe.text, *recipe.sets))
    for field, values in texts.items():
        if not trial.parent and any(CHECKPOINT in value for value in values):
            remedy = "Remove attempt.checkpoint, or mount the checkpoint with backend.datasets."
            raise refuse(field, no_checkpoint, remedy)
        if our_python and any(recipe.python in value for value in values):
            message = "ftsweep.python is on this machine, which a Beaker job cannot see."
            raise refuse(field, message, "Name the image's interpreter, such as python3.")
