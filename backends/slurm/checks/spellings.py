"""Trying the few other ways to write a request that a site has refused."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from ftsweep import debug, threads
from ftsweep.backends.contract import Job
from ftsweep.backends.slurm import checks, sbatch_errors
from ftsweep.backends.slurm.checks import dry_run, refusals, variables
from ftsweep.backends.slurm.checks.dry_run import CALLS_AT_ONCE
from ftsweep.backends.slurm.commands import Reply
from ftsweep.backends.slurm.completion import complete, with_settings
from ftsweep.backends.slurm.options import by_shape, gpu_syntax, partition_of
from ftsweep.backends.slurm.query_cache import QueryCache
from ftsweep.backends.slurm.site import Site, survey
from ftsweep.errors import BackendError
from ftsweep.sweep.trial import Trial

Settings = dict[str, Any]

_MOST_TRIES = 24  # each uses up a job id
_WITH_TYPE_FIRST = ("gres", "gpus-per-node-typed", "gres-untyped", "gpus-per-node")


def find(jobs: Sequence[Job], cache_for: Callable[[Settings], QueryCache]) -> Settings:
    """The fewest changed settings with which the jobs, not yet completed, pass every check."""
    groups, first = by_shape(jobs), jobs[0].trial.settings

    def changed(group: Sequence[Job], settings: Settings) -> list[Job]:
        trial = complete(
            with_settings(group[0].trial, settings), survey(cache_for(first | settings))
        )
        done = {"resources": trial.resources, "settings": trial.settings}
        return [replace(job, trial=replace(job.trial, **done)) for job in group]

    def test(group: Sequence[Job], settings: Settings) -> Reply:
        cache = cache_for(first | settings)
        return dry_run.of_jobs(changed(group, settings), survey(cache), cache)

    def passes(group: Sequence[Job], settings: Settings) -> bool:
        with debug.ignoring(BackendError):  # a cluster that a variable names may not exist
            return dry_run.verdict(test(group, settings)) in (None, "full")
        return False

    replies = ((group, test(group, {})) for group in groups)
    refused = next((pair for pair in replies if dry_run.verdict(pair[1]) == "refused"), None)
    if not refused:
        return {}
    group, reply = refused
    site = survey(cache_for(first))
    if refusals.mistake(reply, changed(group[:1], {})[0].trial, site):
        return {}
    candidates = _candidates(group[0].trial, len(group), reply, site)
    for start in range(0, len(candidates), CALLS_AT_ONCE):
        some = candidates[start : start + CALLS_AT_ONCE]
        passed = threads.each(lambda settings: passes(group, settings), some, CALLS_AT_ONCE)
        for settings in itertools.compress(some, passed):
            all_jobs = [job for each in groups for job in changed(each, settings)]
            if not checks.check(all_jobs, cache_for(first | settings)).refusals:
                return settings
    return {}


def _candidates(trial: Trial, count: int, reply: Reply, site: Site) -> list[Settings]:
    """Combinations of changes, the smallest first."""
    field = sbatch_errors.field_of(reply.reason)
    choices: dict[str, list[Any]] = {}
    if trial.resources.gpus:
        choices["gpu_syntax"] = [name for name in _WITH_TYPE_FIRST if name != gpu_syntax(trial)]
        # With no GPU option nearly any job passes, so the site must have given cause for it.
        has_no_gres = site.nodes and not any(node.gpus for node in site.nodes)
        if has_no_gres or (field == "backend.gpu_syntax" and sbatch_errors.is_sites_own(reply)):
            choices["gpu_syntax"].append("none")
        if not partition_of(trial) and site.nodes:
            choices["choose_partition"] = [False]
        elif not partition_of(trial):  # the nodes are private, so only sbatch knows their GPUs
            choices["partition"] = [p.name for p in site.open_to(trial) if not p.default]
    if count > 1:
        choices["arrays"] = [False]
    wanted = variables.as_settings()
    if field == "backend.account" and len(site.accounts.names) == 1:
        wanted.setdefault("account", site.accounts.names[0])  # among several, the user chooses
    choices |= {name: [value] for name, value in wanted.items() if not trial.settings.get(name)}
    found = [
        {name: value for name, value in zip(choices, values, strict=True) if value is not None}
        for values in itertools.product(*([None, *values] for values in choices.values()))
    ][1:]
    named = field.removeprefix("backend.")

    def is_sound(settings: Settings) -> bool:  # something has to bring the GPUs
        return settings.get("gpu_syntax") != "none" or "choose_partition" not in settings

    found.sort(key=lambda settings: (named not in settings, len(settings)))
    return list(filter(is_sound, found))[:_MOST_TRIES]
