"""What the `tune-benchmark` and `beaker-instruct` presets would send."""

import json
import re
from pathlib import Path

import pytest

from ftsweep.errors import InputError
from tests.support.hosted_previews import documents, previewed, vendor_keeps

# The whole command, with a default for each part that some group changes.
COMMAND = """
{launcher} src/run_s2s.py {train} --do_eval --do_predict --predict_with_generate
--model_name_or_path {model} --data_dir /data/splits/{data} --task_dir /data/tasks
--output_dir /output --overwrite_output_dir --cache_dir ./cache --overwrite_cache
--max_source_length 1024 --max_target_length 128 --generation_max_length {generate}
--max_num_instances_per_task {instances} --max_num_instances_per_eval_task 100
--add_task_name False --add_task_definition {definition} --add_explanation False
--num_pos_examples {positive} --num_neg_examples 0 --tk_instruct {tk}
--per_device_train_batch_size {batch} --per_device_eval_batch_size {eval_batch}
--gradient_accumulation_steps {accumulate} --learning_rate {rate} --num_train_epochs 2
--lr_scheduler_type constant --warmup_steps 0 {precision}
--logging_strategy steps --logging_steps 500
--evaluation_strategy {evaluate} --eval_steps 500 --denser_evaluation {denser}
--save_strategy steps --save_steps 2500 --metric_for_best_model rougeL --greater_is_better True
--disable_tqdm {quiet} --report_to wandb --run_name {name}
"""
BASE = {
    "train": "--do_train",
    "model": "google/t5-xl-lm-adapt",
    "data": "default",
    "generate": 128,
    "instances": 100,
    "definition": True,
    "positive": 2,
    "tk": False,
    "batch": 1,
    "eval_batch": 2,
    "accumulate": 2,
    "rate": "5e-5",
    "evaluate": "steps",
    "denser": True,
    "quiet": True,
    "precision": "--bf16 --deepspeed ds_configs/stage2.config",
}
STAGE3 = {"precision": "--deepspeed ds_configs/stage3.config"}
XXL = {**STAGE3, "eval_batch": 8, "accumulate": 1, "generate": 10, "denser": False}
TK = {"definition": False, "positive": 0, "tk": True}
EVAL = {**TK, "train": "", "evaluate": "no", "quiet": False}
SUPERVISED = {"data": "supervised", "instances": 1000}
CHECKPOINT = {"launcher": "python", "model": "/models/checkpoint-5000", "precision": ""}

# The number of jobs, and how the last one's command differs from the base's.
GROUPS = {
    "num_of_tasks": (5, {"data": "tasks_512"}),
    "num_of_instances": (6, {"instances": 512}),
    "model": (5, {**XXL, "model": "google/t5-xxl-lm-adapt"}),
    "hyper_tuning": (20, {"rate": "1e-3", "accumulate": 16}),
    "encoding": (12, TK),
    "test_sets": (10, {"data": "set_9"}),
    "splits": (3, {"data": "supervised"}),
    "eval_pretrained_models": (84, {**EVAL, **STAGE3, "model": "bigscience/T0"}),
    "eval_ckpt": (24, {**EVAL, **CHECKPOINT, "eval_batch": 4}),
    "supervised": (12, {**TK, **SUPERVISED}),
    "multilingual": (5, {**XXL, **SUPERVISED, "model": "google/mt5-xxl"}),
}


def tasks_of(group):
    return [spec["tasks"][0] for spec in documents(previewed("beaker-instruct", group=group))]


def flag(task, name):
    return task["command"][task["command"].index(f"--{name}") + 1]


@pytest.mark.parametrize("group", GROUPS)
def test_a_group_of_beaker_instruct(group):
    count, changes = GROUPS[group]
    shown = previewed("beaker-instruct", group=group, sets=("backend.cluster=lab/big",))
    specs = documents(shown)
    tasks = [spec["tasks"][0] for spec in specs]
    assert (len(specs), shown.warnings()) == (count, [])
    for spec, task in zip(specs, tasks, strict=True):
        vendor_keeps(spec)
        assert task["constraints"] == {"cluster": ["lab/big"]}
        assert re.fullmatch(rf"beaker-instruct-{group}-.+-\d{{4}}-\d\d-\d\d", spec["description"])
        assert flag(task, "run_name") == spec["description"]
    assert len({spec["description"] for spec in specs}) == count
    parts = {**BASE, "name": specs[-1]["description"], **changes}
    if group != "eval_ckpt":
        assert len({int(flag(task, "master_port")) for task in tasks}) == count
        parts["launcher"] = f"deepspeed --master_port {flag(tasks[-1], 'master_port')}"
    assert tasks[-1]["command"] == COMMAND.format(**parts).split()


def sizes(group, *names):
    return {
        flag(task, "model_name_or_path").split("/")[1].removesuffix("-lm-adapt"): (
            *(int(flag(task, name)) for name in names),
            task["resources"]["gpuCount"],
        )
        for task in tasks_of(group)
    }


def test_the_size_tables():
    train, evaluate = "per_device_train_batch_size", "per_device_eval_batch_size"
    t5 = [(16, 32, 1, 1), (8, 16, 1, 2), (4, 8, 1, 4), (2, 8, 1, 8), (1, 8, 1, 8)]
    assert [*sizes("model", train, evaluate, "gradient_accumulation_steps").values()] == t5
    t5[3] = (1, 8, 2, 8)
    assert [*sizes("multilingual", train, evaluate, "gradient_accumulation_steps").values()] == t5
    assert sizes("eval_pretrained_models", evaluate) == {
        "t5-small": (32, 1),
        "t5-base": (16, 1),
        "t5-large": (8, 1),
        "t5-xl": (4, 1),
        "t5-xxl": (2, 8),
        "T0_3B": (4, 1),
        "T0": (2, 8),
    }


def test_the_first_matching_size_wins():
    shown = previewed("beaker-instruct", group="model", sets=("model=me/small-11b",))
    ((task,),) = (spec["tasks"] for spec in documents(shown))
    assert task["resources"]["gpuCount"] == 1 and "--bf16" in task["command"]


def test_the_encodings_all_differ():
    names = ("add_task_name", "add_task_definition", "add_explanation", "tk_instruct")
    names += ("num_pos_examples", "num_neg_examples")
    assert len({tuple(flag(task, name) for name in names) for task in tasks_of("encoding")}) == 12


def test_a_checkpoint_is_mounted_beside_the_data():
    tasks = tasks_of("eval_ckpt")
    assert {flag(t, "model_name_or_path") for t in tasks} == {"/models/", "/models/checkpoint-5000"}
    assert [mount["mountPath"] for mount in tasks[0]["datasets"]] == ["/data", "/models/"]
    assert tasks[0]["datasets"][1]["source"] == {"beaker": "your-name/instruct-results"}
    assert tasks[0]["resources"] == {"gpuCount": 1}


def test_a_flag_that_the_base_command_lacks_is_an_error():
    with pytest.raises(InputError, match=r"no --learning_rte\. Did you mean learning_rate"):
        documents(previewed("beaker-instruct", group="splits", sets=("learning_rte=1e-4",)))


def test_tune_benchmark():
    shown = previewed("tune-benchmark", name="bench", sets=("backend.organization=org",))
    requests = documents(shown)
    assert (len(requests), shown.warnings()) == (32, [])
    assert len({one["job"]["trainingConfig"]["wandb_run_id"] for one in requests}) == 32
    name = requests[-1]["job"]["name"]
    assert re.fullmatch(r"bench/.*epochs2.*/\d{10}", name)
    assert requests[-1] == {
        "auth": {"organization": "org"},
        "job": {
            "name": name,
            "baseModel": "phi-2",
            "chat_template": "chatml",
            "datasets": [
                {"path": "tatsu-lab/alpaca", "type": "huggingface", "format": "completion"}
            ],
            "resource": {"gpu": "nvidia-a100-80g", "gpuCount": "2", "maxRetries": 1},
            "trainingConfig": {
                "learning_rate": 0.0001,
                "sequence_len": 2048,
                "eval_batch_size": 8,
                "num_epochs": 2,
                "gradient_accumulation_steps": 4,
                "micro_batch_size": 8,
                "hub_model_id": "your-name/tune-benchmark",
                "wandb_project": "bench",
                "wandb_run_id": name.replace("/", "_"),
            },
            "meta": {"metadata": {"modality": 1}},
        },
    }


TUNE = "backend: {kind: tune, payload: p.json}\n"


def test_a_payload_is_patched_by_dotted_path_and_its_auth_is_ignored():
    config = {"lora": {"r": 8, "alpha": 16}, "gone": 1, "wandb_run_id": "shared"}
    job = {"baseModel": "m", "trainingConfig": config, "future": True}
    payload = {"auth": {"organization": "theirs"}, "job": job}
    Path("p.json").write_text(json.dumps(payload), encoding="utf-16")
    shown = previewed(TUNE + "params: {lora: {r: 4}, gone: null, try: '${{ attempt.number }}'}")
    (request,) = documents(shown)
    run = request["job"]["name"].replace("/", "_")
    expected = {"lora": {"r": 4, "alpha": 16}, "try": 1, "wandb_run_id": run}
    assert request["job"]["trainingConfig"] == expected
    assert request["job"]["future"] and "theirs" not in str(request)


def test_what_tune_studio_lacks_is_warned_of():
    Path("p.json").write_text('{"baseModel": "m"}')
    shown = previewed(TUNE + "env: {A: b}\nresources: {time: 1h}")
    fields = {warning.field for warning in shown.warnings()}
    assert fields == {"env", "resources.time", "params.dataset", "resources.gpu"}


@pytest.mark.parametrize(
    ("payload", "more", "words"),
    [
        ('{"job": {\n"a": 1,}}', "", r"p\.json:2: .*not JSON"),
        ('{"job": {"datasets": "x"}}', "", "datasets must be a list"),
        ("{}", "", "needs a base model"),
        ('{"baseModel": "m"}', "resources: {nodes: 2}", "one node"),
        ('{"baseModel": "m"}', "params: {port: '${{ attempt.port }}'}", "no value on Tune Studio"),
        ('{"baseModel": "m", "trainingConfig": {"a": 1}}', "params: {a.b: 2}", "cannot hold b"),
    ],
)
def test_what_cannot_work_on_tune_studio_is_refused(payload, more, words):
    Path("p.json").write_text(payload)
    with pytest.raises(InputError, match=words):
        documents(previewed(TUNE + more))
