"""What the runner is told about a job."""

from __future__ import annotations

from typing import Any

from ftsweep.backends.contract import Job, Timing


def runner_spec(job: Job, timing: Timing) -> dict[str, Any]:
    trial = job.trial
    return {
        "records": job.records,
        "attempt": job.attempt,
        "fresh": job.fresh,
        "workdir": trial.workdir,
        "dir": trial.dir,
        "argv": trial.argv,
        "env": trial.env,
        "unset": trial.unset,
        "setup": trial.setup,
        "config": trial.config,
        "config_path": trial.config_path,
        "resume": trial.resume and {"argv": trial.resume.argv, "config": trial.resume.config},
        "checkpoints": trial.checkpoints,
        "nodes": trial.resources.nodes,
        "seconds": None,  # a limit for the runner to enforce, where no scheduler does
        "kill": timing.kill,
        "lost": timing.lost,
    }
