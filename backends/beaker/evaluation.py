"""What an evaluation needs on Beaker: its trial's results, and a checkpoint among them."""

from __future__ import annotations

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from ftsweep.backends.beaker.client import Beaker, CommandError
from ftsweep.backends.beaker.states import job_report, jobs_of, rank
from ftsweep.backends.hosted.json_fields import table
from ftsweep.errors import InputError, Problem
from ftsweep.sweep.trial import Trial

MOUNT = "/trial"
CHOSEN = "ftsweep_checkpoint"  # the shell variable that holds the checkpoint

# The score is the step's place among the preferred ones, and else the step itself, counted down.
_CHOOSE = """\
{chosen}={mount} ftsweep_least=
for ftsweep_path in {mount}/{pattern}; do
  [ -e "$ftsweep_path" ] || continue
  case $ftsweep_path in *.tmp|*.part|*.partial) continue ;; esac
  if [ -e "$ftsweep_path/training_args.bin" ] || [ -e "$ftsweep_path/optimizer.pt" ]; then
    [ -s "$ftsweep_path/trainer_state.json" ] || continue
  fi
  ftsweep_step=$(printf %s "${{ftsweep_path##*/}}" | sed -n 's/^\\(.*[^0-9]\\)*0*\\([0-9][0-9]*\\)[^0-9]*$/\\2/p')
  ftsweep_score=$((1000000000000 - ${{ftsweep_step:-0}})) ftsweep_place=0
  for ftsweep_wanted in {steps}; do
    ftsweep_place=$((ftsweep_place + 1))
    if [ "$ftsweep_wanted" = "$ftsweep_step" ]; then ftsweep_score=$ftsweep_place; break; fi
  done
  if [ -z "$ftsweep_least" ] || [ "$ftsweep_score" -lt "$ftsweep_least" ]; then
    {chosen}=$ftsweep_path ftsweep_least=$ftsweep_score
  fi
done
echo "ftsweep: evaluating ${chosen}\""""  # noqa: E501


def result_dataset(beaker: Beaker, experiment_id: str) -> str:
    """The dataset of the experiment's first replica, from its job that succeeded."""
    experiments = beaker.objects("experiment", "get", experiment_id)
    for job in reversed([job for experiment in experiments for job in jobs_of(experiment)]):
        result = table(job, "result") or table(table(job, "execution"), "result")
        if rank(job) == 0 and job_report(job).state == "succeeded" and result.get("beaker"):
            return str(result["beaker"])
    raise CommandError("missing", f"The trial's experiment {experiment_id} names no results.")


def results_mount(others: Sequence[Mapping[str, Any]], dataset: str) -> dict[str, Any]:
    if any(posixpath.normpath(mount["mountPath"]) == MOUNT for mount in others):
        message = f"{MOUNT} is where an evaluation finds its trial's results."
        raise InputError(Problem(message, "Mount yours elsewhere.", field="backend.datasets"))
    return {"mountPath": MOUNT, "source": {"beaker": dataset}}


def choosing_lines(trial: Trial) -> list[str]:
    """Shell that sets CHOSEN: to the best kept checkpoint, or else the last, or else the mount."""
    assert trial.parent is not None
    # Only a glob's own marks are left for the shell to read.
    pieces = re.split(r"([*?]|\[[\w-]+\])", trial.checkpoints)
    pattern = "".join(p if n % 2 or not p else shlex.quote(p) for n, p in enumerate(pieces))
    steps = " ".join(map(str, trial.parent.preferred_steps))
    return [_CHOOSE.format(chosen=CHOSEN, mount=MOUNT, pattern=pattern, steps=steps)]
