"""Flags, launchers, set-up lines, patched configs, and the script that runs them."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ftsweep.expansion.shell_script import script_parts, shell_command
from ftsweep.language.expressions.templates import literal
from tests.support.language import commands, grid, one, problem, trials

PORT, HOST, RANK = (f"${{{{ attempt.{name} }}}}" for name in ("port", "host", "node_rank"))
NASTY = [
    "two words",
    'it\'s "q"',
    "$(touch x) `id` $HOME",
    "a;b&c",
    "one\ntwo\n",
    "-x",
    "é",
    "\\",
    "",
]
TEXTS = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=12)


def run(found, shell="bash", ok=0):
    Path("run.sh").write_text("".join(script_parts(found)))
    done = subprocess.run([shell, "run.sh"], capture_output=True, timeout=300)
    assert done.returncode == ok, done.stderr.decode()
    return done.stdout.decode()


@pytest.mark.parametrize(
    ("style", "words"),
    [
        ("space", "--a_b 1e-4 --on True --list q v --neg=-1e-5 --one -1 --go"),
        ("equals", "--a_b=1e-4 --on=True --list q v --neg=-1e-5 --one=-1 --go"),
        ("dashed", "--a-b=1e-4 --on=True --list q v --neg=-1e-5 --one=-1 --go"),
        ("bare", "a_b=1e-4 on=true list=[q,v] neg=-1e-5 one=-1 --go"),
        ("none", ""),
    ],
)
def test_flag_styles(style, words):
    text = f"""
        run: {{command: t, flags: {style}, switches: [go, stop], rename: {{lr: a_b}}}}
        params: {{lr: 1e-4, on: true, list: [q, v], neg: -1e-5, one: -1, go: true, stop: false}}
    """
    assert commands(text) == [f"t {words}".strip()]


@settings(max_examples=6)
@given(st.lists(TEXTS, min_size=1, max_size=8))
@example(NASTY)
@pytest.mark.parametrize("style", ["space", "equals", "dashed"])
def test_a_value_reaches_a_real_parser_byte_for_byte(style, texts):
    texts = [text for text in texts if text != "--"]  # which argparse drops before Python 3.13
    Path("echo.py").write_text(
        "import argparse, json, os\np = argparse.ArgumentParser()\n"
        f"for n in range({len(texts)}): p.add_argument(f'--v{{n}}')\n"
        "print(json.dumps([[v, os.environ[k]] for k, v in vars(p.parse_args()).items()]))"
    )
    values = {f"v{n}": literal(text) for n, text in enumerate(texts)}
    preset = {"run": {"command": "echo.py", "flags": style}, "params": values, "env": values}
    assert json.loads(run(trials(preset))) == [[text, text] for text in texts]


@pytest.mark.parametrize(
    ("value", "word"),
    [
        *[("org/model-1.5b", "org/model-1.5b"), ("7b", "7b"), ("x=y,z", "'x=y,z'"), ("", "''")],
        *[("no", "'no'"), ("1e-4", "'1e-4'"), ("it's", '"it\'s"'), ("é (1)", "'é (1)'")],
        (["a b", [1, None]], "['a b',[1,null]]"),
    ],
)
def test_bare_values_reach_a_process_quoted_for_hydra_and_omegaconf(value, word):
    preset = {"run": {"command": "printf %s", "flags": "bare"}, "params": {"k": value}}
    assert run(trials(preset)) == f"k={word}"
    assert yaml.safe_load(word) == value  # which is how OmegaConf reads it


@pytest.mark.parametrize(
    ("command", "params", "expected"),
    [
        ("t --lr 1 --x 2", "lr: 5", "t --lr 5 --x 2"),
        ("t --lr=1 --lr -2 data.txt", "lr: 5", "t --lr 5 data.txt"),
        ("t --lr 1 --lr_min 0", "lr: null", "t --lr_min 0"),
        ("t --m q v --x", "m: [k]", "t --m k --x"),
        ("t --m q v c.yaml", "m: null", "t c.yaml"),
        ("t --bf16 train.py", "bf16: null", "t train.py"),
        ("t --eval c.yaml", "eval: false", "t --eval False c.yaml"),
        ("t --eval True", "eval: false", "t --eval False"),
        ("ds --port 1 t.py", "port: 2", "ds --port 2 t.py"),
    ],
)
def test_a_parameter_replaces_the_same_flag(command, params, expected):
    assert commands(f"run: {{command: {command}}}\nparams: {{{params}}}") == [expected]


def test_only_trials_that_have_the_parameter_lose_the_flag():
    text = (
        "run: {command: t +a=1 b=2, flags: bare}\nvariants: {v: {x: {a: 3}, y: {b: null}, z: {}}}"
    )
    assert commands(text) == ["t a=3 b=2", "t +a=1", "t +a=1 b=2"]


def test_a_command_is_split_like_a_shell_but_results_are_not():
    text = """
        vars: {two: a b, list: [1, 2], none: null}
        run:
          command: |
            t "x y" 'z $A' \\
              --v=${{ vars.two }} ${{ vars.list }} ${{ vars.none }}  # ${{ vars.two }} isn't here
            ${{ "q 'r" }} ";" a#b
    """
    assert one(text).argv == ("t", "x y", "z $A", "--v=a b", "1", "2", "q 'r", ";", "a#b")


TORCH = "-m torch.distributed.run --nproc_per_node"
C10D = "--rdzv_backend c10d --rdzv_endpoint localhost:0"
NODES = f"--nnodes 2 --node_rank {RANK} --master_addr {HOST} --master_port {PORT}"


@pytest.mark.parametrize(
    ("settings", "resources", "expected"),
    [
        ("command: t.py", "", "python3 t.py"),
        ("command: ./t.py", "", "./t.py"),
        ("command: t.py, launcher: torchrun", "", f"python3 {TORCH} 1 {C10D} t.py"),
        (
            "command: /v/python -m a.b, launcher: torchrun",
            "gpus: 2",
            f"/v/python {TORCH} 2 {C10D} --module a.b",
        ),
        ("command: -m a, launcher: torchrun, python: py", "", f"py {TORCH} 1 {C10D} --module a"),
        ("command: t.sh, launcher: torchrun", "", f"python3 {TORCH} 1 {C10D} --no_python t.sh"),
        (
            "command: t.py, launcher: torchrun",
            "gpus: 4, nodes: 2",
            f"python3 {TORCH} 4 {NODES} t.py",
        ),
        (
            "command: t.py, launcher: torchrun, launcher_args: --nproc-per-node=3 --standalone",
            "gpus: 2",
            "python3 -m torch.distributed.run --nproc-per-node=3 --standalone t.py",
        ),
        (
            "command: t.py, launcher: torch-launch",
            "gpus: 2",
            f"python3 -m torch.distributed.launch --nproc_per_node 2 --master_port {PORT} t.py",
        ),
        ("command: t.py, launcher: deepspeed", "gpus: 2", f"deepspeed --master_port {PORT} t.py"),
        (
            "command: t.py, launcher: accelerate",
            "gpus: 2, nodes: 2",
            "accelerate launch --num_processes 4 --num_machines 2 --multi_gpu "
            f"--machine_rank {RANK} --main_process_ip {HOST} --main_process_port {PORT} t.py",
        ),
    ],
)
def test_launchers(settings, resources, expected):
    assert commands(f"run: {{{settings}}}\nresources: {{{resources}}}") == [expected]


def test_launchers_that_cannot_work():
    assert "to none" in problem("run: {command: torchrun t.py, launcher: torchrun}").remedy
    text = "run: {command: t.py, launcher: deepspeed}\nresources: {nodes: 2}"
    assert "hostfile" in problem(text).message
    assert problem("run: {launcher: none}").field == "run.command"


@pytest.mark.torch
@pytest.mark.parametrize("launcher", ["torchrun", "torch-launch", "accelerate"])
def test_real_launchers_start_a_module_with_its_parameters(launcher):
    """torchrun on its own would refuse --v as an unclear abbreviation of its options."""
    Path("ranks.py").write_text(
        "import os, sys\nopen('rank' + os.environ.get('RANK', '0'), 'w').write(sys.argv[-1])"
    )
    two = launcher != "accelerate"  # which needs MPI for several processes on CPUs
    start = {"launcher": launcher, "launcher_args": "--nproc_per_node 2" if two else "--cpu"}
    run(
        trials(
            {"run": {"command": "${{ ftsweep.python }} -m ranks", **start}, "params": {"v": "a b"}}
        )
    )
    assert [path.read_text() for path in Path().glob("rank?")] == ["a b"] * (2 if two else 1)


@pytest.mark.parametrize(
    "line",
    [
        "V=${{ v }}",
        'V="${{ v }}"',
        "V='${{ v }}'",
        'V="$(printf "%s." "${{ v }}")"; V=${V%.}',
        "# it's ${{ v }}\nA=$((1 + (2))) B=\"'\" V=${{ v }}",
        "cat >/dev/null <<EOF\nit's\nEOF\nV=${{ v }}",
    ],
)
def test_values_enter_setup_as_text_whatever_quotes_are_around(line):
    command = ["sh", "-c", 'printf "%s|" "$V"']
    preset = {"run": {"command": command, "setup": [line, "export V"], "flags": "none"}}
    assert run(trials({**preset, "grid": {"v": NASTY}})) == "".join(f"{text}|" for text in NASTY)
    assert not Path("x").exists()


@pytest.mark.parametrize(
    "line", ["echo `echo ${{ 1 }}`", "cat <<E\n${{ 1 }}\nE", "echo $(( ${{ 1 }} ))"]
)
def test_places_in_setup_where_no_quoting_is_safe(line):
    assert "quoted safely" in problem({"run": {"command": "t", "setup": line}}).message


BASES = {
    "c.toml": ('[train]\nlr = 1e-4\nold = 1\n[[sets]]\npath = "a"\n', tomllib.loads),
    "c.yaml": ("train: {lr: 1e-4, old: 1}\nsets: [{path: a}]\n", yaml.safe_load),
    "c.json": ('{"train": {"lr": 1e-4, "old": 1}, "sets": [{"path": "a"}]}', json.loads),
}


@pytest.mark.parametrize("name", BASES)
def test_parameters_patch_a_config(name):
    text, read = BASES[name]
    Path(name).write_text(text, "utf-8-sig")
    made = grid(f"""
        run:
          config: {name}
          command: cat ${{{{ trial.config }}}}
          rename: {{lr: train.lr}}
          resume: {{train.from: "${{{{ attempt.checkpoint }}}}"}}
        params: {{lr: 3e-5, train.old: null, sets.0.path: "no", new.port: "{PORT}"}}
    """)
    (trial,) = made
    assert trial.argv == trial.resume.argv == ("cat", trial.config_path)
    written = read(run([trial]))
    assert written.pop("new")["port"] > 1023
    assert written == {"train": {"lr": 3e-5}, "sets": [{"path": "no"}]}
    assert read(trial.resume.config)["train"]["from"] == "${{ attempt.checkpoint }}"
    removed = [line for line in made.explain(trial).config_diff.splitlines()[2:] if line[0] == "-"]
    assert any("old" in line for line in removed)


def test_a_yaml_config_keeps_what_its_own_reader_would_see():
    base = (
        "a: &a {x: 1}\nb: *a\nflag: no\ntext: 'no'\ntime: 1:30\nref: ${a.x}\nlr: 1e-4\nk.dot: 1\n"
    )
    Path("c.yml").write_text(base)
    trial = one("run: {command: t, config: c.yml}\nparams: {b.x: 2, k.dot: 3}")
    assert yaml.safe_load(trial.config) == yaml.safe_load(base) | {"b": {"x": 2}, "k.dot": 3}


def test_configs_can_be_swept_and_bad_ones_are_named():
    for name in "ab":
        Path(f"{name}.json").write_text(f'{{"name": "{name}"}}')
    text = "run: {command: t, config: '${{ vars.c }}.json'}\ngrid: {vars.c: [a, b]}"
    assert [json.loads(trial.config)["name"] for trial in trials(text)] == ["a", "b"]
    assert "name is a single value" in problem(text, "name.x=1").message
    Path("b.json").write_text("{\n,}")
    assert (problem(text).file, problem(text).line) == (f"{Path.cwd()}/b.json", 2)


def test_a_base_specs_command_serves_and_a_chosen_launcher_replaces_its_own():
    Path("s.yaml").write_text("tasks: [{command: [deepspeed, --port, 1, t.py, --lr, 2]}]")
    text = "backend: {kind: beaker, spec: s.yaml}\nrun:\nparams: {lr: 3, out: '${{ trial.dir }}'}"
    assert commands(text) == ["deepspeed --port 1 t.py --lr 3 --out /output"]
    assert commands(text, "run.launcher=none") == ["python3 t.py --lr 3 --out /output"]


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_the_script_binds_late_values_and_goes_on_after_a_failure(shell, monkeypatch):
    monkeypatch.setenv("GONE", "1")
    Path("my code").mkdir()
    Path("my code/t.py").write_text(
        "import os, sys\nassert os.path.isdir(sys.argv[1]) and int(os.environ['P']) > 0\n"
        "print(sys.argv[2:], os.environ.get('GONE'))"
    )
    start = {
        "command": "t.py ${{ trial.dir }} n${{ attempt.number }} ${{ attempt.checkpoint }}",
        "setup": f'test ${{{{ n }}}} = 2\nexport P="{PORT}"',
        "workdir": "my code",
        "python": sys.executable,
    }
    found = trials({"run": start, "env": {"GONE": None}, "grid": {"n": [1, 2]}})
    assert run(found, shutil.which(shell), ok=1) == "['n1', '', '--n', '2'] None\n"


def test_one_command_to_read():
    trial = one("env: {A: x y, B: null}\nparams: {text: a;b}")
    assert shell_command(trial) == "env -u B A='x y' train --text 'a;b'"


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("params: {per_device_train_batch_size: 4, gradient_accumulation_steps: 2}", 48),
        ("run: {command: t --micro-batch-size=4}", 24),
        ("params: {batch_size: 16, accumulation: 4}", 384),
        ("params: {training.batch_size: 4, training.tensor_parallel_degree: 2}", 12),
        ("params: {per_device_eval_batch_size: 4}", None),
    ],
)
def test_effective_batch_size(text, size):
    made = grid(text, "resources.gpus=3", "resources.nodes=2")
    assert made.explain(made.head(1)[0]).effective_batch == size


def test_a_hosted_jobs_config_is_read_here_and_must_exist():
    text = "backend: beaker\nrun: {command: t, workdir: /stage, config: c.json}"
    assert "does not exist" in problem(text).message
    Path("c.json").write_text('{"a": 1}')
    assert (json.loads(one(text).config), one(text).workdir) == ({"a": 1}, "/stage")
