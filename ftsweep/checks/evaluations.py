"""Warnings about an evaluation, whose mistakes would otherwise show only after training."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec

from ftsweep.errors import InputError, Place, Problem
from ftsweep.sweep.traits import Traits
from ftsweep.sweep.trial import CHECKPOINT, Trial


def evaluation_warnings(
    trial: Trial, job: Trial, traits: Traits, place: Place
) -> Iterator[Problem]:
    """For the job that would evaluate `trial`. `place` is where the evaluation is written."""
    added = [value for name, value in job.env.items() if trial.env.get(name) != value]
    texts = [*job.argv, *added, job.setup if job.setup != trial.setup else ""]
    marks = (traits.results_mount or trial.dir, CHECKPOINT, trial.id, f"/{trial.name}")
    if not any(mark in text.replace(job.dir, "") for text in texts for mark in marks):
        yield place.problem(
            "it is never told the trial's checkpoint, so every trial may get the same score",
            "Pass it ${{ evaluation.checkpoint }}.",
            code="unused-checkpoint",
        )
    if traits.shares_files and not job.setup and (missing := _missing(job)):
        yield place.problem(
            f"{missing} is not found", "Correct or install it.", code="missing-script"
        )


def _missing(job: Trial) -> str:
    """The program, or the script of an interpreter, if it is not there."""
    program, script = job.argv[0], job.argv[1] if len(job.argv) > 1 else ""
    located = os.path.join(job.workdir, program) if "/" in program else program
    if not shutil.which(located, path=job.env.get("PATH")):
        return program
    if job.argv[:2] == (sys.executable, "-m") and len(job.argv) > 2:
        package = job.argv[2].partition(".")[0]
        return "" if _can_import(job, package) else f"the module {package}"
    runs_script = "python" in os.path.basename(program) and script.endswith(".py")
    return script if runs_script and not os.path.exists(os.path.join(job.workdir, script)) else ""


def _can_import(job: Trial, package: str) -> bool:
    """Whether this interpreter would find a package in the job. Nothing is imported."""
    added = job.env.get("PYTHONPATH", "").split(os.pathsep)
    folders = [os.path.join(job.workdir, folder) for folder in ("", *added)]
    return package.isidentifier() and bool(
        PathFinder.find_spec(package, folders) or find_spec(package)
    )


@contextlib.contextmanager
def within(place: Place) -> Iterator[None]:
    """Put a backend's errors at an evaluation's place, since they would read as the trial's."""
    try:
        yield
    except InputError as error:
        raise InputError(*(placed(problem, place) for problem in error.problems)) from None


def placed(problem: Problem, place: Place) -> Problem:
    inner = Place(f"{place.field}.{problem.field}".rstrip("."), place.file, place.line)
    return inner.problem(problem.message, problem.remedy, problem.code)
