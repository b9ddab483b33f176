"""Passing a signal to the processes that train, past the launchers and shells around them."""

from __future__ import annotations

import contextlib
import os
import signal
from collections.abc import Callable

from ftsweep.runner import aside, proc

ENDING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# What torchrun, DeepSpeed and accelerate's launcher of one process give their workers. The launcher
# itself must not get the signal: USR1 kills it, and after TERM it kills its workers within 30 s.
_WORKER_VARIABLES = ("TORCHELASTIC_RUN_ID", "CROSS_RANK", "ACCELERATE_DYNAMO_BACKEND")
# In the commands of what a trainer starts for itself. These handle TERM, and would only die of it.
_ASSISTANTS = (b"multiprocessing", b"wandb-core", b"wandb-service", b"compile_worker")


def signal_trainers(command: int, number: int) -> bool:
    """Signal each worker of a launcher under the process `command`, or else that process.

    Where one of those does not handle the signal, as a shell does not, the nearest processes
    below it that do get it instead. If none does, a signal that is no order to end is dropped,
    since it would only kill. Returns whether any process got it.
    """
    children = proc.children()
    parents = {child: parent for parent, family in children.items() for child in family}

    def having(name: str) -> list[int]:
        return _nearest(command, children, lambda pid: proc.variable(pid, name) is not None)

    def handles(pid: int) -> bool:
        caught = int(proc.field(proc.read(pid, "status"), b"SigCgt"), 16) >> (number - 1) & 1
        return bool(caught) and (pid in workers or not _is_assistant(pid, parents[pid]))

    workers = next(filter(None, map(having, _WORKER_VARIABLES)), [command])
    regardless = number in ENDING or not children  # without /proc, nothing is known
    hearers = [
        pid
        for worker in workers
        for pid in _nearest(worker, children, handles) or ([worker] if regardless else [])
    ]
    for pid in hearers:
        with contextlib.suppress(OSError):
            os.kill(pid, number)
    return bool(hearers)


def _nearest(root: int, children: dict[int, list[int]], fits: Callable[[int], bool]) -> list[int]:
    """The processes from `root` down that fit, and have none that fits above them."""
    found, open_ = [], [root]
    for pid in open_:
        if fits(pid):
            found.append(pid)
        else:
            open_.extend(children.get(pid, ()))
    return found


def _is_assistant(pid: int, parent: int) -> bool:
    command = proc.read(pid, "cmdline")
    forked = command == proc.read(parent, "cmdline")  # as a data loader's workers are
    return forked or any(word in command for word in _ASSISTANTS)


def listen_on_node() -> None:
    """Take over standard input, and pass on each signal whose number the runner writes to it.

    srun cannot do that: it takes TERM for an order to kill, and gives USR1 to every process.
    """
    command = os.getpid()

    def listen() -> None:
        with open(0, "rb", buffering=0) as numbers:
            for line in numbers:
                signal_trainers(command, int(line))

    aside.detach(listen, keep=[0])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
