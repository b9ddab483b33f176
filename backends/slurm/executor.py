"""submitit's Slurm executor, made to start our runner in place of a pickled function."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import submitit
from submitit.core.utils import FailedSubmissionError

from ftsweep import debug
from ftsweep.backends.contract import Batch
from ftsweep.backends.slurm.commands import Reply, run
from ftsweep.backends.slurm.options import Options


class Executor(submitit.SlurmExecutor):
    """One batch script and its submission.

    The stock executor pickles a function per job, and calls sbatch with no deadline and with
    this process's environment. This one keeps submitit's script, command and reading of the
    reply, and makes the call itself.
    """

    def __init__(self, options: Options, command: str, setup: Sequence[str] = ()) -> None:
        super().__init__("/")
        # sbatch reads a backslash as an escape even inside the quotes that submitit adds.
        escaped = {
            name: value if value is True else value.replace("\\", "\\\\")
            for name, value in options.items()
        }
        self.update_parameters(
            additional_parameters=escaped,
            setup=list(setup) or None,
            use_srun=False,
            stderr_to_stdout=True,
            # Without these, submitit adds a five-minute limit, a wckey and a name of its own.
            time=None,
            wckey=None,
            job_name=None,
        )
        lines = self._make_submission_file_text(command, "").splitlines(keepends=True)
        unwanted: tuple[str, ...] = ("export SUBMITIT_",)
        if "signal" not in options:
            # submitit's own signal would kill a multi-node job before its limit, as a failure.
            unwanted += ("#SBATCH --signal=",)
        self.script = "".join(line for line in lines if not line.startswith(unwanted))

    @classmethod
    def affinity(cls) -> int:
        return 2  # a preview needs the script on machines that have no Slurm

    def send(self, file: Path, batch: Batch, deadline: float) -> Reply:
        """Write the script to `file` and call sbatch once, as the approving shell would."""
        try:
            file.parent.mkdir(mode=0o700, exist_ok=True)
            file.write_text(self.script, encoding="utf-8", errors="surrogateescape")
        except OSError as error:
            return Reply(None, fault=f"{file} cannot be written: {error.strerror}", started=False)
        workdir = batch.jobs[0].trial.workdir
        return run(
            self._make_submission_command(file),
            deadline,
            env=batch.env,
            cwd=workdir if os.path.isdir(workdir) else str(file.parent),
            umask=batch.umask,
        )

    def job_id(self, reply: Reply) -> str | None:
        """The id in sbatch's reply, which a site's wrapper may have put among other lines."""
        for line in reply.stdout.splitlines():
            if line.startswith("Submitted"):
                try:
                    return self._get_job_id_from_submission_command(line)
                except FailedSubmissionError as error:
                    debug.swallowed(error)
        return None
