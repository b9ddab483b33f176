"""Presets as people save them, bad ones, and saving them again."""

import codecs
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftsweep.errors import InputError
from ftsweep.expansion.resolve import preset_of
from ftsweep.language.preset import dump_preset, from_mapping, parse_preset
from tests.support.language import grid, load, one, problem, trials, warnings

CLEAN = """\
name: same
backend: slurm
run: {command: train.py, launcher: torchrun}
resources: {gpu: h100, gpus: 2, mem: 80G}
params: {note: café}
grid:
  optimizer.lr: [1e-4, 2e-4]
zip:
  - {a: [1, 2], b: [null, x]}
"""
TOML = """\
name = "same"
backend = "slurm"
run = {command = "train.py", launcher = "torchrun"}
resources = {gpu = "h100", gpus = 2, mem = "80G"}
params.note = "café"
[grid]
optimizer.lr = [1e-4, 2e-4]
[[zip]]
a = [1, 2]
b = ["${{ None }}", "x"]
"""
ANCHORS = CLEAN.replace("resources: {", "x-gpu: &gpu {gpu: h100, gpus: 9}\nresources: {<<: *gpu, ")
SAVED = {
    "bom.yaml": codecs.BOM_UTF8 + CLEAN.encode(),
    "crlf.yaml": CLEAN.replace("\n", "\r\n").encode(),
    "utf16.yaml": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf16 no mark.yaml": CLEAN.encode("utf-16-be"),
    "utf16 le no mark.yaml": CLEAN.encode("utf-16-le"),
    "utf32.yaml": CLEAN.encode("utf-32"),
    "markers.yaml": f"---\n{CLEAN}...\n---\n".encode(),
    "anchors.yaml": ANCHORS.replace("*gpu, gpu: h100,", "*gpu,").encode(),
    "empty sections.yaml": f"{CLEAN}env:\nrules:\nvariants: {{}}\ngroups:\npolicy:\n".encode(),
    "case.yaml": CLEAN.replace("slurm", "Slurm")
    .replace("80G", "80g")
    .replace("torch", "Torch")
    .encode(),
    "clean.toml": TOML.encode(),
    "WINDOWS.TOML": TOML.replace("\n", "\r\n").encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved_it_gives_the_same_trials(name, tmp_path):
    path = tmp_path / "mes expériences" / name
    path.parent.mkdir()
    path.write_bytes(SAVED[name])
    assert trials(path) == trials(CLEAN)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("grid:\n\tlr: [1]", 2, "tab"),
        ("params:\n  lr: 0,001", 2, "Write 0.001"),
        ("grid:\n  lr: [0,001, 0,01]", 2, "Write 0.001"),
        ("grid:\n  dropout: [0,1, 0,2]", 2, "Write 0.1"),
        ("params: {lr: 0,5}", 1, "Write 0.5"),
        ("params:\n  steps: 10,000", 2, "10000 for thousands"),
        ("params:\n  model: “gpt2”", 2, 'Write "gpt2"'),
        ("grid:\n  lr: 1e-4, 2e-4", 2, "Write [1e-4, 2e-4]"),
        ("grid:\n  model: gpt2, t5", 2, "Write [gpt2, t5]"),
        ("params:\n  x: −1", 2, "Write -1"),
        ("params:\n\u00a0\u00a0lr: 1", 2, "non-breaking"),
        ("name:\u00a0b\ndescription: d", 1, "non-breaking"),
        ("params: {lr:1e-4}", 1, "Write lr: 1e-4"),
        ("params:\n  lr:1e-4", 1, "space after the colon"),
        ("params: {a: ${{ b }}}", 1, "needs quotes"),
        ("grid:\n  a: [${{ b }}, 2]", 2, "needs quotes"),
        ("params:\n  a: 1\n  a: 2", 3, "twice, first on line 2"),
        ("params:\n  a.b: 1\n  a: {b: 2}", 3, "twice"),
        ("params: {a: 1}\n---\ngrid: {b: [1]}", 2, "more than one"),
        ("params:\n  a: !!python/name:os.getcwd ''", 2, "tag"),
        ("rules:\n  - when: {model: *11b*}\n    skip: true", 2, "Quote"),
        ("grid:\n  lr: []", 2, "empty"),
        ("grid: {a: [1]}\nzip:\n  - {a: [1], b: [2]}", 3, "two axes"),
        ("resources:\n  mem: 80", 2, "Write 80G"),
        ("resources:\n  memory: 80G", 2, "Did you mean mem?"),
        ("resources:\n  gpus: [1, 2]", 2, "under grid"),
        ("grid:\n  resources.gpus: [1, two]", 2, "whole number"),
        ("run:\n  command: a\n  launcher: torchrn", 3, "Did you mean torchrun?"),
        ("run:\n  command: cd x && train", 2, "run.setup"),
        ("run:\n  command: |\n    cd x\n    train", 2, "cd needs a shell"),
        ("run:\n  command: prepare x; train", 2, "x; needs a shell"),
        ("run:\n  command: prepare&&train", 2, "needs a shell"),
        ("run:\n  command: train 2>/dev/null", 2, "2>/dev/null needs a shell"),
        ("run:\n  command: train >${{ trial.dir }}/log", 2, ">${{ ... }}/log needs a shell"),
        ("grid:\n  lr: [1，2]", 2, "Write [1, 2]"),
        ("params:\n  a: ${{ 2^3 }}", 2, "Write ** for a power"),
        ("run:\n  command: A=1 train", 2, "Move A to env"),
        ("run:\n  command: train 'a", 2, "never closed"),
        ("run:\n  command: train –lr 1", 2, "Write --lr"),
        ("command: train", 1, "under run"),
        ("backend: slrum", 1, "Did you mean slurm?"),
        ("backend:\n  kind: slurm\n  partion: a", 3, "Did you mean partition?"),
        ("grid:\n  backend.kind: [local, slurm]", 2, "whole sweep"),
        ("rules:\n  - when: a\n  - set: {b: 1}", 2, "does nothing"),
        ("rules:\n  - {else: true, skip: true}", 2, "no rule above"),
        ("```yaml\nname: a\n```", 1, "Markdown"),
        ("resources: {gpus: all}\ngrid: {backend.devices: [[0], [1, 2]]}", 1, "len(backend"),
        ("version: 2", 1, "upgrade"),
        ("env:\n  A B: 1", 2, "variable's name"),
        ('params:\n  a: "\\0"', 2, "NUL"),
        ("groups:\n  g:\n    gird: {}", 3, "Did you mean grid?"),
    ],
)
def test_bad_input_gets_its_line_and_the_remedy(text, line, words):
    found = problem(text)
    assert (found.file, found.line) == ("p.yaml", line)
    assert words in str(found) and found.remedy


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("[grid]\nlr = 1e-4, 2e-4", 2, "[1e-4, 2e-4]"),
        ("[params]\nlr = 0,001", 2, "0.001"),
        ("[params]\na =\u00a01", 2, "non-breaking"),
        ("[params]\na = null", 2, "${{ None }}"),
        (
            "run.command = 'a'\n[[rules]]\nskip = false\n[[rules]]\nwhen = 'b'\nskip = true",
            5,
            "b is",
        ),
        ("run.command = 'a'\n[resources]\ngpus = 1\nmem = 80", 4, "80G"),
    ],
)
def test_bad_toml_does_too(text, line, words):
    Path("p.toml").write_text(text)
    found = problem(Path("p.toml"))
    assert found.line == line and words in str(found)


def test_lookalikes_that_are_clear():
    trial = one('env:\n  DEVICES: 0,1\nparams:\n  ids: [0,1,2]\n  text: "0,001"\n  say: a, b')
    assert trial.env == {"DEVICES": "0,1"}
    assert trial.params == {"ids": [0, 1, 2], "text": "0,001", "say": "a, b"}


def test_a_quoted_number_stays_text_and_is_pointed_out():
    text = 'grid: {lr: ["1e-4"]}'
    assert one(text).params == {"lr": "1e-4"}
    assert "Write 1e-4 without quotes" in warnings(text)["quoted-number"].remedy


def test_other_encodings_and_missing_files_are_named():
    Path("p.yaml").write_bytes(CLEAN.encode("cp1252"))
    assert (problem(Path("p.yaml")).line, problem(Path("p.yaml")).remedy) == (
        5,
        "Save it as UTF-8.",
    )
    assert "No such file" in problem(Path("gone.yaml")).message


@pytest.mark.parametrize(
    ("text", "what"),
    [
        ("method: grid\nparameters: {lr: {values: [1]}}", "W&B"),
        ("defaults: [_self_]\nhydra: {sweeper: {params: {lr: '1,2'}}}", "Hydra"),
        ("base_model: gpt2\nsequence_len: 8", "axolotl"),
        ("learning_rate: [1, 2]\n_: [{a: 1}]", "axolotl"),
        ("version: v2\ntasks: [{name: a}]", "Beaker"),
        ("#!/bin/bash\n#SBATCH --gres=gpu:1\nsrun python train.py: x: y", "sbatch"),
    ],
)
def test_another_tools_file_suggests_the_import(text, what):
    Path("theirs.yaml").write_text(text)
    found = problem(Path("theirs.yaml"))
    assert what in found.message and "ftsweep import theirs.yaml" in found.remedy


def test_their_unquoted_lists_do_not_hide_that():
    Path("theirs.yaml").write_text("hydra:\n  sweeper:\n    params:\n      lr: 0.1,0.01\n")
    assert "ftsweep import" in problem(Path("theirs.yaml")).remedy


BOMB = "x-0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 10)
)
DOUBLING = {f"v{n}": f"${{{{ vars.v{n - 1} }}}}" * 2 for n in range(1, 60)}
NESTING = {f"v{n}": [f"${{{{ vars.v{n - 1} }}}}"] * 2 for n in range(1, 60)}
LIMITS = {
    "size": ("#" * 2**20, "1 MiB"),
    "depth": ("params: " + "[" * 100_000, "32 deep"),
    "depth by alias": (
        "x-0: &a0 [1]\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(40)),
        "32 deep",
    ),
    "aliases": (BOMB, "1,000,000 values"),
    "long aliases": (f"x-a: &a {'x' * 100_000}\nparams: {{b: [{'*a,' * 1000}]}}", "16 MiB"),
    "combinations": ({"grid": {key: range(100) for key in "abcd"}}, "1,000,000 combinations"),
    "range": ({"grid": {"a": range(10**12)}}, "1,000,000 values"),
    "doubling": ({"vars": {"v0": "x", **DOUBLING}, "params": {"a": "${{ vars.v59 }}"}}, "huge"),
    "nesting": ({"vars": {"v0": "x", **NESTING}, "params": {"a": "${{ vars.v59 }}"}}, "huge"),
    "chain": ({"params": {f"v{n}": f"${{{{ v{n + 1} }}}}" for n in range(2000)}}, "too many"),
}


@pytest.mark.parametrize("name", LIMITS)
def test_limits(name):
    source, words = LIMITS[name]
    assert words in problem(source).message


@pytest.mark.parametrize("text", ["a = " + "[" * 5000, "a" + ".a" * 100_000 + " = 1"], ids=len)
def test_deep_toml(text):
    with pytest.raises(InputError, match="32 deep"):
        parse_preset(text, "p.toml", "toml")


KEYS = st.sampled_from(["lr", "a.b", "odd name", "no", "1", "é", "env.X", "vars.v"])
TEXTS = st.text("ab ,:#'\"[]{}$\\\n\t-01.e“é", max_size=8).filter(lambda text: "${{" not in text)
VALUES = st.none() | st.booleans() | st.integers(-9, 9) | st.floats(-1e20, 1e20) | TEXTS


@st.composite
def presets(draw):
    keys = draw(st.lists(KEYS, min_size=5, max_size=5, unique=True))
    pair = st.lists(VALUES, min_size=2, max_size=2)
    sections = {
        "description": draw(TEXTS),
        "params": {keys[0]: draw(VALUES | pair)},
        "grid": {keys[1]: draw(pair), "single": draw(VALUES)},
        "zip": [{keys[2]: draw(pair), keys[3]: draw(pair)}],
        "variants": {"kind": {"x": {keys[4]: draw(VALUES)}, "no": {}}},
        "rules": [{"when": {"kind": "x"}, "set": {"extra": draw(VALUES)}}],
    }
    return from_mapping(
        {"run": {"command": "t"}, **dict(draw(st.permutations(list(sections.items()))))}
    )


@given(presets(), st.sampled_from(["yaml", "toml"]))
def test_saving_then_loading_gives_the_same_trials(preset, format):
    again = parse_preset(dump_preset(preset, format), "", format)
    assert trials(again) == trials(preset)
    assert format == "toml" or again.data == preset.data


def test_a_saved_preset_reads_as_it_was_written():
    text = 'name: a\n\ngrid:\n  lr: [1e-4, 400_000]\n  mode: ["no", x]\n\n'
    text += "params:\n  out: ${{ trial.dir }}\n"
    assert dump_preset(parse_preset(text)) == text
    assert not parse_preset("a: 'x # y'").has_comments
    assert load("params: {a: 1}  # why").has_comments


def test_a_recipe_turns_back_into_a_preset_with_its_choices():
    text = "grid: {a: [1, 2]}\nrules: [{set: {b: 1}}]\ngroups: {g: {params: {c: 3}}}"
    made = grid(text, "b=5,6", group="g", backend="cluster")
    assert trials(parse_preset(dump_preset(preset_of(made.recipe)))) == list(made)
