"""Small sweeps that other tools get wrong."""

from tests.support.language import commands, grid, one, problem, trials, warnings

EXAMPLE = """
name: lora-search
backend: slurm
run:
  launcher: torchrun
  command: train.py --do_train
  rename: {model: model_name_or_path}
  switches: [bf16]
  resume: {resume_from_checkpoint: "${{ attempt.checkpoint }}"}
resources: {gpu: h100, gpus: 1, cpus: "${{ resources.gpus * 12 }}", mem: 80G, time: 6h}
params: {bf16: true, output_dir: "${{ trial.dir }}"}
grid:
  model: [org/t5-small, org/t5-xxl]
  learning_rate: [1e-5, 3e-5]
zip:
  - {gradient_accumulation_steps: [21, 33], max_steps: [31000, 20000]}
variants:
  encoding:
    plain: {shots: 0}
    instructed: {shots: 2}
rules:
  - when: {model: ["*11b*", "*-xxl*"]}
    set: {resources.gpus: 8, bf16: null, deepspeed: stage3.json}
  - when: learning_rate > 2e-5 and encoding == "plain"
    skip: true
"""


def test_every_part_of_the_language_together(tmp_path):
    made = grid(EXAMPLE)
    assert (made.combinations, made.count, made.gpu_hours()) == (16, 12, 6 * 6 + 6 * 48)
    last = list(made)[-1]
    assert last.name == "t5-xxl_lr3e-5_accum33_instructed"
    assert last.dir == f"{tmp_path}/runs/lora-search/{last.name}"
    assert " ".join(last.argv) == (
        "python3 -m torch.distributed.run --nproc_per_node 8 --rdzv_backend c10d "
        f"--rdzv_endpoint localhost:0 train.py --do_train --output_dir {last.dir} "
        "--model_name_or_path org/t5-xxl --learning_rate 3e-5 --gradient_accumulation_steps 33 "
        "--max_steps 20000 --shots 2 --deepspeed stage3.json"
    )
    assert last.resume.argv == (*last.argv, "--resume_from_checkpoint", "${{ attempt.checkpoint }}")
    assert (last.resources.cpus, last.labels) == (96, {"encoding": "instructed"})
    assert last.params["model"] == "org/t5-xxl"
    assert "bf16" not in last.params
    origins = made.explain(last).origins
    assert [origins[key] for key in ("model", "max_steps", "shots", "resources.gpus", "bf16")] == [
        *("grid", "zip", "variant encoding=instructed", "rule 1", "rule 1, removed")
    ]


def test_paired_lists_of_different_lengths_are_named():
    found = problem("zip:\n  - {lr: [1, 2, 3], steps: [10, 20]}")
    assert "lr has 3, steps has 2" in found.message
    assert (found.file, found.line, found.field) == ("p.yaml", 2, "zip.1")


def test_a_rule_that_removes_a_value_merges_trials():
    text = """
        grid: {optimizer: [adam, sgd], momentum: [0, 0.9]}
        rules: [{when: {optimizer: adam}, set: {momentum: null}}]
    """
    assert commands(text) == [
        "train --optimizer adam",
        "train --optimizer sgd --momentum 0",
        "train --optimizer sgd --momentum 0.9",
    ]
    assert "only in momentum" in warnings(text)["merged-trials"].message


def test_the_request_and_the_process_count_agree():
    for trial in trials(EXAMPLE):
        wanted = 8 if "xxl" in trial.params["model"] else 1
        assert trial.resources.gpus == wanted
        assert trial.argv[trial.argv.index("--nproc_per_node") + 1] == str(wanted)


def test_scalars_that_yaml_1_1_misreads():
    text = """
        grid: {lr: [1e-5, 1.0e-5, 0.00001]}
        params: {save_strategy: no}
        resources:
          time: 12:00:00
    """
    trial = one(text)
    assert trial.argv == ("train", "--save_strategy", "no", "--lr", "1e-5")
    assert trial.resources.seconds == 12 * 3600
    assert "1e-5, 1.0e-5, 0.00001" in warnings(text)["duplicate-value"].message


def test_a_swept_switch():
    text = "run: {command: train, switches: [bf16]}\ngrid: {bf16: [true, false]}"
    assert commands(text) == ["train --bf16", "train"]


def test_one_output_folder_for_thirty_trials():
    found = warnings({"params": {"output_dir": "out"}, "grid": {"seed": range(30)}})
    assert "overwrite" in found["shared-output"].message
    assert "${{ trial.dir }}" in found["shared-output"].remedy


def test_a_rule_that_matches_nothing():
    found = warnings("grid: {model: [t5-3B]}\nrules:\n  - {when: {model: '*3b*'}, set: {a: 1}}")
    assert (found["unused-rule"].line, found["unused-rule"].field) == (3, "rules.1")


def test_a_misspelt_key():
    assert str(problem("params: {a: 1}\ngird: {b: [1]}")) == (
        "p.yaml:2: gird: unknown key. Did you mean grid?"
    )
