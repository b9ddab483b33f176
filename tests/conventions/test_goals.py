"""Which way a metric is better, by its name."""

import pytest

from ftsweep.conventions.goals import known_goal

NAMES = {
    "max": "eval_pearson eval_spearmanr eval_matthews_correlation auroc pass@1 win_rate val/mAP_50"
    " mIoU eval_rougeLsum exact_match,strict-match acc_norm ndcg@10 r2 val_MulticlassAUROC f1"
    " BinaryF1Score neg_mean_squared_error error_detection/acc eval_combined_score top1"
    " rewards/margins bertscore_f1 train_samples_per_second gloss_accuracy eval_toxicity_auc"
    " error_detection_f1 recall_at_fpr rewards/mse_reward/mean explained_variance pass_at_1",
    "min": "eval_recipes_loss reward_loss word_perplexity bits_per_byte eval_wer fid_score top1_err"
    " brier_score MeanSquaredError val_rmse loss/pearson_loss calibration_error"
    " neg_log_likelihood NegativeLogLikelihood neg_elbo fpr_at_95_recall err_top5 loss_reward"
    " metricx_score logloss Loss/val",
    None: "entropy kl grad_accum acc_stderr,none loss_scale quality gap mapping passes emissions"
    " Loss/dice forward_pass_time accuracy_drop loss_reduction reward_kl hallucination_score",
}


@pytest.mark.parametrize("goal", NAMES)
def test_a_name_tells_the_goal_or_is_not_known(goal):
    assert [name for name in NAMES[goal].split() if known_goal(name) != goal] == []
