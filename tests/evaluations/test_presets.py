"""The `evaluate` section: what it makes of a preset, and what it refuses. No job runs."""

import pytest

import ftsweep
from ftsweep.errors import InputError
from ftsweep.expansion.evaluations import EvaluationBuilder
from ftsweep.store.formats import format_needed
from ftsweep.sweep.trial import Resources
from tests.support.language import bundled, grid, trials

TRAINING = """
run: {command: train.py, launcher: torchrun, python: /venv/python, setup: module load cuda}
backend: {kind: slurm, partition: big, account: lab}
resources: {gpus: 8, nodes: 2, time: 4h, mem: 80G}
env: {A: "${{ trial.name }}", B: kept}
vars: {tasks: arc, shots: 5}
params: {accumulation: "${{ 64 // resources.gpus }}", out: "${{ trial.dir }}"}
grid: {lr: [1e-4, 3e-4]}
"""
SIMPLE = "evaluate: {e: {command: 'score.py ${{ evaluation.checkpoint }} ${{ vars.tasks }}'}}"


def job(text, *sets):
    made = grid(text, *sets)
    trial = made.head(1)[0]
    return trial, EvaluationBuilder(made).example(made, trial, made.recipe.evaluations[0])


def test_a_job_reads_its_trial_and_inherits_what_it_does_not_set():
    trial, made = job(
        TRAINING
        + """evaluate:
  e:
    command: >-
      score.py ${{ lr }} ${{ accumulation }} ${{ out }} ${{ resources.gpus }}
      ${{ evaluation.name }} ${{ evaluation.dir }}
    resources: {gpus: "${{ resources.gpus // 8 }}", time: 30m}
    env: {B: null, C: "${{ trial.id }}"}
    backend: {partition: short}
"""
    )
    assert made.argv == ("/venv/python", "score.py", "1e-4", "8", trial.dir, "1", "e", made.dir)
    assert made.resources == Resources(gpus=1, nodes=1, mem_mib=80 * 1024, seconds=1800)
    assert (made.env, made.unset) == ({"A": trial.name, "C": trial.id}, ("B",))
    assert (made.settings["partition"], made.settings["account"]) == ("short", "lab")
    assert (made.name, made.setup) == ("lr1e-4/e", "module load cuda")
    assert not made.dir.startswith(trial.dir + "/")


def test_a_launcher_and_a_set_up_of_its_own():
    _, made = job(TRAINING + SIMPLE, "evaluate.e.launcher=torchrun", "evaluate.e.setup=null")
    assert "torch.distributed.run" in made.argv and made.resources.nodes == 2
    assert made.setup == ""


def test_a_value_stays_text():
    text = 'params: {note: "a b; $(x) ${{ \'$\' }}{{ lr }}"}\nenv: {N: "${{ note }}"}\n'
    _, made = job(text + "evaluate: {e: {command: 'score ${{ note }}', setup: 'echo ${{ note }}'}}")
    assert made.argv == ("score", "a b; $(x) ${{ lr }}") and made.env == {"N": made.argv[1]}
    assert made.setup == "echo 'a b; $(x) ${{ lr }}'"


def test_it_changes_no_trial_and_alone_needs_format_2():
    assert trials(TRAINING + SIMPLE) == trials(TRAINING)
    assert format_needed(grid(TRAINING).recipe) == 1
    assert format_needed(grid(TRAINING + SIMPLE).recipe) == 2
    assert format_needed(job(TRAINING + SIMPLE)[1]) == 2


@pytest.mark.parametrize(
    ("change", "runs_again"),
    [
        ("evaluate.e.resources.time=1h", False),
        ("evaluate.e.backend.partition=short", False),
        ("evaluate.e.top=1", False),
        ("vars.shots=0", False),
        ("vars.tasks=mmlu", True),
        ("evaluate.e.checkpoint=last", True),
        ("evaluate.e.env.SEED=1", True),
    ],
)
def test_only_what_shapes_a_score_makes_another_evaluation(change, runs_again):
    (old,), (new,) = (grid(TRAINING + SIMPLE, *s).recipe.evaluations for s in ((), (change,)))
    assert (old.definition != new.definition) is runs_again


def test_later_layers_change_or_drop_evaluations():
    assert grid(TRAINING + SIMPLE, "evaluate.e=null").recipe.evaluations == ()
    assert grid("extends: demo\nrun: {}").recipe.evaluations == ()  # as it was released
    assert grid("extends: demo-evaluated\nevaluate: null\nmetric: loss").recipe.evaluations == ()
    text = TRAINING + SIMPLE + "\ngroups: {few: {evaluate: {e: {top: 1}}}}"
    assert grid(text, group="few").recipe.evaluations[0].top == 1
    assert trials(TRAINING, "evaluate.every=5")[0].params["evaluate.every"] == 5


@pytest.mark.parametrize(
    ("text", "field", "words"),
    [
        ("evaluate: {command: score.py}", "evaluate.command", "{NAME: {command"),
        ("evaluate: [score.py]", "evaluate", "not a mapping"),
        ("evaluate: {a/b: {command: x}}", "evaluate.a/b", "cannot name"),
        ("evaluate: {e: {top: 2}}", "evaluate.e", "no command"),
        ("evaluate: {e: {command: x, chekpoint: last}}", "evaluate.e.chekpoint", "checkpoint?"),
        ("evaluate: {e: {command: x, checkpoint: 500}}", "evaluate.e.checkpoint", "best"),
        ("evaluate: {e: {command: x, top: 0}}", "evaluate.e.top", "1 or more"),
        ("evaluate: {e: {command: x, resources: 1}}", "evaluate.e.resources", "{name: value}"),
        ("evaluate: {e: {command: x, resources: {time: soon}}}", "evaluate.e.resources.time", ""),
        ("evaluate: {e: {command: x, resources: {nodes: 2}, launcher: torchrun}}", "", "one node"),
        ("evaluate: {e: {command: 'x ${{ evaluation.ckpt }}'}}", "evaluate.e.command", "checkp"),
        ("evaluate: {e: {command: 'x ${{ lr }}'}}", "evaluate.e.command", "lr is not defined"),
        ("evaluate: {e: {command: 'x | y'}}", "evaluate.e.command", "needs a shell"),
        ("evaluate: {e: {command: x, by: e/acc}}", "evaluate.e.by", "training run"),
        ("evaluate: {e: {command: x}}\nbackend: tune", "evaluate", "Tune Studio cannot run"),
        (
            "evaluate: {e: {command: x, top: 2}}\nmetric: e/acc\n"
            "search: {method: tpe, trials: 8, space: {lr: {min: 0, max: 9}}}",
            "evaluate.e.top",
            "the search needs these scores",
        ),
    ],
)
def test_a_mistake_is_refused_in_the_preview(text, field, words, tmp_path):
    (tmp_path / "p.yaml").write_text(f"run: {{command: train}}\n{text}\n")
    with pytest.raises(InputError) as caught:
        ftsweep.preview("p.yaml")
    (problem,) = caught.value.problems
    assert words in str(problem) and problem.field.startswith("evaluate")
    if field:
        assert (problem.field, problem.line) == (field, 2)


def test_warnings_come_before_any_training(tmp_path):
    def codes(command):
        preset = {"run": {"command": "true"}, "evaluate": {"e": {"command": command}}}
        return {w["code"] for w in ftsweep.preview(preset).warnings if "evaluate" in w["message"]}

    (tmp_path / "score.py").touch()
    assert codes("score.py ${{ evaluation.checkpoint }}") == set()
    assert codes("score.py --out ${{ evaluation.dir }}") == {"unused-checkpoint"}
    assert codes("scroe.py ${{ trial.dir }}") == {"missing-script"}
    for module, found in [("score", set()), ("json.tool", set()), ("absent", {"missing-script"})]:
        assert codes("${{ ftsweep.python }} -m " + module + " ${{ trial.dir }}") == found


def test_the_preview_counts_and_costs_them(cli, tmp_path):
    evaluations = """evaluate:
  all: {command: 'true ${{ trial.dir }}', resources: {gpus: 1, time: 30m}}
  few: {command: 'true ${{ trial.dir }}', resources: {gpus: 2}, top: 1}
"""
    (tmp_path / "p.yaml").write_text(TRAINING + evaluations)
    said = cli("preview", "p.yaml").stderr
    assert "2 trials, with 3 evaluations (2 all, 1 few). At most 137 GPU hours." in said
    explained = cli("preview", "p.yaml", "--explain", "lr3e-4").stdout
    assert f"if it is among the best 1:\n    true {tmp_path}/runs/p/lr3e-4\n" in explained
    planned = ftsweep.preview("p.yaml").evaluations
    assert [(e["name"], e["count"], e["gpu_hours"]) for e in planned] == [
        ("all", 2, 1),
        ("few", 1, 8),
    ]
    every = ftsweep.preview("p.yaml", set=["evaluate.all.checkpoint=all"]).evaluations[0]
    assert every["gpu_hours"] is None


@pytest.mark.parametrize(("lora", "model"), [("true", "tiny,peft="), ("false", "")])
def test_the_starter_loads_an_adapter_over_its_model(lora, model):
    trial, made = job(bundled("lm-eval"), f"lora={lora}", "model=tiny")
    assert f"pretrained={model}{trial.dir}/BEST-CHECKPOINT" in made.argv
    assert (trial.resources.gpus, made.resources.gpus) == (4, 1)
