"""What a ranking rests on, and what should make a reader doubt it."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from ftsweep.conventions import metrics, parameters
from ftsweep.conventions.goals import known_goal
from ftsweep.results.evaluations import awaits_score
from ftsweep.results.gpu_mismatch import gpu_mismatch
from ftsweep.results.ranking import Ranking, main_ranking
from ftsweep.results.status import SweepStatus, TrialStatus


class Basis(Struct, frozen=True, kw_only=True):
    """The facts behind one ranking. `wording/basis` has the sentences."""

    by: Ranking
    is_default: bool  # nobody named the metric
    stands_in_for: str  # the preset's metric, where the ranking is by another split's
    sources: tuple[str, ...]  # kinds of file; an empty string stands for the job's output
    scored: int  # trials that have the metric
    unscored: int  # trials that succeeded without it, and await no evaluation for it
    alternatives: tuple[str, ...]  # held-out metrics that a default passed over
    dataset_key: str  # a key that gives trials different datasets, so that losses do not compare
    unread_line: str  # one that looks like a metric
    unread_files: tuple[str, ...]
    on_other_gpus: tuple[TrialStatus, ...] = ()  # than they asked for


def basis_of(status: SweepStatus, by: Ranking) -> Basis:
    scored = [row for row in status.rows if by.name in row.summary.metrics]
    succeeded = [row for row in status.rows if row.state == "succeeded"]
    is_main = by.name == main_ranking(status.metric, status.rows).name
    asked = status.metric.name or ""
    is_default = is_main and not asked
    is_test = metrics.meaning(by.name).startswith("test_")
    replaced = is_main and is_test and not metrics.meaning(asked).startswith("test_")
    return Basis(
        by=by,
        is_default=is_default,
        on_other_gpus=tuple(filter(gpu_mismatch, status.rows)),
        stands_in_for=asked if replaced else "",
        sources=tuple(dict.fromkeys(row.summary.sources.get(by.name, "") for row in scored)),
        scored=len(scored),
        unscored=sum(
            by.name not in row.summary.metrics and not awaits_score(row, by.name)
            for row in succeeded
        ),
        alternatives=_alternatives(status.rows, by.name) if is_default else (),
        dataset_key=_dataset_key(scored, by),
        unread_line=next(filter(None, (row.summary.unread_line for row in succeeded)), ""),
        unread_files=tuple(file for row in status.rows for file in row.summary.unread_files),
    )


def _alternatives(rows: Sequence[TrialStatus], chosen: str) -> tuple[str, ...]:
    """Beside an evaluation loss, the other sets' losses. Beside anything else, held-out scores."""
    names = {name: None for row in rows for name in row.summary.metrics if name != chosen}
    if metrics.is_held_out_loss(chosen):
        plain = chosen in metrics.EVALUATION_LOSSES
        return () if plain else tuple(filter(metrics.is_held_out_loss, names))
    judged = {name for row in rows for name in row.summary.goals}
    return tuple(
        name
        for name in names
        if name in judged
        or (
            metrics.is_evaluation(metrics.meaning(name))
            and known_goal(name)
            and not name.endswith(metrics.TIMING_ENDINGS)
        )
    )


def _dataset_key(rows: Sequence[TrialStatus], by: Ranking) -> str:
    if not metrics.depends_on_data(by.name):
        return ""
    for group in by.groups(rows).values():
        trials = [row.trial.params | row.trial.varying for row in group]
        if key := parameters.differing_dataset(trials, not metrics.is_training_loss(by.name)):
            return key
    return ""
