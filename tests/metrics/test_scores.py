"""An evaluator's JSON results become scores, with its own word on their direction."""

import json
import os

from ftsweep.metrics.files.scores import Scores, read_scores

LM_EVAL = {
    "results": {
        "sums": {"alias": "sums", "acc,none": 0.5, "acc_stderr,none": "N/A", "drift,strict": 3}
    },
    "higher_is_better": {"sums": {"acc": True, "drift": False}},
    "config": {"batch_size": 8},
    "date": 1e9,
}


def test_lm_evals_results_are_named_by_task(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/results_2026.json").write_text(json.dumps(LM_EVAL))
    assert read_scores(str(tmp_path)) == Scores(
        {"sums/acc": 0.5, "sums/drift,strict": 3}, {"sums/acc": "max", "sums/drift,strict": "min"}
    )


def test_the_newest_whole_file_wins_and_older_ones_can_be_left_out(tmp_path):
    texts = ['{"old": 1}', '{"f1": 1, "by": {"cat": 4}}', '{"f1": 2}', '{"f1": 3', "[5]"]
    for n, text in enumerate(texts):
        (path := tmp_path / f"{9 - n}.json").write_text(text, encoding="utf-16")
        os.utime(path, (n, n))
    assert read_scores(str(tmp_path), since=1).values == {"f1": 2, "by/cat": 4}
