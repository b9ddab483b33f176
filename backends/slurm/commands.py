"""Calling Slurm's commands, with a deadline and an environment that cannot change their meaning."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from msgspec import Struct

from ftsweep import processes
from ftsweep.errors import BackendError, Problem

# An enclosing allocation's variables, and the defaults that each command reads.
_LEAKS = (
    *("SLURM", "SBATCH_", "SRUN_", "SALLOC_", "SUBMITIT_", "PMI_", "PMIX_"),
    *("SQUEUE_", "SACCT_", "SINFO_", "SCANCEL_", "SCONTROL_"),
    *("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"),
)
_KEPT = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT")
# Times as Unix seconds, and array ranges at their full length.
_FORMATS = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}

NO_SLURM = "Run ftsweep on a login node, load the site's Slurm module, or choose another backend."


class Done(Struct, frozen=True):
    """How a command ended. A `status` of None means that it was killed at the deadline."""

    status: int | None
    out: str = ""
    err: str = ""
    started: bool = True

    @property
    def words(self) -> str:
        """What it complained of, on one line."""
        lines = dict.fromkeys(line.strip() for line in self.err.splitlines())
        return "; ".join(filter(None, lines)) or f"exit status {self.status}"


def clean(env: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in env.items() if k in _KEPT or not k.startswith(_LEAKS)}


def run(
    argv: Sequence[str],
    deadline: float,
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    stdin: str = "",
    umask: int = -1,
) -> Done:
    """Never raises. Without `env` it is a query, in this process's environment."""
    result = processes.run(
        argv,
        deadline,
        env=clean(os.environ) | _FORMATS if env is None else clean(env),
        cwd=cwd,
        umask=umask,
        stdin=stdin.encode(errors="surrogateescape"),
    )
    if result.outcome == "timed_out":
        return Done(None, err=f"{argv[0]} did not answer within {deadline:g} s")
    if result.outcome == "not_found":
        return Done(127, err=f"Slurm's {argv[0]} command was not found", started=False)
    if result.outcome == "not_started":
        return Done(126, err=f"{argv[0]} could not be started: {result.reason}", started=False)
    out, err = result.stdout.decode(errors="replace"), result.stderr.decode(errors="replace")
    return Done(result.status, out, err)


def failure(done: Done) -> BackendError:
    if not done.started:
        return BackendError(Problem(done.words, NO_SLURM))
    return BackendError(f"Slurm could not be asked: {done.words}")


def ask(argv: Sequence[str], deadline: float) -> str:
    """A query's output. A failed one prints nothing, like an empty queue, so this raises."""
    done = run(argv, deadline)
    if done.status != 0:
        raise failure(done)
    return done.out
