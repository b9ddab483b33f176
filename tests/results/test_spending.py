"""What a trial has cost, with all of its evaluations."""

import pytest
from msgspec.structs import replace

from ftsweep.metrics.summary import Timeline
from ftsweep.results.conclusions.measures import measures
from ftsweep.results.evaluations import nest
from ftsweep.results.timeline import Account
from ftsweep.sweep.evaluation import Evaluation, Parent
from ftsweep.tui.jobs import columns, listing


class Recipe:
    evaluations = (Evaluation("arc", "corrected"),)


@pytest.fixture
def evaluated(row):
    """A trial, an evaluation and its correction, each an hour on one GPU."""

    def job(name, definition=None):
        parent = Parent(
            trial="t", attempt=1, evaluation="arc", definition=definition, checkpoint=""
        )
        made = row(name, parent=definition and parent)
        return replace(made, attempts=(replace(made.attempt, gpus=1, started=1, finished=3601),))

    return nest([job("t"), job("a", "wrong"), job("b", "corrected")], Recipe)[0]


def test_an_outdated_evaluation_was_still_paid_for(evaluated):
    spent = Account(evaluated.attempt, Timeline(), None, None, 1)
    found = measures(evaluated, spent, {"default": 2}, 0)
    assert (len(evaluated.evaluations), found["gpu_hours"], found["cost"]) == (1, 3, 6)


def test_jobs_counts_each_evaluation_once(evaluated, status):
    made = status(evaluated)
    assert listing._figures(made, columns.shape(made), made)[-1][0].strip() == "3.0 GPU hours"
