"""Real parsers of each kind, asked for their options and about a preset's arguments."""

import sys
from pathlib import Path

import pytest

from ftsweep.errors import InputError
from ftsweep.script.check import Probing
from ftsweep.service.starting.from_script import from_script
from ftsweep.service.starting.script_words import script_words
from tests.support.scripts import ARGPARSE, told

TRIAL_DIR, CHECKPOINT = "${{ trial.dir }}", "${{ attempt.checkpoint }}"


def made(ws, command="train.py"):
    return from_script(ws, command.split(), Probing())


@pytest.mark.quick
def test_argparse_refusals_come_at_once_and_the_description_finds_the_same(script, checked):
    script()
    preset = {
        "params": {"batch_sise": 4, "bf16": True, "output_dir": TRIAL_DIR},
        "grid": {"scheduler": ["linear", "cosin"], "lr": [1e-4, "fast", 1e-3]},
    }
    assert checked(from_memory=True, **preset) is None
    found = checked(**preset)
    assert (found.outcome, found.arguments) == ("refused", 8)
    assert told(found.refusals) == {
        "params.batch_sise": ("unknown-flag", "Did you mean batch_size?"),
        "params.bf16": (
            "switch-with-value",
            "Add bf16 to run.switches, and give it true or false.",
        ),
        "grid.scheduler": ("refused-value", "Did you mean cosine?"),
        "grid.lr": ("refused-value", ""),
    }
    assert told(checked(from_memory=True, **preset).refusals) == told(found.refusals)
    script(ARGPARSE.replace("batch_size", "batch_sise") + "# changed")
    assert checked(from_memory=True, **preset) is None


def test_a_preset_from_a_script_is_wired_to_the_trial_and_is_accepted(ws, script, checked):
    script()
    data = made(ws).preset.data
    assert data["params"] == {"output_dir": TRIAL_DIR}
    assert data["run"] == {
        "command": "train.py",
        "check": True,
        "rename": {"model": "model_name_or_path", "dataset": "train_file"},
        "switches": ["bf16"],
        "resume": {"resume_from_checkpoint": CHECKPOINT},
    }
    grid = {"bf16": [True, False], "model": ["a", "b"]}
    found = checked(data["run"], params=data["params"], grid=grid)
    assert (found.outcome, found.warnings) == ("accepted", ())


def test_what_is_wrong_with_a_whole_command(script, checked):
    script("""
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--data", required=True)
        parser.add_argument("--size", required=True, type=int)
        parser.add_argument("--steps", required=True)
        parser.add_argument("--log", type=argparse.FileType("w"))
        parser.add_argument("--lr_decay")
        parser.add_argument("--compile", action=argparse.BooleanOptionalAction, default=True)
        either = parser.add_mutually_exclusive_group()
        either.add_argument("--fp16", action="store_true")
        either.add_argument("--bf16", action="store_true")
        parser.parse_args()
    """)
    Path("kept.log").write_text("kept")
    found = checked(
        {"switches": "all", "resume": {"restart": CHECKPOINT}},
        params={"size": "x", "log": "kept.log", "lr": 1, "compile": False, "fp16": True},
        grid={"bf16": [False, True]},
    )
    assert {field: code for field, (code, _) in told(found.refusals).items()} == {
        "params.data": "missing-option",
        "params.steps": "missing-option",
        "params.size": "refused-value",
        "params.compile": "switch-stays-on",
        "grid.bf16": "refused-value",
        "run.resume.restart": "unknown-flag",
    }
    assert told(found.warnings) == {
        "params.lr": ("abbreviated-flag", "If that is meant, write lr_decay.")
    }
    assert Path("kept.log").read_text() == "kept"


@pytest.mark.parametrize("command", ["lab/train.py", "-m lab.train", "torchrun -m lab.train"])
def test_a_parser_in_another_module_after_the_set_up(script, checked, command):
    script("", "lab/__init__.py", trains=False)
    script(
        """
        import argparse, os
        def parse_args():
            parser = argparse.ArgumentParser()
            parser.add_argument("--" + os.environ["FROM_SETUP"] + os.environ["FROM_ENV"])
            return parser.parse_args()
        """,
        "lab/options.py",
        trains=False,
    )
    script("from lab import options\noptions.parse_args()", "lab/train.py")
    Path("torchrun").write_text(f"#!{sys.executable}\nopen('trained', 'w')")
    Path("torchrun").chmod(0o755)
    run = {"command": command, "setup": "export FROM_SETUP=wid PYTHONPATH=. PATH=.:$PATH"}
    found = checked(run, env={"FROM_ENV": "th"}, params={"widht": 1})
    assert told(found.refusals) == {"params.widht": ("unknown-flag", "Did you mean width?")}


@pytest.mark.parametrize("add_help", [False, True])
def test_a_first_stage_that_decides_the_other_options(script, checked, add_help):
    script(f"""
        import argparse
        first = argparse.ArgumentParser(add_help={add_help})
        first.add_argument("--arch", choices=["cnn", "rnn"])
        known, rest = first.parse_known_args()
        parser = argparse.ArgumentParser()
        parser.add_argument("--kernel" if known.arch == "cnn" else "--hidden")
        parser.parse_args(rest)
    """)
    fitting = {"net": {"a": {"arch": "cnn", "kernel": 3}, "b": {"arch": "rnn", "hidden": 8}}}
    assert checked(variants=fitting).outcome == "accepted"
    found = checked(params={"kernel": 3}, grid={"arch": ["cnn", "rnn", "gnn"]})
    assert sorted(told(found.refusals)) == ["grid.arch", "params.kernel"]


@pytest.mark.parametrize("add_help", [False, True])
def test_a_parser_that_takes_leftovers_refuses_only_a_misspelling(script, checked, add_help):
    script(
        ARGPARSE.replace("parse_args()", "parse_known_args()[0]").replace(
            "Parser()", f"Parser(add_help={add_help})"
        )
    )
    found = checked(params={"batch_sise": 4, "local_rank": 0})
    assert list(told(found.refusals)) == ["params.batch_sise"]
    assert list(told(found.warnings)) == ["params.local_rank"]


def test_subcommands_and_positional_arguments(ws, script, checked):
    script("""
        import argparse
        parser = argparse.ArgumentParser()
        commands = parser.add_subparsers(required=True, dest="command")
        train = commands.add_parser("train")
        train.add_argument("corpus")
        train.add_argument("-n", type=int)
        commands.add_parser("score").add_argument("--split")
        parser.parse_args()
    """)
    data = made(ws).preset.data
    assert data["run"]["command"] == "train.py train ${{ vars.corpus }}"
    assert list(told(checked(data["run"], vars=data["vars"]).refusals)) == ["vars.corpus"]
    assert checked(data["run"], vars={"corpus": "a"}, params={"n": 1}).outcome == "accepted"
    grid = {"run.command": ["train.py train a", "train.py score"]}
    (refusal,) = checked(grid=grid, params={"split": "x"}).refusals
    assert refusal.message == "train.py train has no option --split"
    assert "train, score" in checked().refusals[0].remedy


CLICK = """
    import click

    @click.group()
    def main():
        open("trained", "w")

    @main.command()
    @click.option("--learning-rate", type=float, default=0.1, help="How fast")
    @click.option("--data-path", required=True)
    @click.option("--optimizer", type=click.Choice(["adam", "sgd"]))
    @click.option("--amp/--no-amp")
    @click.option("--out-dir", type=click.Path())
    @click.option("--resume", is_flag=True)
    def fit(**options):
        pass

    @main.command()
    def export():
        pass

    main()
"""


def test_click(ws, script, checked):
    script(CLICK)
    data = made(ws).preset.data
    run = data["run"]
    assert (run["command"], run["flags"]) == ("train.py fit", "dashed")
    assert (run["switches"], run["resume"]) == (["amp", "no_amp", "resume"], {"resume": True})
    good = data["params"] | {"dataset": "a", "learning_rate": 1e-3, "no_amp": True}
    assert checked(run, params=good).outcome == "accepted"
    found = checked(run, params={"lr": 1, "optimizer": "adan", "learning_rate": "x"})
    assert told(found.refusals) == {
        "params.lr": ("unknown-flag", "Did you mean learning_rate?"),
        "params.optimizer": ("refused-value", "Did you mean adam?"),
        "params.learning_rate": ("refused-value", ""),
        "params.dataset": ("missing-option", "Give dataset a value."),
    }
    script(CLICK.replace("def fit", "def distil"))
    with pytest.raises(InputError, match="Name one of distil, export"):
        made(ws)


@pytest.mark.slow
def test_jsonargparse(ws, script, checked):
    script("""
        from typing import Literal
        from jsonargparse import auto_cli

        def main(data: str, lr: float = 0.1, loss: Literal["mse", "huber"] = "mse"):
            open("trained", "w")

        auto_cli(main, as_positional=False)
    """)
    assert [option.name for option in made(ws).description.offered()][:1] == ["data"]
    assert checked(params={"data": "a", "loss": "huber"}).outcome == "accepted"
    assert told(checked(params={"loss": "hubber", "lrr": 1}).refusals) == {
        "params.loss": ("refused-value", "Did you mean huber?"),
        "params.lrr": ("unknown-flag", "Did you mean lr?"),
        "params.data": ("missing-option", "Give data a value."),
    }


PATIENT = Probing(deadline=500)


@pytest.mark.torch
def test_lightning(ws, script, checked):
    script("""
        from lightning.pytorch import LightningModule
        from lightning.pytorch.cli import LightningCLI

        class Net(LightningModule):
            def __init__(self, lr: float = 0.1):
                open("trained", "w")

        LightningCLI(Net)
    """)
    good = {"optimizer": "Adam", "optimizer.lr": 0.1, "model.lr": 0.1, "trainer.max_steps": 2}
    params = good | {"trainer.max_epoch": 1, "trainer.min_steps": "x"}
    found = checked("train.py fit", PATIENT, params=params)
    assert told(found.refusals) == {
        "params.trainer.min_steps": ("refused-value", ""),
    }
    assert told(found.warnings)["params.trainer.max_epoch"][0] == "abbreviated-flag"
    assert checked("train.py fit", from_memory=True, params=good).refusals == ()
    data = made(ws).preset.data  # from the description that the check left
    assert data["run"]["command"] == "train.py fit"
    assert data["params"] == {"trainer.default_root_dir": TRIAL_DIR}
    assert data["run"]["resume"] == {"ckpt_path": CHECKPOINT}


@pytest.mark.torch
def test_a_transformers_4_recipe_is_caught_under_transformers_5(ws, script, checked):
    script("""
        from dataclasses import dataclass
        from transformers import HfArgumentParser, TrainingArguments

        @dataclass
        class Own:
            model_name_or_path: str

        HfArgumentParser((Own, TrainingArguments)).parse_args_into_dataclasses()
    """)
    command = "train.py --model_name_or_path gpt2 --evaluation_strategy steps --bf16"
    found = checked(command, PATIENT, grid={"lr_scheduler_type": ["cosine", "cosin"]})
    assert told(found.refusals) == {
        "run.command": ("unknown-flag", "Did you mean --eval_strategy?"),
        "grid.lr_scheduler_type": ("refused-value", "Did you mean cosine?"),
    }
    opened = made(ws)
    assert opened.description.offered()[0].name == "model_name_or_path"
    assert opened.preset.data["run"]["resume"] == {"resume_from_checkpoint": CHECKPOINT}


@pytest.mark.torch
def test_the_real_trl_command(ws, checked):
    Path("base.yaml").write_text("dataset_name: a\nwarmup_ratio: 0.1\n")
    params = {"evaluation_strategy": "steps", "bf16": True, "num_processes": 2, "lora_r": 8}
    found = checked("trl sft --config base.yaml", PATIENT, params=params)
    assert found.description.library == "TrlParser"
    assert told(found.refusals) == {
        "run.command": ("unknown-flag", "Did you mean --warmup_steps?"),
        "params.evaluation_strategy": ("unknown-flag", "Did you mean eval_strategy?"),
    }
    assert (script_words(ws, ["trl"]), script_words(ws, ["trl sft"])) == (None, ["trl", "sft"])
    data = made(ws, "trl sft").preset.data
    assert (data["name"], data["params"]) == ("trl-sft", {"output_dir": TRIAL_DIR})
    assert data["run"]["rename"] == {"model": "model_name_or_path", "dataset": "dataset_name"}


def test_a_module_that_takes_its_own_flags_on_import_is_not_the_main_parser(script, checked):
    early = "import argparse\nargparse.ArgumentParser().parse_known_args()\n"
    script(early, "early.py", trains=False)
    script("import early\n" + ARGPARSE)
    assert checked(params={"lr": "x"}).outcome == "refused"
    assert not checked(params={"lr": 1}).warnings


def test_a_parser_in_a_method_is_found(script, checked):
    script("""
        import argparse
        class Options:
            def parse(self): return self.gather()
            def gather(self): return argparse.ArgumentParser().parse_args()
        Options().parse()
    """)
    assert checked(params={"lr": 1}).outcome == "refused"


def test_a_description_ends_with_the_files_that_its_options_came_from(script, checked):
    script("""
        import argparse, os
        parser = argparse.ArgumentParser()
        parser.add_argument(open("flag.txt").read(), choices=os.listdir("nets"))
        parser.parse_args()
    """)
    Path("flag.txt").write_text("--net")
    Path("nets/a").mkdir(parents=True)
    for change in (Path("nets/b").mkdir, lambda: Path("flag.txt").write_text("--network")):
        assert checked(params={"net": "a"}).outcome == "accepted"
        Path(f"result-{id(change)}").touch()
        assert checked(from_memory=True, params={"net": "c"}).outcome == "refused"
        change()
        assert checked(from_memory=True, params={"net": "b"}) is None


def test_false_is_refused_where_the_parser_would_read_it_as_true(script, checked):
    script("""
        import argparse
        parser = argparse.ArgumentParser()
        parser.add_argument("--amp", type=bool)
        parser.parse_args()
    """)
    (refusal,) = checked(grid={"amp": [True, False]}).refusals
    assert "reads False as true" in refusal.message


def test_a_variable_can_give_a_required_click_option(script, checked):
    script("""
        import click
        click.command()(click.option("--lr", required=True, envvar="LR")(lambda lr: None))()
    """)
    assert checked().outcome == "refused"
    assert checked(env={"LR": "1"}).outcome == "accepted"
    assert not checked(from_memory=True, env={"LR": "1"}).refusals
