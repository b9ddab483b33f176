"""Jobs made directly, for testing an adapter without the rest of ftsweep."""

import os

from msgspec.structs import replace

from ftsweep.backends.contract import Batch, Job
from ftsweep.sweep.recipe import Recipe
from ftsweep.sweep.trial import Trial


def make_job(kind, settings, name="one", **fields):
    recipe = Recipe(name="s", workdir="/here", python="/venv/python", text="", kind=kind)
    trial = Trial(
        id=f"id-{name}", name=name, dir="/output", workdir="/here", kind=kind, settings=settings
    )
    return Job(sweep="s", created=1760000000.5, recipe=recipe, trial=replace(trial, **fields))


def batch_of(job):
    return Batch(token="t1", jobs=(job,), env=dict(os.environ))


def submitted(backend, job):
    answer = backend.submit(batch_of(job))
    assert answer.outcome == "accepted", answer
    return replace(job, id=answer.ids[0])


def text_of(chunk):
    return [line.decode().removesuffix("\n") for _, line in chunk.lines]
