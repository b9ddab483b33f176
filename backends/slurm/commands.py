"""Calling Slurm's commands, with a deadline and an environment that cannot change their meaning."""

from __future__ import annotations

import os
import pwd
import re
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

# A site's wrapper may print a banner, a line for each check that passed, and then its refusal.
_NOISE = re.compile(r"\W*|.*\.\.\. ?OK")
_AFTER_A_FILTER = re.compile(r".*(allocation failure|submission failed): Unspecified error")
_REFUSES = re.compile(
    r"error|fail|fatal|denied|invalid|reject|refus|must|require|forbid|\b(not|no|cannot)\b", re.I
)
_MOST_LINES = 8

NO_SLURM = "Run ftsweep on a login node, load the site's Slurm module, or choose another backend."


class Reply(Struct, frozen=True):
    """How a Slurm command ended. `stdout` and `stderr` hold Slurm's words only."""

    status: int | None  # None if it never started, or was killed at the deadline
    stdout: str = ""
    stderr: str = ""
    started: bool = True
    fault: str = ""  # in our words, why there is no status

    @property
    def complaint(self) -> str:
        """What went wrong, on one line, in the words of both streams."""
        said = _lines(self.stdout)
        first = next((at for at, line in enumerate(said) if _REFUSES.search(line)), 0)
        lines = dict.fromkeys([*said[first:][-_MOST_LINES:], *_lines(self.stderr)])
        telling = [line for line in lines if not _AFTER_A_FILTER.fullmatch(line)] or lines
        return self.fault or "; ".join(telling).replace(".; ", ". ") or f"exit status {self.status}"

    @property
    def reason(self) -> str:
        """The words to judge a failure by: without a banner, which may speak of anything."""
        said = _lines(self.stdout)
        refusing = [line for line in said if _REFUSES.search(line)]
        return self.stderr.strip() or "\n".join(refusing[-2:] or said[-1:])


def _lines(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if not _NOISE.fullmatch(line)]


def user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a user without a name, as in a container
        return str(os.getuid())


def _without_leaks(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value for name, value in env.items() if name in _KEPT or not name.startswith(_LEAKS)
    }


def run(
    argv: Sequence[str],
    deadline: float,
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | None = None,
    stdin: str = "",
    umask: int = -1,
) -> Reply:
    """Run a Slurm command. Never raises. Without `env` it is a query, in our own environment."""
    result = processes.run(
        argv,
        deadline,
        env=_without_leaks(os.environ) | _FORMATS if env is None else _without_leaks(env),
        cwd=cwd,
        umask=umask,
        stdin=stdin.encode(errors="surrogateescape"),
    )
    if result.outcome == "timed_out":
        return Reply(None, fault=f"{argv[0]} did not answer within {deadline:g} s")
    if result.outcome == "not_found":
        return Reply(None, fault=f"Slurm's {argv[0]} command was not found", started=False)
    if result.outcome == "not_started":
        return Reply(None, fault=f"{argv[0]} could not be started: {result.reason}", started=False)
    out, err = result.stdout.decode(errors="replace"), result.stderr.decode(errors="replace")
    return Reply(result.status, out, err)


def failure(reply: Reply) -> BackendError:
    """The error to raise for a command that failed."""
    if not reply.started:
        return BackendError(Problem(reply.complaint, NO_SLURM))
    if unknown := re.search(r"No cluster '.*' known by database", reply.stderr):
        remedy = "`sacctmgr list clusters` shows their names."
        return BackendError(Problem(unknown[0], remedy, field="backend.cluster"))
    return BackendError(f"Slurm could not be asked: {reply.complaint}")


def ask(argv: Sequence[str], deadline: float) -> str:
    """A query's output. A failed one prints nothing, like an empty queue, so this raises."""
    reply = run(argv, deadline)
    if reply.status != 0:
        raise failure(reply)
    return reply.stdout
