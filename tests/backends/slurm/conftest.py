import os
import secrets
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from ftsweep.backends.contract import Batch, Host, Job, Timing
from ftsweep.backends.slurm.adapter import SlurmBackend
from ftsweep.sweep.recipe import Recipe
from ftsweep.sweep.trial import Resources, Trial
from tests.support.cluster import cluster, private_cluster  # noqa: F401
from tests.support.waiting import until


class Bench:
    """The adapter alone, with a shell line in place of the runner. `$1` is the job's index."""

    def __init__(self, root):
        self.root = root
        self.folder = root / "sweep"
        self.folder.mkdir()
        self.backend = self.another()

    def another(self, **timing):
        """The adapter as another of the user's processes has it."""
        return SlurmBackend(Host(self.root / "cache", Timing(**timing)))

    def jobs(self, count=1, settings=None, **resources):
        recipe = Recipe(name="s", workdir=str(self.root), python="python", text="", kind="slurm")
        trial = Trial(
            id="",
            name="t",
            dir="",
            workdir=str(self.root),
            kind="slurm",
            settings=settings or {},
            resources=Resources(**resources),
        )
        return [
            Job(sweep="s", created=time.time(), recipe=recipe, trial=replace(trial, id=str(i)))
            for i in range(count)
        ]

    def batch(self, jobs, shell="true", **fields):
        token, records = secrets.token_hex(6), str(self.folder / "attempts" / "t.1")
        jobs = tuple(replace(j, token=token, sent=time.time(), records=records) for j in jobs)
        runner = ("bash", "-c", shell, "job")
        return Batch(
            token=token,
            jobs=jobs,
            env=dict(os.environ),
            folder=self.folder,
            runner=runner,
            **fields,
        )

    def submit(self, jobs, shell="true", **fields):
        batch = self.batch(jobs, shell, **fields)
        answer = self.backend.submit(batch)
        assert answer.outcome == "accepted", answer
        return [replace(job, id=i) for job, i in zip(batch.jobs, answer.ids, strict=True)]

    def reports(self, jobs, when=lambda report: report.left, timeout=90):
        """Each job's report, once all of them satisfy `when`."""

        def ready():
            known = self.backend.poll(jobs, 0.3).reports
            found = [known.get(job.id) for job in jobs]
            return all(report and when(report) for report in found) and found

        return until(ready, timeout)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def calls(tmp_path, monkeypatch):
    """Logs each Slurm command on its way to the real one. Returns a reader of that log."""
    folder, log = tmp_path / "logging-bin", tmp_path / "calls"
    folder.mkdir()
    log.touch()
    for name in ("sbatch", "squeue", "sacct", "scancel", "sinfo", "scontrol"):
        real = next(p for d in os.get_exec_path() if (p := Path(d, name)).exists())
        (folder / name).write_text(f'#!/bin/sh\necho {name} >>"{log}"\nexec "{real}" "$@"\n')
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def since_last_time():
        names = log.read_text().split()
        log.write_text("")
        return names

    return since_last_time
