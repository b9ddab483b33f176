"""Each trainer's lines give the right numbers at the right steps."""

import io
from math import isnan

import pytest
from tqdm import tqdm

from ftsweep.metrics.stdout.steps import Hints, StepFinder
from tests.support.outputs import WIPE, bar, curves, report, scan, trainer_log


@pytest.mark.parametrize("quoted", [False, True], ids=["version 4", "version 5"])
def test_a_trainer_log_takes_its_steps_from_the_training_bar(quoted):
    scanner = scan(trainer_log(20, every=5, loss=lambda step: 30 - step, quoted=quoted))
    assert curves(scanner)["loss"] == [(5, 25), (10, 20), (15, 15), (20, 10)]
    assert curves(scanner)["eval_loss"] == [(10, 40), (20, 20)]
    summary = scanner.summary(ended=True)
    assert (summary.step, summary.total_steps, summary.progress) == (20, 20, 1)
    assert (summary.metrics["loss"], summary.metrics["train_loss"]) == (10, 7)
    assert (summary.lowest["loss"], summary.highest["loss"]) == (10, 25)


def test_progress_comes_from_the_bar_that_is_still_being_drawn():
    summary = scan(trainer_log(13, total=100), ended=False).summary(ended=False)
    assert (summary.step, summary.progress, summary.seconds_left) == (13, 0.13, 130)


@pytest.mark.parametrize(
    "other",
    [
        bar(3, 9) + "\x1b[A",
        bar(3, 9),
        bar(50, 100, "Map: "),
        bar(50, 100, "Tokenizing train dataset: "),
        bar(50, 100, "Writing model shards: "),
    ],
)
def test_other_bars_are_not_progress(other):
    scanner = scan(trainer_log(13, total=100), "\n", other, "\n", ended=False)
    assert scanner.summary(ended=False).step == 13


def test_a_bar_that_lags_behind_quick_steps_still_gives_exact_steps():
    out = io.StringIO()
    with tqdm(total=40, file=out, mininterval=3600) as progress:
        for step in range(1, 41):
            progress.update()
            if step % 10 == 0:
                progress.write(str({"loss": 1 / step, "epoch": step / 40}), file=out)
    assert curves(scan(out.getvalue()))["loss"] == [(n, 1 / n) for n in (10, 20, 30, 40)]


def test_a_slow_first_step_does_not_hide_the_lag():
    assert curves(scan(bar(1, 40), report(5, 40, loss=2)))["loss"] == [(5, 2)]
    never_redrawn = "".join(f"{bar(n, 40)}{{'loss': {n}}}\n" for n in (1, 2, 3))
    assert curves(scan(never_redrawn))["loss"] == [(1, 1), (2, 2), (3, 3)]


def test_an_evaluation_takes_the_step_of_the_bar_that_is_drawn_after_it():
    written = f"\n{bar(3, 3)}\x1b[A{WIPE}\x1b[A{{'eval_loss': 1, 'epoch': 0.5}}\n{bar(15, 30)}"
    assert curves(scan(trainer_log(14, 30), written))["eval_loss"] == [(10, 20), (15, 1)]


def test_buffered_dictionaries_share_out_the_steps_before_them():
    burst = "".join(f"{{'loss': {9 - n}, 'epoch': 0.{n}}}\n" for n in (1, 2, 3))
    assert curves(scan(bar(30, 100), burst))["loss"] == [(10, 8), (20, 7), (30, 6)]


def test_without_a_bar_steps_are_counted_in_logging_steps():
    lines = [
        "{'loss': 3.0, 'epoch': 0.2}",
        "{'loss': 2.0, 'epoch': 0.4}",
        "{'eval_loss': 2.5, 'epoch': 0.5}",
        "{'loss': 1.0, 'epoch': 0.6}",
    ]
    scanner = scan("\n".join(lines), steps=StepFinder(Hints(logging_steps=10, total_steps=60)))
    assert curves(scanner)["loss"] == [(10, 3), (20, 2), (30, 1)]
    assert curves(scanner)["eval_loss"] == [(25, 2.5)]
    assert scanner.summary(ended=True).progress == 0.5


@pytest.mark.parametrize(
    ("line", "metrics", "step"),
    [
        (
            "{'loss': '0.5', 'memory/max_active (GiB)': '9.5', 'tokens/total': 4096, 'epoch': '1'}",
            {"loss": 0.5, "memory/max_active (GiB)": 9.5, "tokens/total": 4096, "epoch": 1},
            1,
        ),
        (
            "{'loss': np.float32(0.5), 'note': 'a, b: 3', 'rewards/margins': -0.25, 'step': 7}",
            {"loss": 0.5, "rewards/margins": -0.25},
            7,
        ),
        ("2026-01-02T03:04:05.678Z {'loss': 0.5, 'epoch': 2}", {"loss": 0.5, "epoch": 2}, 1),
        (
            "[rank0]:2026-01-02 03:04:05,678 - root - INFO - \x1b[36mstep: 30  \x1b[32mloss:  3.25"
            "  \x1b[33mmemory: 50.50GiB(63.12%)  wps: 1,204,500  \x1b[31mlr: 2.500e-04\x1b[39m",
            {"loss": 3.25, "memory": 50.5, "wps": 1204500, "lr": 2.5e-4},
            30,
        ),
        (
            "[titan] 2026-01-02 03:04:05,678 - root - INFO - step: 8  \x1b[32mloss:  6.5  "
            "\x1b[38;2;180;60;0mgrad_norm:  2.0  tps: 900  mfu: N/A",
            {"loss": 6.5, "grad_norm": 2, "tps": 900},
            8,
        ),
        ("Step 12 | loss:1.75 lr:1e-05 ", {"loss": 1.75, "lr": 1e-5}, 12),
        (bar(12, 50, "2|62|Loss: 1.75: "), {"loss": 1.75}, 62),
        (bar(30, 50, "Epoch 2: ", more=", v_num=1, train_loss=0.75"), {"train_loss": 0.75}, 130),
        (bar(30, 50, more=", loss=0.75, lr=1e-3"), {"loss": 0.75, "lr": 0.001}, 30),
        (
            '{"current_steps": 9, "total_steps": 90, "loss": 1.5, "elapsed_time": "0:01:00"}',
            {"loss": 1.5},
            9,
        ),
        ('INFO {"step": 4, "metrics": {"loss": 2, "ok": true}}', {"loss": 2}, 4),
        ('{"accuracy": 0.75}', {"accuracy": 0.75}, None),
        ('{"step": 4, "split": "val", "loss": 2}', {"eval_loss": 2}, 4),
        ("Epoch [1/3], Step [20/90], Loss: 0.25", {"loss": 0.25, "epoch": 1}, 20),
        (
            "Epoch 1/3, Train Loss: 0.5, Train Acc: 80.5%, Val Loss: 0.75, Val Acc: 75.0%",
            {"loss": 0.5, "acc": 80.5, "eval_loss": 0.75, "eval_acc": 75, "epoch": 1},
            1,
        ),
        (
            "step 20 | train - loss: 1 acc: 2 | val - loss: 3 acc: 4 | lr: 5",
            {"loss": 1, "acc": 2, "eval_loss": 3, "eval_acc": 4, "lr": 5},
            20,
        ),
        ("step 20 val loss: 3, train loss: 1", {"loss": 1, "eval_loss": 3}, 20),
        ("validate step: 20  loss: 3  tps: 9", {"eval_loss": 3, "eval_tps": 9}, 20),
        ("step: 20 loss: 1.5 aux loss: 0.25", {"loss": 1.5, "aux_loss": 0.25}, 20),
        ("step: 20 kl loss: 0.25 total loss: 2", {"loss": 2, "kl_loss": 0.25}, 20),
        ("kit - INFO - Iter(train) [ 300/900]  lr: 0.5  loss: 1.5", {"lr": 0.5, "loss": 1.5}, 300),
        ("Epoch(train) [1][ 30/90]  loss: 1.5", {"loss": 1.5, "epoch": 1}, 30),
        ("Train: [0/30][80/900]\ttime 1 (2)\tloss 6.1 (6.5)", {"loss": 6.5, "epoch": 0}, 80),
        ("Train: 0 [  50/900 (  6%)]  Loss: 6.1 (6.5)", {"loss": 6.5, "epoch": 0}, 50),
        (
            "Test set: Average loss: 2.00, Accuracy: 9/10 (90%)",
            {"test_loss": 2, "test_accuracy": 90},
            None,
        ),
        ("INFO: - Train scores: accuracy: 0.85 ; loss: 0.44", {"accuracy": 0.85, "loss": 0.44}, 1),
        ("INFO: - Eval scores : f1: 0.75 ; loss: 0.63", {"eval_f1": 0.75, "eval_loss": 0.63}, None),
        ("{'loss': 2, 'global_step/max_steps': '30/90'}", {"loss": 2}, 30),
        ('{"loss": 2, "global_step/max_steps": "30/90"}', {"loss": 2}, 30),
        ('{"valid_loss": "2", "valid_num_updates": "30"}', {"valid_loss": 2}, 30),
        ("valid | epoch 3 | loss 2 | num_updates 30", {"eval_loss": 2, "epoch": 3}, 30),
        (
            " validation loss at iteration 30 | lm loss value: 2.0E+00 | lm loss PPL: 7.4E+00 |",
            {"eval_loss": 2, "eval_ppl": 7.4},
            30,
        ),
        (
            " validation loss at the end of training for test data | lm loss value: 2.0E+00 |",
            {"test_loss": 2},
            None,
        ),
        (
            "*** Evaluating, Epoch 1/1 ***\ngap: 3, loss: 0.97",
            {"eval_gap": 3, "eval_loss": 0.97},
            None,
        ),
        ("*** Test results ***\nINFO -   f1 = 1\n  loss = 2", {"test_f1": 1, "test_loss": 2}, None),
        ("Validating\nloss: 0.75\nloss: 0.25", {"eval_loss": 0.75, "loss": 0.25}, 1),
        ("Validating\nstep 5 loss: 0.25", {"loss": 0.25}, 5),
        ("Test: [9/9]\tTime 0.6 (0.6)\tLoss 3.25 (3.75)", {"test_loss": 3.75}, None),
        ("INFO - Val. Total Loss: 0.25", {"eval_loss": 0.25}, None),
        ("Mean eval loss: 0.25\nTotal eval loss: 250.25", {"eval_loss": 0.25}, None),
        ("INFO:fit:Evaluation Results:\nINFO:fit:   Loss: 0.25", {"eval_loss": 0.25}, None),
        ("Validation perplexity: 1.5", {"eval_perplexity": 1.5}, None),
        ("ep: 2, batch: 20, loss: 0.25", {"ep": 2, "batch": 20, "loss": 0.25, "epoch": 2}, 1),
        ("step 20 loss: 0.5\nEpoch 1 done | Avg Loss: 0.75", {"loss": 0.75, "epoch": 1}, 20),
        ("step=1,000 loss=0.5", {"loss": 0.5}, 1000),
        ("iter 10: loss 4.25, time 98.1ms, mfu 12.5%", {"loss": 4.25, "mfu": 12.5}, 10),
        ("step 250: train loss 2.5, val loss 2.75", {"loss": 2.5, "eval_loss": 2.75}, 250),
        (
            "step 7 | train_loss 1.5 | lr 3e-4 | grad_norm 2 | val_acc 0.5",
            {"train_loss": 1.5, "lr": 3e-4, "grad_norm": 2, "val_acc": 0.5},
            7,
        ),
        ("Epoch 2 batch 30 Loss 0.5", {"loss": 0.5, "epoch": 2}, 1),
        ("step 20: saved the model with loss 0.5", {}, None),
        ("step 20: loss scale 4096, loss 3rd", {}, None),
        ("label smoothing loss 0.1", {}, None),
        ("Validation Loss: 7.25", {"eval_loss": 7.25}, None),
        ("Final val_loss: 7.25", {"val_loss": 7.25}, None),
        ("train Loss: 0.25 Acc: 0.75", {"loss": 0.25, "acc": 0.75}, 1),
        ("[1,  2000] loss: 0.25", {"loss": 0.25}, 1),
        ("90/90 - 3s - 2ms/step - loss: 0.50 - val_loss: 1.5", {"loss": 0.5, "val_loss": 1.5}, 1),
        ("step 5 loss: tensor(0.5, device='cuda:0', grad_fn=<Nll>)", {"loss": 0.5}, 5),
        ("Epoch 5 loss_train: 0.5 loss_val: 1.5", {"loss": 0.5, "eval_loss": 1.5, "epoch": 5}, 1),
        ("iter 8 step 2 | loss train: 0.5, val: 1.5 |", {"loss": 0.5, "eval_loss": 1.5}, 8),
        (bar(30, 50, "loss: 0.75: "), {"loss": 0.75}, 30),
        (
            "step 5 Train Loss: 1, Val Loss: 2, Test Loss: 3",
            {"loss": 1, "eval_loss": 2, "test_loss": 3},
            5,
        ),
        ('{"step": 4, "split": "test", "loss": 2}', {"test_loss": 2}, 4),
        ("step 5: val_loss: 2, best val_loss: 1", {"val_loss": 2, "best_val_loss": 1}, 5),
        ("[test-run] /data/val/x step 500 loss: 0.5", {"loss": 0.5}, 500),
        ("Namespace(loss=1.0, lr=0.1, step=10)", {}, None),
        ("loss: 1.0", {}, None),
        ("    loss: 0.25", {}, None),
        ("  test_loss: 0", {}, None),
        ("    total, loss = 0, f(x)", {}, None),
        ("Initial val loss: 4.0", {}, None),
        ("No improvement over previous val_loss: 0.9", {}, None),
        ("Saved val_loss=0.9.pt", {}, None),
        ("INFO:run:🏁 Final eval loss: 2.25", {"eval_loss": 2.25}, None),
        ("WARNING: step 101: loss nan, skipping batch", {}, None),
        ("Loaded checkpoint from step 100 (loss 3.0)", {}, None),
        ("Step 2: total loss 500 dollars", {}, None),
        ("Sample at step 3: a net loss 45 million", {}, None),
        ("12:00:01 - INFO - Validation loss: 7.00", {"eval_loss": 7}, None),
        ("Test: [48/48]  Loss: 1.25 ( 2.5)", {"test_loss": 2.5}, None),
        ("step 2 | loss: 1 | New best! val_loss: 2", {"loss": 1, "val_loss": 2}, 2),
        ("step 2 | val_acc: 0.5 (best 0.9) | loss: 3", {"val_acc": 0.5, "loss": 3}, 2),
        ("Metrics(step=1, loss=3.0)", {"loss": 3}, 1),
        ("[val/wiki] step 3 loss: 9", {"eval_loss": 9}, 3),
        ("INFO [trainer.eval] step 3 loss: 9", {"eval_loss": 9}, 3),
        ("z_loss=0.001,", {}, None),
        ("{'lr': 0.001, 'eval_steps': 10, 'model': 'small'}", {}, None),
        ('{"train_batch_size": 8, "gradient_accumulation_steps": 2}', {}, None),
        ("[deepspeed] OVERFLOW! Skipping step. Attempted loss scale: 4096", {}, None),
    ],
)
def test_one_line(line, metrics, step):
    summary = scan(line).summary(ended=True)
    assert (summary.metrics, summary.step) == (metrics, step)


def test_a_closing_loss_without_a_step_does_not_extend_the_curve():
    scanner = scan("step 1 loss: 3\nstep 2 loss: 2\nTrain loss: 2.5\nValidation loss: 4\n")
    assert curves(scanner) == {"loss": [(1, 3), (2, 2)], "eval_loss": [(2, 4)]}


@pytest.mark.parametrize(
    ("wanted", "line", "metrics"),
    [
        ("val_acc", "step 5 val_acc: 0.25", {"val_acc": 0.25}),
        ("val_acc", "Validation Accuracy: 91.5%", {"eval_accuracy": 91.5}),
        ("bleu", "BLEU=31.5", {"BLEU": 31.5}),
        ("val_acc", "target_acc=0.9", {}),
        ("accuracy", "Majority baseline accuracy: 0.5", {}),
        ("acc", "Batch size 8, grad acc 4, lr 1e-4", {}),
    ],
)
def test_the_sweeps_own_metric_needs_no_loss_beside_it(wanted, line, metrics):
    assert scan(line, wanted=wanted).summary(ended=True).metrics == metrics
    unasked = metrics if wanted == "val_acc" else {}  # a validation accuracy is always read
    assert scan(line).summary(ended=True).metrics == unasked


def test_a_name_with_a_pattern_comes_from_nowhere_else():
    scanner = scan("FINAL acc=1\nstep 2 acc: 0.1", wanted="acc", patterns={"acc": "FINAL acc=(.)"})
    assert scanner.summary(ended=True).metrics == {"acc": 1}


def test_a_bars_label_does_not_rewind_a_run_that_states_its_steps():
    scanner = scan("step 100 loss: 3\n", bar(1, 3, "loss: 8: "), "\n")
    assert curves(scanner)["loss"] == [(100, 3)]


def test_a_pattern_that_leaves_out_the_exponent_still_reads_it():
    scanner = scan("err=3.5e-05 done", patterns={"err": "err=([0-9.]+)"})
    assert scanner.summary(ended=True).metrics == {"err": 3.5e-5}


def test_bare_nan_is_read_in_both_notations():
    for line in ("{'loss': 1.5, 'grad_norm': nan}", '{"loss": 1.5, "grad_norm": NaN}'):
        assert isnan(scan(line).summary(ended=True).metrics["grad_norm"])


def test_torchtitan_validation_stays_out_of_the_training_curve():
    fork = scan(
        "step: 100  loss:  3.0\n",
        *(f"context: valid  step: {n}  loss:  {n}.0\n" for n in (1, 2, 6)),
        "step: 101  loss:  2.5\nTraining completed\n",
    )
    assert curves(fork) == {"loss": [(100, 3), (101, 2.5)], "eval_loss": [(100, 3)]}
    upstream = scan("step: 5  loss:  3.0\n\x1b[33mvalidate step: 5  \x1b[32mloss:  4.0\n")
    assert curves(upstream) == {"loss": [(5, 3)], "eval_loss": [(5, 4)]}


def test_lightning_counts_across_epochs_and_logs_each_validation_once():
    log = ""
    for epoch, validated in enumerate(("", ", val_loss=0.9", ", val_loss=0.8")):
        for step in (5, 10):
            log += bar(step, 10, f"Epoch {epoch}: ", more=f", train_loss={9 - epoch}{validated}")
        log += "\n" + bar(2, 4, "Validation DataLoader 0: ", more=", loss=5") + "\n"
    scanner = scan(log, steps=StepFinder(Hints(epochs=6)))
    assert [step for step, _ in curves(scanner)["train_loss"]] == [5, 10, 15, 20, 25, 30]
    assert curves(scanner)["val_loss"] == [(15, 0.9), (25, 0.8)]
    assert "loss" not in curves(scanner)
    assert scanner.summary(ended=True).progress == 0.5


def test_steps_that_start_again_with_each_epoch_go_on_counting():
    def epoch(n):
        return "".join(f"Epoch [{n}/3], Step [{step}/9], Loss: {n}{step}\n" for step in (4, 8))

    scanner = scan(epoch(1), epoch(2))
    scanner.next_attempt()
    scanner.feed(epoch(3).encode())
    assert curves(scanner)["loss"] == [(4, 14), (8, 18), (13, 24), (17, 28), (22, 34), (26, 38)]
    assert scanner.summary(ended=False).total_steps == 27
    running = scan("epoch 1 step 4 loss: 2\nepoch 2 step 8 loss: 1\n")
    assert curves(running)["loss"] == [(4, 2), (8, 1)]


def test_an_unlabelled_bar_for_each_epoch_goes_on_counting():
    log = "".join(bar(n, 4, more=f", loss={e}{n}") for e in (1, 2) for n in (2, 4))
    assert curves(scan(log))["loss"] == [(2, 12), (4, 14), (6, 22), (8, 24)]


@pytest.mark.parametrize("prefixes", [("[rank0]:", "[rank1]:"), ("0: ", "1: "), ("", "")])
@pytest.mark.parametrize("line", ["step: {0}  loss:  {0}.5", "{{'loss': {0}.5, 'epoch': {0}}}"])
def test_several_ranks_give_one_curve(prefixes, line):
    log = "".join(f"{prefix}{line.format(n)}\n" for n in (1, 2, 3) for prefix in prefixes)
    assert curves(scan(log))["loss"] == [(1, 1.5), (2, 2.5), (3, 3.5)]


def test_the_wandb_summary_only_fills_gaps():
    rows = [
        "Run history:",
        "  train/loss █▄▂▁",
        "",
        "Run summary:",
        "                     eval/loss 0.75",
        "                         model big-one",
        "             train/global_step 640",
        "           train/learning_rate 0.0",
        "train/train_samples_per_second 12.5",
        "                            +3 ...",
        "",
        "Synced 5",
    ]
    block = "".join(f"\x1b[34m\x1b[1mwandb\x1b[0m: {row}\n" for row in rows)
    summary = scan("{'loss': 1.0, 'learning_rate': 2e-06}\n", block).summary(ended=True)
    gaps = {"eval_loss": 0.75, "train_samples_per_second": 12.5}
    assert summary.metrics == {"loss": 1, "learning_rate": 2e-6, **gaps}
    assert summary.step == 640


def test_a_closing_metrics_block_is_read():
    block = "***** eval metrics *****\n  eval_rougeL  =   41.25\n  eval_runtime = 0:01:02.50\n"
    scanner = scan(trainer_log(10), bar(2, 2), "\n", block, "  done = yes\n")
    assert curves(scanner)["eval_rougeL"] == [(10, 41.25)]
    assert curves(scanner)["eval_runtime"] == [(10, 62.5)]


def test_patterns_read_lines_that_are_not_recognised():
    patterns = {"accuracy": r"acc=([0-9.]+)"}
    counted = scan("\x1b[1macc=\x1b[0m0.5\nacc=0.5\nacc=.\nfinal acc=0.75.\n", patterns=patterns)
    assert curves(counted) == {"accuracy": [(1, 0.5), (2, 0.5), (3, 0.75)]}
    stated = scan("step 20 acc=0.5\nstep 40 acc=0.6\n", patterns=patterns)
    assert curves(stated) == {"accuracy": [(20, 0.5), (40, 0.6)]}
    assert stated.summary(ended=True).step == 40
    beside = scan(trainer_log(6, total=9), "\nacc=0.9\n", patterns=patterns)
    assert curves(beside)["accuracy"] == [(6, 0.9)] and len(curves(beside)["loss"]) == 3


def test_a_step_pattern_places_the_other_patterns():
    patterns = {"step": r"update #(\d+)", "wer": r"WER (\S+)"}
    scanner = scan("update #50\nWER 30\nupdate #100\nWER 20\n", patterns=patterns)
    assert curves(scanner) == {"wer": [(50, 30), (100, 20)]}


def losses(*pairs):
    return "".join(
        bar(n, 50) + report(n, 50, loss=float(loss), grad_norm=float(norm), epoch=n / 50)
        for n, (loss, norm) in enumerate(pairs, 1)
    )


@pytest.mark.parametrize(
    ("log", "live", "ended"),
    [
        (losses((2, 1), (0, "nan"), (0, "nan")), True, True),
        (losses((2, 1), ("nan", 1), ("inf", 1)), True, True),
        (losses((2, 1), (0, "nan")), False, True),
        (losses((2, 1), (0, "nan")) + WIPE + "{'eval_loss': 'nan', 'epoch': '1'}\n", True, True),
        ("{'loss': 0.0, 'epoch': 1}\n{'eval_loss': nan, 'epoch': 1}\n", True, True),
        (losses((2, "inf"), (2, "nan"), (1.9, "inf"), (1, 1)), False, False),
        (losses((2, 1), (0, "inf"), (1, 1), ("nan", "nan"), (1, 1)), False, False),
        (losses((2, 1), (0, 0), (0, 0)), False, False),
        (
            "step: 1  loss: 2.0\n" + "step: 2  loss: nan\n" * 2 + "step: 3  loss: 1.0\n",
            False,
            False,
        ),
    ],
    ids=[
        "zero beside nan",
        "non-finite",
        "one bad loss and no more",
        "evaluation agrees",
        "no gradient norm",
        "fp16 finding its scale",
        "single overflows",
        "a true zero",
        "one overflow on two ranks",
    ],
)
def test_divergence(log, live, ended):
    assert scan(log, ended=False).summary(ended=False).diverged is live
    assert scan(log).summary(ended=True).diverged is ended


def test_a_requeue_in_the_same_log_drops_the_dead_branch():
    before = trainer_log(8, total=20, loss=lambda step: 1 if step > 4 else 5)
    scanner = scan(before, "\n", trainer_log(6, total=20, first=5, loss=lambda step: 3))
    assert curves(scanner)["loss"] == [(2, 5), (4, 5), (6, 3)]
    assert scanner.summary(ended=True).lowest["loss"] == 3


def test_a_long_curve_is_thinned_but_keeps_its_ends_and_extremes():
    log = "".join(f"{{'step': {n}, 'loss': {0.5 if n == 4321 else n}}}\n" for n in range(1, 10_001))
    points = curves(scan(log))["loss"]
    assert 1000 < len(points) < 2100
    assert (points[0], points[-1]) == ((1, 1), (10_000, 10_000))
    assert [point for point in points if point[0] != point[1]] == [(4321, 0.5)]
