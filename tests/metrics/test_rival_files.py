"""Where several files or attempts have one metric, the right one counts, or the other is named."""

import os
from pathlib import Path

import pytest

from ftsweep.metrics.cache import MetricCache
from ftsweep.sweep.recipe import Metric
from tests.support.outputs import attempt_of, trial_in

PRINTED = "step 10 val_loss: 1.4\nstep 20 val_loss: 1.0\n"
STEPS = "step,val_loss\n10,0.3\n20,0.2\n30,0.1\n"
EPOCHS = "epoch,loss,val_loss\n1,1,0.2\n2,1,0.1\n"


def read(folder, *outputs, watched=False):
    """Each output is an attempt's log, and what it appends to files, 100 seconds apart."""
    trial, cache, attempts = trial_in(folder), MetricCache(folder / "cache", Metric()), []
    for number, (log, files) in enumerate(outputs, 1):
        now = started = number * 1000
        for name, text in files.items():
            path, now = Path(trial.dir, name), now + 100
            path.parent.mkdir(exist_ok=True)
            with path.open("a") as file:
                file.write(text)
            os.utime(path, (now, now))
        state = "succeeded" if number == len(outputs) else "failed"
        attempts.append(attempt_of(trial, log, number, state, started=started))
        os.utime(attempts[-1].log, (now, now))
        if watched:
            cache.read(trial, attempts)
    return cache.read(trial, attempts), cache.curves(trial, attempts)


@pytest.mark.parametrize(
    ("files", "metrics", "named"),
    [
        ({"baseline_results.json": '{"val_loss": 3}'}, {"val_loss": 1, "baseline_val_loss": 3}, ""),
        ({"metrics.json": '{"step": 10, "val_loss": 1.4}'}, {"val_loss": 1}, "metrics.json"),
        ({"results.json": '{"val_loss": 3}', "a": "", "b": ""}, {"val_loss": 1}, "results.json"),
        ({"a": "", "b": "", "results.json": '{"val_loss": 3}'}, {"val_loss": 3}, ""),
    ],
    ids=["another model's", "an earlier step's", "written early", "final"],
)
def test_only_final_scores_end_a_curve(tmp_path, files, metrics, named):
    summary, _ = read(tmp_path, (PRINTED, files))
    assert summary.metrics == metrics
    assert "".join(file.partition(":")[0] for file in summary.unread_files) == named


@pytest.mark.parametrize("path", ["{}_metrics.json", "{}/metrics.json", "{}_log.csv", "{}/log.csv"])
def test_each_splits_file_keeps_its_own_metrics(tmp_path, path):
    text = '{{"acc": {}}}' if path.endswith("json") else "step,acc\n5,{}\n"
    values = {"val": 0.7, "test": 0.6, "train": 0.9}
    summary, _ = read(tmp_path, ("", {path.format(s): text.format(v) for s, v in values.items()}))
    assert summary.metrics == {"eval_acc": 0.7, "test_acc": 0.6, "train_acc": 0.9}
    assert not summary.unread_files


@pytest.mark.parametrize(
    ("name", "text"), [("metrics.csv", "step,f1\n5,{}\n"), ("scores.json", '{{"f1": {}}}')]
)
def test_of_two_files_that_disagree_the_loser_is_named(tmp_path, name, text):
    summary, _ = read(tmp_path, ("", {f"fold{n}/{name}": text.format(n) for n in (1, 2)}))
    assert summary.metrics == {"f1": 2}
    assert summary.unread_files == (f"fold1/{name}: its f1, since fold2/{name} has another",)


@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.parametrize(
    ("first", "second", "values"),
    [
        (STEPS, (PRINTED, {}), [1.4, 1]),
        (STEPS, ("", {"events_log.csv": "step,val_loss\n20,5\n"}), [0.3, 5]),
        (STEPS, ("", {"events_log.csv": "step,test_loss\n0,5\n"}), [0.3, 0.2, 0.1]),
        (EPOCHS, ("loss: 2.00\nval_loss: 4.00\n", {}), [4]),
        (EPOCHS, ("", {"b/metrics.csv": "epoch,loss\n1,2\n"}), []),
        ("epoch,val_loss\n1,0.3\n2,0.2\n3,0.1\n", ("", {"metrics.csv": "2,5\n"}), [0.3, 5]),
    ],
    ids=["printed", "resumed", "only tested", "counted", "not yet evaluated", "appended"],
)
def test_a_retry_leaves_no_stale_or_doubled_value(tmp_path, first, second, values, watched):
    summary, curves = read(tmp_path, ("", {"metrics.csv": first}), second, watched=watched)
    assert [value for _, value in curves.get("val_loss", [])] == values
    assert not summary.unread_files


def test_an_earlier_attempts_file_does_not_win_by_its_kind(tmp_path):
    first = {"metrics.jsonl": '{"step": 10, "val_loss": 9}\n{"step": 40, "val_loss": 8}\n'}
    summary, _ = read(tmp_path, ("", first), ("", {"metrics.csv": STEPS}))
    assert summary.metrics == {"val_loss": 0.1}


def test_mmcvs_count_of_validation_batches_is_no_step(tmp_path):
    train = '{"mode": "train", "epoch": 1, "iter": %d, "loss": 1}\n'
    val = '{"mode": "val", "epoch": 1, "iter": 7, "mIoU": %g}\n'
    _, curves = read(tmp_path, (train % 100 + val % 0.3 + train % 200 + val % 0.4, {}))
    assert curves["eval_mIoU"] == [(100, 0.3), (200, 0.4)]
