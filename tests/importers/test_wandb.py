"""W&B sweep files. The expected arguments are those that wandb 0.32's agent builds."""

import json
import math
import subprocess
from pathlib import Path

import pytest

from ftsweep.errors import InputError
from ftsweep.service.starting.import_preset import import_text


def sweep(parameters, method="grid", more=""):
    return f"program: t.py\nmethod: {method}\nparameters: {parameters}\n{more}"


def test_a_grid_has_the_agents_order_and_spelling(imported):
    parameters = "{lr: {values: [1e-5, 0.00001, 1.0]}, depth: {min: 1, max: 2}}"
    result = imported(sweep(parameters))
    assert [trial.argv for trial in result.trials] == [
        ("python", "t.py", f"--depth={depth}", f"--lr={lr}")
        for depth in (1, 2)
        for lr in ("1e-05", "1.0")
    ]
    assert "wandb.config" in result.notes


CONSTANTS = "{a: {value: true}, b: {value: false}, c: {value: null}, d: {value: [1, x]}}"


@pytest.mark.parametrize(
    ("macro", "expected"),
    [
        ("args", ["--a=True", "--b=False", "--c=None", "--d=[1, 'x']"]),
        ("args_no_boolean_flags", ["--a", "--c=None", "--d=[1, 'x']"]),
        ("args_no_equals", ["--a", "True", "--b", "False", "--c", "None", "--d", "[1, 'x']"]),
        ("args_no_hyphens", ["a=True", "b=False", "c=None", "d=[1, 'x']"]),
        ("args_append_hydra", ["+a=True", "+b=False", "+c=None", "+d=[1, 'x']"]),
        ("args_override_hydra", ["++a=True", "++b=False", "++c=None", "++d=[1, 'x']"]),
        ("args_json", ['{"a": true, "b": false, "c": null, "d": [1, "x"]}']),
    ],
)
def test_command_macros(imported, macro, expected, monkeypatch):
    monkeypatch.setenv("PLACE", "here")
    command = f'command: [run, "${{program}}", "${{envvar:PLACE}}/x", "${{{macro}}}"]'
    argv = imported(sweep(CONSTANTS, more=command)).argv
    assert argv[:3] == ["run", "t.py", "here/x"]
    assert sorted(argv[3:]) == sorted(expected)


def test_the_json_file_is_written_for_each_trial(imported):
    command = 'command: [run, "${args_json_file}"]'
    trial = imported(sweep('{a: {values: [1, "it\'s"]}}', more=command)).trials[1]
    Path(trial.dir).mkdir(parents=True)
    subprocess.run(["bash", "-c", trial.setup], check=True)
    assert json.loads(Path(trial.argv[1]).read_text()) == {"a": "it's"}


def test_a_nested_parameter_is_one_python_dict(imported):
    inner = "{name: {values: [adam, sgd]}, sub: {parameters: {lr: {values: [1.0, 1e-5]}}}}"
    result = imported(sweep(f"{{opt: {{parameters: {inner}}}}}"))
    assert [trial.argv[-1] for trial in result.trials] == [
        f"--opt={ {'name': name, 'sub': {'lr': lr}} }"
        for name in ("adam", "sgd")
        for lr in (1.0, 1e-5)
    ]


def test_run_cap_keeps_the_first_of_a_grid(imported):
    parameters = "{b: {distribution: q_uniform, min: 8, max: 32, q: 8}, a: {values: [x, y]}}"
    result = imported(sweep(parameters, more="run_cap: 4"))
    found = [(trial.params["a"], trial.params["b"]) for trial in result.trials]
    assert found == [("x", 8), ("x", 16), ("x", 24), ("y", 8)]


@pytest.mark.parametrize(
    ("spec", "low", "high", "step"),
    [
        ("min: 0, max: 3", 0, 3, 1),
        ("min: 0.0, max: 1.0", 0, 1, None),
        ("distribution: q_uniform, min: 7, max: 33, q: 8", 8, 32, 8),
        ("distribution: log_uniform_values, min: 1e-5, max: 1e-2", 1e-5, 1e-2, None),
        ("distribution: log_uniform, min: -3, max: -1", math.exp(-3), math.exp(-1), None),
        ("distribution: inv_log_uniform, min: 1, max: 3", math.exp(-3), math.exp(-1), None),
        ("distribution: q_log_uniform_values, min: 16, max: 256, q: 16", 16, 256, 16),
        ("distribution: normal, mu: 10, sigma: 0.1", 9.7, 10.3, None),
        ("distribution: q_normal, mu: 100, sigma: 10, q: 5", 70, 130, 5),
        ("distribution: beta, a: 2, b: 5", 0, 1, None),
        ("values: [1, 2, 9], probabilities: [0.5, 0.5, 0]", 1, 2, 1),
    ],
)
def test_distributions(imported, spec, low, high, step):
    result = imported(sweep(f"{{x: {{{spec}}}, y: {{min: 0.0, max: 1.0}}}}", "random"), trials=40)
    drawn = [trial.params["x"] for trial in result.trials]
    assert len(drawn) == 40
    assert low <= min(drawn) < max(drawn) <= high
    assert all(x % step == 0 for x in drawn) if step else any(x % 1 for x in drawn)


def test_bayes_and_hyperband_say_what_they_became(imported):
    more = """run_cap: 9
metric: {name: acc, goal: maximize, target: 0.9}
early_terminate: {type: hyperband, max_iter: 27, s: 2}
controller: {type: local}
project: cafe"""
    result = imported(sweep("{x: {min: 0.1, max: 0.2}, y: {value: off}}", "bayes", more))
    assert (result.data["search"]["method"], result.data["search"]["trials"]) == ("tpe", 9)
    assert result.data["policy"] == {"stop": {"asha": {"min_steps": 3, "eta": 3}}}
    assert result.data["metric"] == {"name": "acc", "goal": "max"}
    assert result.trials[0].env == {"WANDB_PROJECT": "cafe"}
    for said in ("bayes became tpe", "metric.target", "controller", "off is text here"):
        assert said in result.notes


@pytest.mark.parametrize(
    ("text", "said", "code"),
    [
        (sweep("{x: {min: 0, max: 9}}", "random"), "--trials", "needs_trials"),
        ("method: grid\nparameters: {x: {value: 1}}", "--command", "needs_command"),
        (sweep("{x: [1, 2]}"), "parameters.x: W&B takes no bare", ""),
        (sweep("{x: {min: 0.0, max: 1.0}}"), "cannot list a uniform", ""),
        (sweep("{x: {min: 2, max: 1}}"), "less than", ""),
        (sweep("{x: {values: []}}"), "at least one", ""),
        (sweep("{x: {value: 1}}", more='command: ["${argz}"]'), "not a W&B macro", ""),
        (sweep("{x: {value: 1}}", "custom"), "grid, random or bayes", ""),
    ],
)
def test_refusals(text, said, code):
    with pytest.raises(InputError, match=said) as caught:
        import_text(text)
    assert caught.value.problems[0].code == code
