"""Command lines and shell scripts, through import and preview and back."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftsweep.errors import InputError
from ftsweep.expansion.resolve import Choices
from ftsweep.service.planning.preview import preview
from ftsweep.service.starting.import_preset import import_text

README = """```bash
$ CUDA_VISIBLE_DEVICES=4,5 WANDB_MODE=offline torchrun --nproc_per_node=2 --master_port 29501 \\
    --tee 3 tune.py --model_name_or_path org/small --train_file "my data.jsonl" \\\x20
    --learning_rate 2e-5 --bf16 --betas 0.9 0.95 --shift -0.5 --save_strategy no \\
    --tf32 True --code 007 2>&1 | tee log.txt
```"""


def test_each_flag_of_a_readme_command_is_a_row(imported):
    result = imported(README)
    assert result.data["params"] == {
        "model": "org/small",
        "dataset": "my data.jsonl",
        "learning_rate": 2e-5,
        "bf16": True,
        "betas": [0.9, 0.95],
        "shift": -0.5,
        "save_strategy": "no",
        "tf32": True,
        "code": "007",
    }
    assert shlex.join(result.argv).endswith(
        "--tee 3 tune.py --model_name_or_path org/small --train_file 'my data.jsonl' "
        "--learning_rate 2e-5 --bf16 --betas 0.9 0.95 --shift -0.5 --save_strategy no "
        "--tf32 True --code 007"
    )
    (trial,) = result.trials
    assert (trial.env, trial.resources.gpus) == ({"WANDB_MODE": "offline"}, 2)
    assert result.data["backend"] == {"kind": "local", "devices": [4, 5]}
    assert "--master_port 29501" in result.notes
    assert "tee log.txt" in result.notes


@pytest.mark.parametrize(
    ("start", "launcher", "gpus"),
    [
        ("torchrun --standalone --nproc-per-node 4", "torchrun", 4),
        ("python3 -u -m torch.distributed.run --nproc_per_node=4", "torchrun", 4),
        ("python -m torch.distributed.launch --nproc_per_node 2 --use_env", "torch-launch", 2),
        ("deepspeed --num_gpus 8 --no_local_rank", "deepspeed", 8),
        ("deepspeed --include localhost:1,3", "deepspeed", 2),
        ("accelerate launch --multi_gpu --num_processes 2 --config_file a.yaml", "accelerate", 2),
        ("nohup env A=1 torchrun --nproc_per_node 3", "torchrun", 3),
    ],
)
def test_launchers(imported, start, launcher, gpus):
    result = imported(command=f"{start} t.py --lr 1")
    assert (result.data["run"]["launcher"], result.trials[0].resources.gpus) == (launcher, gpus)
    assert result.data["params"] == {"lr": 1}
    assert result.argv[-3:] == ["t.py", "--lr", "1"]
    for kept in {"--use_env", "--no_local_rank", "a.yaml"} & set(start.split()):
        assert kept in result.argv


@pytest.mark.parametrize(
    "line",
    [
        "python -u -m pkg.train conf.yaml -v --tag a --tag b --lr 1",
        "python t.py --lr=1 --name=-x --empty= --flag",
        "python t.py --config c.yaml seed=null lr=1e-4 +amp=true 'tags=[a,b]' env.name=x",
        "uv run --no-sync -- python t.py --lr 1",
        "conda run -n deepspeed --no-capture-output python t.py --lr 1",
        "apptainer exec --nv /images/deepspeed python t.py --lr 1",
        "uv run t.py --backend deepspeed --lr 1",
        "trl sft --run.id 3 --template '${{ x }} {{y}} $z'",
        "python t.py -- --lr 1",
        "./run.sh --model a --model_name b",
    ],
)
def test_an_unchanged_preview_is_the_same_command(imported, line):
    assert imported(command=line).argv == shlex.split(line)


NAMES = st.from_regex(r"(env\.|run\.)?[a-z][a-z0-9_-]{0,6}|model_name|data_path", fullmatch=True)
VALUES = st.one_of(
    st.sampled_from(["1e-4", "-3", "-.5", "010", "1.10", "no", "true", "True", "null", "None", ""]),
    st.sampled_from(["${{ 1 }}", "$(id)", "a=b", "0,5", "[1, 2]", "{a: 1}", "'", "1_000", "+1"]),
    st.text("ab1 \n\t'\"\\$`;#=,:{}[]*~é-", max_size=8).filter(lambda x: not x.startswith("-")),
)


@settings(max_examples=150)
@given(
    flags=st.dictionaries(NAMES, st.lists(VALUES, max_size=3), min_size=1, max_size=5),
    style=st.sampled_from(["space", "equals", "bare"]),
    gap=st.sampled_from([" ", " \\\n  "]),
)
def test_a_generated_command_comes_back(imported, flags, style, gap):
    groups = [
        {
            "space": [f"--{name}", *values],
            "equals": [f"--{name}={values[0]}" if values else f"--{name}"],
            "bare": [f"{name}={''.join(values[:1])}"],
        }[style]
        for name, values in flags.items()
    ]
    words = [word for group in groups for word in group]
    result = imported(command=gap.join(map(shlex.quote, ["python", "t.py", *words])))
    assert result.argv[:2] == ["python", "t.py"]
    assert sorted(result.argv[2:]) == sorted(words)
    assert all("\0".join(group) in "\0".join(result.argv) for group in groups)
    # What stays in the command moves ahead: a value that Hydra would want quoted, or mixed values.
    if style != "bare" and "stays in run.command" not in result.notes:
        assert result.argv[2:] == words
    assert len(result.data.get("params", {})) + len(result.data.get("vars", {})) >= (
        len(flags) if style != "space" else 1
    )


def test_words_are_those_that_bash_makes(imported):
    Path("show.py").write_text("import json, sys; print(json.dumps(sys.argv[1:]))")
    script = rf"""#!/bin/bash
SIZE=7b; EXTRA="--x 1  --y 2"
NAME="llama-$SIZE"   # a comment
{sys.executable} show.py --out runs/${{NAME}}/a\ b $EXTRA --z ".$EXTRA" --d ${{UNSET_HERE:-5}} \
  --e $'tab\there' --f "\$5 \"q\" \n" --g a#b --h ''
"""
    expected = json.loads(subprocess.check_output(["bash", "-c", script]))
    result = imported(script)
    assert result.argv[2:] == expected
    assert "setup" not in result.data["run"]


SBATCH = """#!/bin/bash
#SBATCH -J tuning --time=1-06
#SBATCH -p gpu  # the big one
#SBATCH --gres=gpu:a100:4,scratch:10G
#SBATCH --nodes 2 --ntasks-per-node=1 -c 16
#SBATCH --mem=64000 --mail-type=END --exclusive
#SBATCH --output=%j.out
#SBATCH --array=0-3
##SBATCH --account=off
module load cuda
#SBATCH --qos=late
export OMP_NUM_THREADS=4 HF_HOME=/cache
export HF_TOKEN=hf_abcdef
export PYTHONPATH=src:$PYTHONPATH
HEAD=$(touch ran; hostname)
if [ -d venv ]; then
  source venv/bin/activate
fi
srun torchrun --nnodes $SLURM_NNODES --nproc_per_node 4 --rdzv_endpoint $HEAD:29500 \\
  t.py --lr 1e-4 --seed $SLURM_ARRAY_TASK_ID
echo finished
"""


def test_an_sbatch_script(imported):
    result = imported(SBATCH, "job.sh")
    assert (result.format, result.data["name"]) == ("sbatch", "tuning")
    (trial,) = result.trials
    asked = trial.resources
    assert (asked.gpu, asked.gpus, asked.nodes, asked.cpus) == ("a100", 4, 2, 16)
    assert (asked.mem_mib, asked.seconds) == (64000, 30 * 3600)
    assert result.data["backend"] == {
        "kind": "slurm",
        "partition": "gpu",
        "extra": {"mail-type": "END", "exclusive": True, "gres": "scratch:10G"},
    }
    assert trial.env == {"OMP_NUM_THREADS": "4", "HF_HOME": "/cache"}
    assert trial.setup.splitlines() == ["module load cuda", *SBATCH.splitlines()[13:18]]
    for named in ("--output", "--array", "--qos=late", "HF_TOKEN", "$(touch ran", "echo finished"):
        assert named in result.notes
    assert "Line 19: Not run or expanded: $SLURM_ARRAY_TASK_ID" in result.notes
    assert "expanded: $HEAD" not in result.notes
    assert "hf_abcdef" not in import_text(SBATCH).text
    assert not Path("ran").exists()


def test_a_script_copied_from_a_page_or_a_terminal(imported):
    result = imported(
        "#SBATCH\xa0-p\xa0gpu\r\n\x1b[32m#SBATCH -c 3\x1b[0m\r\npython\xa0t.py --lr 1"
    )
    assert (result.data["backend"]["partition"], result.trials[0].resources.cpus) == ("gpu", 3)
    assert result.argv == ["python", "t.py", "--lr", "1"]


def test_a_secret_that_the_script_sets_reaches_no_argument():
    assert "hf_abc" not in import_text("HF_TOKEN=hf_abc\npython t.py --auth $HF_TOKEN").text


def test_a_leading_variable_can_extend_a_path(imported):
    (trial,) = imported(command="PYTHONPATH='my src':$PYTHONPATH python t.py").trials
    script = f"PYTHONPATH=lib\n{trial.setup}\nprintenv PYTHONPATH"
    assert subprocess.check_output(["bash", "-c", script], text=True) == "my src:lib\n"
    assert (trial.argv, trial.env) == (("python", "t.py"), {})


@pytest.mark.parametrize(
    "wrapper", ["uv run", "conda run -n deepspeed", "apptainer exec --nv -B /data lab.sif"]
)
def test_a_launcher_inside_a_wrapper_follows_the_resources(imported, wrapper):
    result = imported(
        "#!/bin/bash\n#SBATCH --nodes=2 --gres=gpu:4\n"
        f"srun {wrapper} torchrun --nnodes 2 --nproc_per_node 4 --master_port 29500 t.py --lr 1"
    )
    assert result.data["run"] == {"launcher": "torchrun", "wrapper": wrapper, "command": "t.py"}
    start = f"{wrapper} python3 -m torch.distributed.run --nproc_per_node 4 --nnodes 2 --node_rank"
    assert " ".join(result.argv).startswith(start) and "29500" not in result.argv


def test_a_sites_cluster_and_project_are_kept(imported):
    script = "#!/bin/bash\n#SBATCH -M {} -J lab:run\npython t.py --lr 1"
    backend = imported(script.format("wice")).data["backend"]
    assert backend == {"kind": "slurm", "cluster": "wice", "job_name": "lab:"}
    for several in ("all", "wice,genius"):
        result = imported(script.format(several))
        assert "cluster" not in result.data["backend"] and "backend.cluster" in result.notes


def test_srun_alone_asks_for_its_resources(imported):
    result = imported(command="srun -p gpu --gres gpu:2 -t 30 --pty python t.py --lr 1")
    asked = result.trials[0].resources
    assert (asked.gpus, asked.seconds, result.trials[0].kind) == (2, 1800, "slurm")
    assert result.argv == ["python", "t.py", "--lr", "1"]


@pytest.mark.parametrize(
    ("limit", "seconds"), [("90", 5400), ("30:15", 1815), ("48:00:00", 172800), ("2-0:30", 174600)]
)
def test_slurm_time_limits(imported, limit, seconds):
    assert imported(f"#SBATCH -t {limit}\npython t.py").trials[0].resources.seconds == seconds


def test_a_substitution_is_named_and_stays_text(imported):
    result = imported(command="python t.py --name run-$(touch ran) --at `touch ran`")
    assert result.argv[3::2] == ["run-$(touch ran)", "`touch ran`"]
    assert "the substitution $(touch ran)" in result.notes
    assert not Path("ran").exists()


def test_variables_come_from_this_shell_unless_secret(imported, monkeypatch):
    monkeypatch.setenv("SCRATCH", "/big")
    monkeypatch.setenv("HUB_TOKEN", "s3cret")
    result = imported(command="python t.py --out $SCRATCH/a --auth $HUB_TOKEN")
    assert result.argv[3::2] == ["/big/a", "$HUB_TOKEN"]
    assert "$SCRATCH became '/big'" in result.notes
    assert "s3cret" not in result.notes


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("set -e\nfor r in 1 2; do\n python t.py --r $r\ndone", "a.sh:3: .* a `for` loop"),
        ("while read r; do python t.py --r $r; done < rates", "a `while` loop"),
        ("go() {\n python t.py --r $1\n}\ngo 1", "a function"),
        ("cat rows | python t.py", "comes after `|`"),
        ("\npython t.py --name 'open", "a.sh:2: a ' quote is never closed"),
        ("#!/bin/sh\necho hello", "no training command"),
    ],
)
def test_shell_that_cannot_be_read_is_named(text, said):
    with pytest.raises(InputError, match=said):
        import_text(text, "a.sh")


def swept(ws, text, *sets):
    """The commands of an imported script, after `--set`, and the import's notes."""
    result = import_text(text)
    plan = preview(ws, result.preset, Choices(sets=sets))
    return [" ".join(trial.argv) for trial in plan.trials()], " ".join(result.notes)


@pytest.mark.parametrize(
    ("last", "start"),
    [
        ('srun --wait=60 bash -c "$LAUNCHER $CMD"', ""),
        ("bash -lc 'cd src && $LAUNCHER $CMD'", ""),
        ('apptainer exec a.sif sh -c "$LAUNCHER $CMD"', "apptainer exec a.sif "),
    ],
)
def test_a_command_inside_bash_c_can_be_swept(ws, last, start):
    script = f'#!/bin/sh\nexport LAUNCHER="python3 -u"\nexport CMD="t.py --lr 1 --bs 4"\n{last}'
    commands, _ = swept(ws, script, "lr=2,3", "resources.gpus=0")
    assert commands == [f"{start}python3 -u t.py --lr {lr} --bs 4" for lr in (2, 3)]


def test_a_containers_shell_text_is_kept_whole_and_named(ws):
    commands, notes = swept(ws, "#!/bin/sh\ndocker run a bash -c 'cd /src; python t.py --lr 1'")
    assert commands == ["docker run a bash -c cd /src; python t.py --lr 1"]
    assert "no parameter can reach" in notes


def test_a_positional_argument_after_a_flag_survives_sweeping_that_flag(ws):
    text = "python3 t.py --lr 1e-4 data.txt --betas 0.9 0.95 out --modules q mlp.v"
    assert swept(ws, text)[0] == [text]
    assert swept(ws, text, "lr=5")[0] == [text.replace("1e-4", "5")]
    assert swept(ws, text, "modules=k")[0] == [text.replace("q mlp.v", "k")]


def test_of_several_commands_the_training_is_swept(ws):
    script = "#!/bin/sh\npython3 t.py --lr 1\npython3 eval.py --model out --tasks a,b --batch 8"
    commands, notes = swept(ws, script)
    assert commands == ["python3 t.py --lr 1"]
    assert "Of 2 commands, `python3 t.py" in notes and "Not honoured: python3 eval.py" in notes


@pytest.mark.parametrize(
    ("training", "other"),
    [
        ("python3 train.py configs/latest.yaml", "python3 upload.py --dir runs/train"),
        ("python3 main.py --epochs 3", "python3 train_tokenizer.py --vocab 32000 --lower"),
        ("python3 main.py --model gpt2", "accelerate config default"),
    ],
)
def test_a_command_is_judged_by_its_script_and_its_flags(ws, training, other):
    for lines in (training, other), (other, training):
        assert swept(ws, "#!/bin/sh\n" + "\n".join(lines))[0] == [training]


def test_a_value_that_a_sourced_file_may_change_is_named(ws):
    script = "#!/bin/sh\nLR=0.1\nsource %s\npython3 t.py --lr $LR"
    assert "./cfg.sh was not read" in swept(ws, script % "./cfg.sh")[1]
    assert "was not read" not in swept(ws, script % "venv/bin/activate")[1]
