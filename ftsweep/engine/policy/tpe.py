"""TPE rounds through Optuna's ask and tell, with the study rebuilt from our own records."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from ftsweep.store.ledger import Ledger
from ftsweep.sweep.recipe import Dimension, Draw, Recipe, Search


def search_key(search: Search) -> str:
    """Identifies a search by its seed and space, so that its number of trials can change."""
    space = msgspec.json.encode([search.seed, search.space], order="sorted")
    return hashlib.sha256(space).hexdigest()[:12]


def recorded_draws(ledger: Ledger, recipe: Recipe) -> list[Draw] | None:
    """A search's draws so far, or None where they follow from the seed alone."""
    if recipe.search is None or recipe.search.method != "tpe":
        return None
    return ledger.draws.get(search_key(recipe.search))


def draws_left(ledger: Ledger, recipe: Recipe) -> int:
    draws = recorded_draws(ledger, recipe)
    if draws is None or recipe.search is None or ledger.halted:
        return 0
    return max(0, recipe.search.trials - len(draws))


def ask(
    search: Search, draws: Sequence[Draw], scores: Mapping[int, float | None], count: int
) -> list[Draw]:
    """The next draws. Lower scores are better; None is a failure, and absent is still running."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {key: _distribution(dimension) for key, dimension in search.space.items()}
    sampler = optuna.samplers.TPESampler(
        seed=(search.seed * 100_003 + len(draws)) % 2**32,
        n_startup_trials=search.startup,
        constant_liar=True,
    )
    study = optuna.create_study(sampler=sampler)
    worst = max((score for score in scores.values() if score is not None), default=0.0)
    for draw in draws:
        ended, score = draw.number in scores, scores.get(draw.number)
        states = optuna.trial.TrialState
        study.add_trial(
            optuna.trial.create_trial(
                state=states.COMPLETE if ended else states.RUNNING,
                value=(worst + abs(worst) + 1 if score is None else score) if ended else None,
                params={k: _inside(space[k], value) for k, value in draw.values.items()},
                distributions=space,
            )
        )
    samples = [study.ask(space).params for _ in range(count)]
    return [
        Draw(len(draws) + index, {k: _tidy(search.space[k], value) for k, value in sample.items()})
        for index, sample in enumerate(samples)
    ]


def _distribution(dimension: Dimension) -> Any:
    from optuna import distributions

    if dimension.low is None or dimension.high is None:
        return distributions.CategoricalDistribution(list(range(len(dimension.values))))
    return distributions.FloatDistribution(dimension.low, dimension.high, log=dimension.log)


def _inside(distribution: Any, value: float) -> float:
    if hasattr(distribution, "choices"):
        return value
    return float(min(max(value, distribution.low), distribution.high))


def _tidy(dimension: Dimension, value: float) -> int | float:
    """Round a value to the dimension's steps, or to as many digits as a person would type."""
    low, high = dimension.low, dimension.high
    if low is None or high is None:
        return int(value)
    if step := dimension.step or (1 if dimension.integer else None):
        value = low + step * min(round((value - low) / step), int((high - low) / step + 1e-9))
        return round(value) if dimension.integer else float(f"{value:.12g}")
    return min(max(float(f"{value:.4g}"), low), high)
