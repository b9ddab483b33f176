"""A sweep from jobs that ftsweep did not submit."""

from __future__ import annotations

import os
import sys
import time

from ftsweep.engine.approval import Origins
from ftsweep.engine.environment import current_shell
from ftsweep.engine.open_sweep import OpenSweep
from ftsweep.errors import InputError, Problem
from ftsweep.language.syntax.yaml_io import dump_yaml
from ftsweep.service.outcomes import Adopted
from ftsweep.store import decisions as d
from ftsweep.sweep.names import legal
from ftsweep.sweep.phrases import counted
from ftsweep.sweep.recipe import Recipe
from ftsweep.workspace import Workspace


def adopt(ws: Workspace, backend: str, prefix: str, name: str | None = None) -> Adopted:
    """Make a sweep of the jobs whose names start with `prefix`. Adopting again adds new ones."""
    kind, settings = ws.settings(backend)
    jobs = ws.backend(kind).existing(settings, prefix)
    if not jobs:
        message = f"no job on {backend} has a name that starts with {prefix!r}"
        raise InputError(Problem(message, "Check the prefix and the profile's organization."))
    sweep = OpenSweep(ws, legal(name or prefix.strip("/") or "adopted"))
    recipe = Recipe(
        name=sweep.name,
        workdir=str(ws.cwd),
        python=sys.executable,
        text=dump_yaml({"name": sweep.name, "backend": backend}),
        kind=kind,
        profile=backend if backend in ws.config.profiles else "",
        profile_settings=settings,
    )
    sweep.folder.create()
    ledger, added = sweep.ledger, 0

    def choose() -> list[d.Change]:
        nonlocal added
        ours = {record.job_id for trial in ledger.trial_ids() for record in ledger.attempts(trial)}
        new = {
            j.trial.id: j for j in jobs if j.id not in ours and j.trial.id not in ledger.trial_ids()
        }
        if not (added := len(new)):
            return []
        origins = Origins(ledger, current_shell(ws))
        origin = origins.of(recipe, d.Code(recipe.workdir, recipe.python))
        changes: list[d.Change] = [origins.defined]
        if ledger.opened is None:
            changes += [d.Opened(sweep.name, recipe.workdir, time.time()), d.Configured(origin)]
        intent = d.Intent(os.urandom(6).hex(), tuple((trial, 1) for trial in new))
        return [
            *changes,
            d.Approved(
                origin, tuple(d.Entry(trial, trial=job.trial) for trial, job in new.items())
            ),
            d.Sending((intent,)),
            d.Sent(intent.token, "accepted", tuple(job.id for job in new.values())),
            d.Ended(tuple((trial, 1, job.report) for trial, job in new.items() if job.report.left)),
            d.Noted(f"Adopted {counted(added, 'job')} whose names start with {prefix}."),
        ]

    sweep.decide(choose)
    return Adopted(sweep=sweep.name, count=added)
