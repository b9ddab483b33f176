"""A recipe's policies in words. A preview shows these lines, and the history stores them."""

from __future__ import annotations

from ftsweep.sweep.phrases import counted, duration
from ftsweep.sweep.recipe import Recipe
from ftsweep.sweep.states import CAUSES

SPENT = "the GPU-hour budget is spent; raise policy.max_gpu_hours and submit again"


def describe_policies(recipe: Recipe) -> list[str]:
    """One sentence for each policy that is on."""
    policy, lines = recipe.policy, []
    if policy.canary:
        lines.append(
            "One trial goes first; the rest follow once it logs a finite loss or succeeds."
        )
    if policy.max_parallel:
        lines.append(f"At most {counted(policy.max_parallel, 'job')} at once.")
    if policy.max_gpu_hours:
        lines.append(f"Nothing new starts after {policy.max_gpu_hours:g} GPU hours.")
    if policy.stop_diverged:
        lines.append("Runs that diverge are stopped.")
    if policy.stop_silent:
        lines.append(
            f"A job that is silent for {duration(policy.stop_silent)} is ended as stalled."
        )
    if halving := policy.halving:
        steps = ", ".join(f"{halving.min_steps * halving.eta**rung:g}" for rung in range(3))
        lines.append(f"At steps {steps} and so on, only the best 1 in {halving.eta:g} go on.")
    for retry in policy.retry:
        causes = " or ".join(CAUSES.get(cause, cause) for cause in retry.causes) or "any failure"
        changes = f", with {'; '.join(retry.changes)}" if retry.changes else ""
        fresh = "" if retry.resume else ", from the start"
        lines.append(
            f"After {causes}: up to {counted(retry.times, 'more attempt')}{changes}{fresh}."
        )
    if search := recipe.search:
        rounds = ", the later ones chosen from earlier results" if search.method == "tpe" else ""
        lines.append(
            f"{search.method} search: {counted(search.trials, 'draw')}, seed {search.seed}{rounds}."
        )
    if policy.halving or (search and search.method == "tpe"):
        better = "higher" if recipe.metric.goal == "max" else "lower"
        lines.append(
            f"Trials are judged by {recipe.metric.name or 'their loss'}; {better} is better."
        )
    if recipe.snapshot:
        lines.append("Jobs run a copy of the code taken at submission.")
    return lines
