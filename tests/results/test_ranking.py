"""Ranking, and what the settings did."""

import sys
from math import nan, sqrt

import pytest

import ftsweep
from ftsweep.errors import InputError
from ftsweep.metrics.summary import MetricSummary
from ftsweep.results.checkpoints import best_checkpoint
from ftsweep.results.comparison import Analysis, Mean, difference
from ftsweep.results.ranking import Ranking, metric_name, rank, ranking
from ftsweep.sweep.recipe import usual_goal
from ftsweep.sweep.trial import Resources

BY = Ranking("eval_loss")


def names(rows):
    return [row.trial.name for row in rows]


def test_sound_trials_come_first_whatever_the_others_scored(row, status):
    rows = (
        row("diverged", summary=MetricSummary(metrics={"eval_loss": 0.0}, diverged=True)),
        row("nan", nan),
        row("queued", state="queued"),
        row("failed", 0.1, "failed"),
        row("worse", 2.0),
        row("running", 1.0, "running"),
    )
    rest = ["failed", "nan", "queued", "diverged"]
    assert names(rank(status(*rows))) == ["running", "worse", *rest]
    assert names(rank(status(*rows), goal="max")) == ["worse", "running", *rest]


def test_best_and_last_values_rank_differently(row, status):
    def trial(name, last, low, high):
        return row(name, summary=MetricSummary({"loss": last}, {"loss": low}, {"loss": high}))

    made = status(trial("steady", 2, 2, 3), trial("overfit", 3, 1, 4))
    assert names(rank(made)) == ["steady", "overfit"]
    assert names(rank(made, best=True)) == ["overfit", "steady"]


def test_the_metric_and_its_goal(row, status):
    def logging(*names):
        return row("a", summary=MetricSummary(dict.fromkeys(names, 1.0)))

    assert metric_name(status()) == "loss"
    assert metric_name(status(logging("loss"), logging("loss", "eval_loss"))) == "eval_loss"
    assert metric_name(status(logging("train_loss", "val_loss"))) == "val_loss"
    assert metric_name(status(logging("wer"), patterns={"wer": "x"})) == "wer"
    made = status(logging("loss"), name="cost", goal="max")
    goals = {"cost": "max", "loss": "min", "eval_accuracy": "max", "grad_accum": "min"}
    assert {name: ranking(made, name).goal for name in goals} == goals


def test_the_best_checkpoint_is_not_the_newest_when_a_run_overfits(sweep_of):
    sweep = sweep_of(grid={"learning_rate": [1e-4, 1e-2, 1]})
    slow, overfit, diverged = sweep.status().rows
    by = ranking(sweep.status())
    assert best_checkpoint(sweep.metric_cache, slow, by) == f"{slow.trial.dir}/checkpoint-40"
    assert best_checkpoint(sweep.metric_cache, overfit, by) == f"{overfit.trial.dir}/checkpoint-20"
    assert best_checkpoint(sweep.metric_cache, diverged, by) is None


@pytest.fixture
def grid(row):
    scores = {(1, 8): (1, 3), (1, 16): (5, 5), (2, 8): (10, None), (2, 16): (None, None)}
    return [
        row(f"{a}-{b}-{seed}", score, params={"a": a, "b": b, "seed": seed})
        for (a, b), pair in scores.items()
        for seed, score in enumerate(pair)
    ]


def test_effects_take_means_over_seeds_first(grid):
    a, b = Analysis(grid, BY).effects()
    assert (a.key, a.size, b.key, b.size) == ("a", 8, "b", 3)
    assert a.levels == {"1": Mean(2, pytest.approx(sqrt(2)), 2, 2), "2": Mean(10, None, 1, 3)}
    assert b.levels["8"] == Mean(2, pytest.approx(sqrt(2)), 2, 2)
    best = Analysis(grid, BY).repeats()[0]
    assert best == ({"a": "1", "b": "8"}, Mean(2, pytest.approx(sqrt(2)), 2, 0))


def test_a_heat_map_orders_numbers_as_numbers(grid):
    found = Analysis(grid[::-1], BY).heat_map("b", "a")
    assert (found.columns, found.rows) == (["8", "16"], ["1", "2"])
    means = {cell: mean.value for cell, mean in found.cells.items()}
    assert means == {("8", "1"): 2, ("16", "1"): 5, ("8", "2"): 10, ("16", "2"): None}


def test_two_spellings_are_one_value_and_a_search_is_put_into_ranges(row):
    spelt = [row(text, 1.0, varying={"lr": text}) for text in ("1e-4", "0.0001", "1e-3")]
    assert list(Analysis(spelt, BY).effects()[0].levels) == ["1e-4", "1e-3"]
    drawn = [row(str(n), float(n), params={"lr": n / 100}) for n in range(1, 21)]
    levels = Analysis(drawn, BY).effects()[0].levels
    assert (len(levels), levels["0.01 to 0.04"].value) == (5, 2.5)


def test_a_difference_leaves_out_what_only_names_the_trial(row):
    first = row("first", params={"out": "/first/model", "lr": 1, "r": 8}, varying={"lr": "1.0"})
    second = row(
        "second",
        params={"out": "/second/model", "lr": 1, "bf16": True},
        varying={"lr": "1"},
        resources=Resources(gpus=2),
    )
    assert difference(first.trial, second.trial) == [
        ("r", "8", "-"),
        ("resources.gpus", "0", "2"),
        ("bf16", "-", "true"),
    ]


def printing(*lines):
    """A preset's `run` whose job prints these lines, with its parameter in place of {}."""
    code = f"import sys; print({chr(10).join(lines)!r}.format(sys.argv[-1]))"
    return {"command": [sys.executable, "-c", code]}


def test_the_presets_metric_is_found_as_the_log_spells_it_and_its_goal_is_guessed(sweep_of):
    run = printing("Epoch 1 | Train Loss: 2 | Val Loss: 1 | Val Acc: {}")
    status = sweep_of(run=run, grid={"x": [0.25, 0.75]}, metric="val_accuracy").status()
    assert ranking(status) == Ranking("eval_acc", "max")
    assert [row.trial.params["x"] for row in rank(status)] == [0.75, 0.25]
    assert not status.notices


def test_the_test_set_does_not_choose_the_winner(sweep_of):
    run = printing("Epoch 1 Train Loss: 2 Val Loss: {0}", "Epoch 1 Test Loss: -{0}")
    status = sweep_of(run=run, grid={"x": [3, 1]}).status()
    assert [row.trial.params["x"] for row in rank(status)] == [1, 3]


def test_a_metric_that_nothing_logs_is_reported(sweep_of, cli):
    sweep_of(run=printing("step 1 loss: {}"), grid={"x": [1]}, metric="bleu")
    assert "No trial has logged bleu" in cli("results", "toy").stderr
    with pytest.raises(InputError, match="Choose from bleu, loss"):
        ftsweep.open_sweep("toy").results(metric="rouge")


def test_trials_of_an_edited_preset_are_not_repeats_of_the_earlier_ones(row):
    rows = [
        row(f"t{steps}{seed}", loss, params={"seed": seed, "steps": steps}, varying={"seed": seed})
        for steps, seed, loss in [(10, "a", 3), (10, "b", 3), (15, "a", 1), (15, "b", 1)]
    ]
    assert Analysis(rows, BY).repeats() == [
        ({"steps": "15"}, Mean(1, 0, 2, 0)),
        ({"steps": "10"}, Mean(3, 0, 2, 0)),
    ]


@pytest.mark.parametrize(
    ("asked", "logged", "found"),
    [
        ("accuracy", ["train_acc", "val_acc"], "val_acc"),
        ("accuracy", ["train_acc"], "accuracy"),
        ("eval_loss", ["loss", "test_loss"], "test_loss"),
        ("val_loss", ["test_loss", "eval_loss"], "eval_loss"),
        ("val_loss", ["eval_loss", "val_loss"], "val_loss"),
        ("train_loss", ["eval_loss", "loss"], "loss"),
    ],
)
def test_what_stands_in_for_a_metric(row, status, asked, logged, found):
    made = row("a", summary=MetricSummary(metrics=dict.fromkeys(logged, 1.0)))
    assert metric_name(status(made, name=asked)) == found


def test_a_goal_is_guessed_from_the_whole_name():
    names = ("eval_f1", "rewards/margins", "fid_score", "reward_loss", "perplexity")
    assert list(map(usual_goal, names)) == ["max", "max", "min", "min", "min"]
