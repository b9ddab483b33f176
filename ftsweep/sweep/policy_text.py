"""A recipe's policies in words. A preview shows these lines, and the history stores them."""

from __future__ import annotations

from ftsweep.conventions.goals import Goal, known_goal
from ftsweep.sweep.phrases import counted, duration
from ftsweep.sweep.recipe import Metric, Recipe
from ftsweep.sweep.states import CAUSES

SPENT = "the GPU-hour budget is spent; raise policy.max_gpu_hours and submit again"


def direction(goal: Goal, assumed: bool) -> str:
    way = "higher" if goal == "max" else "lower"
    return f"{way} is assumed to be better" if assumed else f"{way} is better"


def describe_metric(metric: Metric) -> str:
    """How trials will be ranked, as far as that is known before any has run."""
    known = metric.goal if metric.goal_is_set else known_goal(metric.name or "loss")
    name = metric.name or "their evaluation loss, or else their training loss"
    per = f", within each {metric.per}" if metric.per else ""
    return f"Trials are judged by {name}{per}; {direction(known or metric.goal, not known)}."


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
        lines.append(describe_metric(recipe.metric))
    if recipe.snapshot:
        lines.append("Jobs run a copy of the code taken at submission.")
    return lines
