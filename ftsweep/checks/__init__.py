"""Warnings about a preset that is valid, but probably not what was meant.

To add one, write a function that takes the Grid and yields Problems, each with a code, in the
module whose subject it is. Then list it below.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ftsweep.checks import (
    axes,
    commands,
    conditions,
    keys,
    long_runs,
    nodes,
    paths,
    ranking,
    values,
)
from ftsweep.errors import Place, Problem
from ftsweep.expansion.grid import Grid

Check = Callable[[Grid], Iterator[Problem]]

_PRESET_CHECKS: tuple[Check, ...] = (
    values.suspect_values,
    keys.foreign_axes,
    keys.unknown_names,
    keys.stray_parameters,
    conditions.text_conditions,
    axes.no_trials,
    ranking.unknown_goal,
)
# These run only where there is at least one trial.
_TRIAL_CHECKS: tuple[Check, ...] = (
    axes.idle_axes,
    axes.unused_rules,
    ranking.unknown_group,
    commands.shared_settings,
    commands.unused_trial_dir,
    commands.fixed_ports,
    paths.missing_inputs,
    paths.base_configs,
    commands.no_gpus,
    commands.ignored_devices,
    commands.lost_parameters,
    paths.missing_script,
    commands.default_port,
    nodes.independent_nodes,
    nodes.changed_job_name,
    long_runs.cannot_resume,
)


def find_warnings(grid: Grid) -> list[Problem]:
    """Every warning about a grid, each once. Raises InputError where a trial cannot be made."""
    with Place(file=grid.recipe.source):
        checks = _PRESET_CHECKS + _TRIAL_CHECKS if grid.count else _PRESET_CHECKS
        return list(dict.fromkeys(problem for check in checks for problem in check(grid)))
