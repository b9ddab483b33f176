"""Which way a metric is better, where its name tells.

The words are those of `evaluate`, torchmetrics, scikit-learn, lm-eval, TRL and the COCO tools. A
name is split into words, so `eval/mAP_50` has `eval`, `map` and `50`, and the first row with a
match decides. A word that can go either way, such as `entropy` or `kl`, is in no row.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Literal

Goal = Literal["min", "max"]

_ROWS: tuple[tuple[Goal | None, str], ...] = (
    # The spread of a score, its weight or a count: no score itself.
    (None, "stderr|std|stddev|loss scale|loss weight|rewards? rejected"),
    ("max", "neg (?:mean|log|root|median|brier|max)|per sec(?:ond)?"),
    (
        "min",
        "[a-z]*loss(?:es)?|errors?|err|nll|ppl|perplexity|cross entropy|bpb|bpc|bits per"
        "|r?mse|mae|r?msle|[sw]?mape|mase|deviance|brier|ece|crps|[wctd]er|eer|wil|fpr|fnr"
        "|fid|kid|fvd|lpips|distance|davies bouldin|toxicity|regret|false (?:positive|negative)"
        "|runtime|latency",
    ),
    (
        "max",
        "acc|accuracy|accuracies|f 1|f 2|fbeta|fscore|fmeasure|precision|recall|sensitivity"
        "|specificity|auc|auroc|auprc|aupr|m?ap|m?iou|[ma]acc|m?dice|jaccard|kappa|mcc"
        "|matthews|pearsonr?|spearmanr?|kendall|kendalltau|corr|corrcoef|correlation|r 2"
        "|explained variance|(?:sacre|google)?bleu|bleurt|gleu|rouge[a-z]*|meteor|chrf|comet"
        "|cider|spice|sari|mauve|bertscore|match|em|pass|maj|win rate|winrate|success|solved"
        "|resolved|ndcg|mrr|hits?|hit rate|psnr|ssim|snr|sdr|pesq|stoi|silhouette|nmi|top [15]"
        "|mc [12]|rewards?|returns?|rew|likelihood|elbo|mfu|tps|wps|tflops|throughput",
    ),
)
_PATTERNS = [(goal, re.compile(rf"\b(?:{words})\b")) for goal, words in _ROWS]
_WORD = re.compile(r"[a-z]+|\d+")
_CAMEL = re.compile(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_SCORE = re.compile(r"\bscores?\b")


@lru_cache(1024)
def known_goal(name: str) -> Goal | None:
    """Which way a metric is better. None for a name that does not tell.

    The last part of a path is asked first: `error_detection/acc` is an accuracy.
    """
    for text in (name.rpartition("/")[2], name):
        words = " ".join(_WORD.findall(f"{text} and {_CAMEL.sub(' ', text)}".lower()))
        for goal, pattern in _PATTERNS:
            if pattern.search(words):
                return goal
    return "max" if _SCORE.search(words) else None


def usual_goal(name: str) -> Goal:
    """Which way a metric is better, judging by its name. Lower, where that does not tell."""
    return known_goal(name) or "min"
