"""axolotl and Beaker files, telling formats apart, and the command itself."""

import json
from pathlib import Path

import pytest
import yaml

from ftsweep.errors import InputError
from ftsweep.service.starting.import_preset import detect, import_text

BASE = "base_model: org/small\nlora_r: 4\noutput_dir: out\nfsdp_config: {offload: true, wrap: a}\n"


def configs(imported, sweep):
    Path("base.yml").write_text(BASE)
    trials = imported(sweep, base="base.yml").trials
    assert all(trial.argv == ("axolotl", "train", trial.config_path) for trial in trials)
    found = [yaml.safe_load(trial.config) for trial in trials]
    assert [config["output_dir"] for config in found] == [trial.dir for trial in trials]
    return found


def test_axolotl_pairs_move_together(imported):
    found = configs(imported, "lora_r: [8, 16]\n_: [{a: 1, b: x}, {a: 2, b: z}]")
    assert [(c["base_model"], c["lora_r"], c["a"], c["b"]) for c in found] == [
        ("org/small", rank, *pair) for rank in (8, 16) for pair in ((1, "x"), (2, "z"))
    ]


def test_axolotl_pairs_beat_ordinary_keys(imported):
    found = configs(imported, "lora_r: [8, 16]\n_: [{a: 1}, {a: 2, lora_r: 64}]")
    assert sorted((c["a"], c["lora_r"]) for c in found) == [(1, 8), (1, 16), (2, 64)]


def test_axolotl_replaces_a_mapping_whole(imported):
    found = configs(imported, "fsdp_config: [{wrap: b}, {shard: 2}]")
    assert [config["fsdp_config"] for config in found] == [{"wrap": "b"}, {"shard": 2}]


def test_axolotl_refusals():
    with pytest.raises(InputError) as caught:
        import_text("lora_r: [8]")
    assert caught.value.problems[0].code == "needs_base"
    with pytest.raises(InputError, match="adapter: must be a list"):
        import_text("lora_r: [8]\nadapter: lora", base="base.yml")


OLD_SPEC = """version: v2-alpha
tasks:
  - name: summarise
    image: {beaker: lab/trainer}
    command: [deepspeed, --master_port, 10001, t.py, --do_train, --model_name, t5, --lr, 5e-05]
    envVars: [{name: WATCH, value: false}, {name: HF_TOKEN, secret: hub}]
    datasets: [{mountPath: /data, source: {beaker: lab/corpus}}]
    result: {path: /output}
    resources: {gpuCount: 2}
    context: {cluster: lab/big, priority: high}
"""
NEW_SPEC = """version: v2
budget: lab/money
tasks:
  - image: {docker: python}
    command: [bash, -c]
    arguments: ["cd /src && python t.py --lr 1"]
    result: {path: /results}
    resources: {gpuCount: 1, memory: 64 GiB, sharedMemory: 10GiB}
    constraints: {cluster: [lab/a, lab/b]}
    timeout: 1h30m
"""


def first_task(cli, text):
    Path("spec.yaml").write_text(text)
    cli("import", "spec.yaml", "-o", "p.yaml")
    (trial,) = json.loads(cli("preview", "p.yaml", "--format", "json").stdout)["trials"]
    return trial["params"], trial["request"], trial["request"]["tasks"][0]


def test_an_old_beaker_spec(cli):
    params, spec, task = first_task(cli, OLD_SPEC)
    assert params == {"do_train": True, "model": "t5", "lr": 5e-5}
    assert task["command"][0] == "deepspeed"
    assert task["command"][-6:] == ["t.py", "--do_train", "--model_name", "t5", "--lr", "5e-05"]
    assert (spec["version"], task["constraints"]) == ("v2", {"cluster": ["lab/big"]})
    assert {"name": "WATCH", "value": "false"} in task["envVars"]
    assert {"name": "HF_TOKEN", "secret": "hub"} in task["envVars"]
    original = yaml.safe_load(OLD_SPEC)["tasks"][0]
    for key in ("image", "datasets", "result", "resources"):
        assert task[key] == original[key]


def test_a_new_beaker_spec_keeps_fields_that_presets_lack(cli):
    params, spec, task = first_task(cli, NEW_SPEC)
    assert (params, spec["budget"], task["timeout"]) == ({"lr": 1}, "lab/money", "1h30m")
    assert task["resources"] == {"gpuCount": 1, "memory": "64GiB", "sharedMemory": "10GiB"}
    assert (task["image"], task["result"]) == ({"docker": "python"}, {"path": "/results"})
    assert "cd /src" in task["command"][2]


def test_a_pasted_beaker_spec_lists_what_it_loses(imported):
    script = "python t.py --id $BEAKER_JOB_ID"
    result = imported(NEW_SPEC.replace("cd /src && python t.py --lr 1", script))
    assert result.argv == ["bash", "-c", script]
    assert "Not honoured: resources.sharedMemory" in result.notes


WANDB = "program: t.py\nmethod: grid\nparameters: {x: {values: [1, 2]}}\n"


@pytest.mark.parametrize(
    ("text", "format"),
    [
        ("python t.py --note 'a: b'", "command"),
        ("my-trainer --lr 1", "command"),
        ("#!/bin/sh\n#SBATCH -N 1\npython t.py", "sbatch"),
        (WANDB, "wandb"),
        (json.dumps({"sweep": yaml.safe_load(WANDB)}), "wandb"),
        ("hydra: {sweeper: {params: {a: '1,2'}}}", "hydra"),
        ("# ranks\nlora_r: [1, 2]", "axolotl"),
        (OLD_SPEC, "beaker"),
        ("run:\n  command: python t.py --x 1", None),
        ('[run]\ncommand = "python t.py --x 1"', None),
        ("zip: [{a: [1]}]", None),
        ("Buy milk.", None),
        ("", None),
    ],
)
def test_detection(text, format):
    assert detect(text) == format


def test_the_command_keeps_notes_off_stdout_and_replaces_no_file(cli):
    Path("w.yaml").write_bytes((WANDB + "job: x\n").replace("\n", "\r\n").encode("utf-16"))
    done = cli("import", "w.yaml")
    assert yaml.safe_load(done.stdout)["grid"] == {"x": [1, 2]}
    assert "note: Not honoured: job." in done.stderr
    assert "# - Not honoured: job." in done.stdout

    cli("import", "-", "-o", "p.toml", input=WANDB)
    assert "--force" in cli("import", "--command", "python t.py", "-o", "p.toml", ok=2).stderr
    assert json.loads(cli("preview", "p.toml", "--format", "json").stdout)["count"] == 2


def test_a_file_in_the_wrong_place_is_explained(cli):
    Path("w.yaml").write_text(WANDB)
    assert "ftsweep import w.yaml" in cli("preview", "w.yaml", ok=2).stderr
    Path("other.yaml").write_text("colour: red\n")
    assert "Expected a command line, an sbatch script" in cli("import", "other.yaml", ok=2).stderr
