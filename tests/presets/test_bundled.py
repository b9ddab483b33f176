"""The bundled presets for users' own trainers, and the schema."""

import json
import shlex
import tomllib
from pathlib import Path

import jsonschema
import pytest

from ftsweep.language.files import bundled_folder, read_preset
from ftsweep.language.preset import dump_preset, parse_preset
from ftsweep.language.schema import json_schema
from ftsweep.language.values import plain
from ftsweep.sweep.trial import Resources
from tests.support.language import bundled, trials, warnings

FOLDER = Path(bundled_folder())
TORCHRUN = (
    "python3 -m torch.distributed.run --nproc_per_node %d "
    "--rdzv_backend c10d --rdzv_endpoint localhost:0"
)
TITAN = f"{TORCHRUN % 6} --local-ranks-filter 0 --role rank --tee 3 train.py --job.config_file"
LAST = {
    "local-harness": (
        2,
        "python3 -m torch.distributed.launch --nproc_per_node 3 --master_port "
        "'${{ attempt.port }}' main.py --model_path=bigcode/starcoderbase-1b "
        "--dataset_name=nuprl/MultiPL-T --split=lua --output_dir=DIR --seq_length=2048 --epochs=3 "
        "--batch_size=2 --gradient_accumulation_steps=8 --num_workers=12 --bf16 --no_fp16 "
        "--learning_rate=3e-5",
    ),
    "torchtitan-slurm": (
        4,
        f"{TITAN} train_configs/llama3.2_1b.toml --job.dump_folder DIR --optimizer.lr 3e-4 "
        "--training.gradient_accumulation_steps 33 --training.steps 20000",
    ),
    "torchtitan-toml": (4, f"{TITAN} DIR/trial-config.toml"),
    "torchtitan": (
        2,
        f"{TORCHRUN % 8} --local-ranks-filter 0 --role rank --tee 3 --module torchtitan.train "
        "--module sweep_recipe --config trial --output-dir DIR",
    ),
    "lightning": (
        3,
        "srun --ntasks-per-node=2 --kill-on-bad-exit=1 --export=ALL python3 train.py fit "
        "--trainer.devices 2 --trainer.num_nodes 1 --trainer.default_root_dir DIR "
        "--trainer.max_epochs 3 --model.learning_rate 1e-3",
    ),
    "hf-trainer": (
        6,
        f"{TORCHRUN % 1} run_clm.py --do_train --do_eval --model_name_or_path "
        "HuggingFaceTB/SmolLM2-360M --dataset_name roneneldan/TinyStories --output_dir DIR "
        "--run_name lr1e-4_bs8 --bf16 True --eval_strategy steps --eval_steps 200 "
        "--gradient_accumulation_steps 8 --learning_rate 1e-4 --per_device_train_batch_size 8",
    ),
    "trl": (
        4,
        "trl sft --model_name_or_path Qwen/Qwen2.5-0.5B --dataset_name trl-lib/Capybara "
        "--output_dir DIR --use_peft True --lora_alpha 64 --lora_target_modules q_proj v_proj "
        "--learning_rate 2e-4 --lora_r 32",
    ),
    "axolotl": (4, "axolotl train DIR/trial-config.yml"),
    "llama-factory": (
        4,
        "llamafactory-cli train examples/train_lora/qwen3_lora_sft.yaml dataset=alpaca_en_demo "
        "output_dir=DIR overwrite_output_dir=false learning_rate=1e-4 lora_rank=16",
    ),
    "torchtune": (
        4,
        "tune run lora_finetune_single_device --config llama3_2/1B_lora_single_device "
        "output_dir=DIR optimizer.lr=3e-4 model.lora_rank=64 model.lora_alpha=128",
    ),
    "hydra": (
        6,
        "python3 train.py hydra.mode=RUN hydra.run.dir=DIR +tag=sgd_lr1e-3_momentum0.9 "
        "optimizer=sgd optimizer.lr=1e-3 optimizer.momentum=0.9",
    ),
}


@pytest.mark.parametrize("name", LAST)
def test_count_and_last_command(name):
    count, command = LAST[name]
    found = trials(bundled(name))
    assert len(found) == count
    assert list(found[-1].argv) == [w.replace("DIR", found[-1].dir) for w in shlex.split(command)]
    codes = {code for code in warnings(bundled(name)) if not code.startswith("missing-")}
    assert codes == ({"merged-trials"} if name == "hydra" else set())


@pytest.mark.parametrize("name", [*LAST, "sft", "demo", "demo-evaluated"])
def test_every_starter_resumes_unless_that_is_up_to_the_application(name):
    assert (trials(bundled(name))[0].resume is None) is (name == "hydra")


def test_torchtitan_gets_its_resources_and_a_whole_toml():
    Path("train_configs").mkdir()
    Path("train_configs/llama3.2_1b.toml").write_text("[training]\nseq_len = 2048\nsteps = 1")
    trial = trials(bundled("torchtitan-toml"))[1]
    assert trial.resources == Resources(None, 6, 1, 72, 80 * 1024, 6 * 3600)
    assert (trial.kind, trial.settings["partition"]) == ("slurm", "h100")
    assert tomllib.loads(trial.config)["training"] == {
        "seq_len": 2048,
        "steps": 26000,
        "gradient_accumulation_steps": 25,
        "batch_size": 11,
        "max_norm": 1.0,
    }


def test_a_bundled_preset_can_be_extended_by_name():
    assert len(trials("extends: trl\ngrid: {lora_r: [4]}")) == 2


def test_the_schema_is_current():
    """Make it again with: python -m ftsweep.language.schema > presets/schema.json"""
    assert json.loads((FOLDER / "schema.json").read_text()) == json_schema()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_preset_fits_the_schema_and_survives_saving(path):
    preset = read_preset(path)
    jsonschema.validate(plain(preset.data), json_schema())
    assert preset.data["description"] and preset.has_comments
    assert parse_preset(dump_preset(preset)).data == preset.data


@pytest.mark.parametrize(
    ("text", "fits"),
    [
        ("gird: {}", False),
        ("run: {launcher: mpirun}", False),
        ("resources: {gpus: -1}", False),
        ("run: {launcher: TorchRun, snapshot: yes}\nenv:\nx-shared: {a: 1}", True),
    ],
)
def test_the_schema_tells_right_from_wrong(text, fits):
    validator = jsonschema.Draft202012Validator(json_schema())
    assert validator.is_valid(parse_preset(text).data) is fits
