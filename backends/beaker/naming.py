"""An attempt's experiment name and port, both derived so that a preview can show them."""

from __future__ import annotations

import hashlib

from ftsweep.backends.contract import Job
from ftsweep.sweep.names import legal
from ftsweep.sweep.trial import NUMBER

MAX_NAME = 128
_FIRST_PORT = 10_000
_PORTS = 22_751  # a prime, and the range stays below Linux's ephemeral ports


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def title(job: Job) -> str:
    """The experiment's description."""
    name = job.trial.name
    usual = name if name.startswith(job.sweep) else f"{job.sweep}-{name}"
    chosen, parent = job.trial.settings.get("name"), job.trial.parent
    if chosen and parent:  # the name is its trial's
        chosen = f"{chosen}/{parent.evaluation}"
    return str(chosen or usual).replace(NUMBER, str(job.attempt))


def experiment_name(job: Job) -> str:
    """The experiment's name: legal, and unique among the author's even when it is cut short."""
    suffix = f"-{_digest(job.sweep, float(job.created), job.trial.id)[:8]}-a{job.attempt}"
    return legal(title(job))[: MAX_NAME - len(suffix)] + suffix


def port(job: Job) -> int:
    """The value of `attempt.port`.

    It is counted along the grid from a hashed start: hashing each trial would repeat ports sooner.
    """
    point, recipe = job.trial.point, job.recipe
    start = int(_digest(job.sweep, recipe.text, recipe.sets, point.changes, job.attempt), 16)
    if job.trial.parent:  # it has its trial's point
        start += int(job.trial.id, 16)
    index = point.draw or 0
    for position in point.positions:
        index = index * 37 + position
    return _FIRST_PORT + (start + index) % _PORTS
