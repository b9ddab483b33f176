"""The names, fields, command lines and stored tags that others rely on, as a release had them."""

import importlib
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import typing
from pathlib import Path

import msgspec
import pytest

import ftsweep
from ftsweep.errors import FtsweepError, InputError, Problem
from ftsweep.store.decisions import Change, Decision
from ftsweep.sweep.recipe import usual_goal
from tests.support import pins
from tests.support.lab import is_gone
from tests.support.pins import assert_keeps
from tests.support.waiting import until

RELEASED = Path(__file__).with_name("released")


def pinned(name):
    return json.loads((RELEASED / name).read_text())


each_release = pytest.mark.parametrize("release", [".", "format-2"])


@each_release
@pytest.mark.parametrize("name", pins.MODULES)
def test_public_modules_keep_their_names_fields_and_defaults(name, release):
    """A new field goes last and has a default. A new method of `Backend` is not abstract."""
    module, then = importlib.import_module(name), pinned(f"{release}/vocabulary.json")[name]
    now = {key: pins.describe(getattr(module, key)) for key in then if hasattr(module, key)}
    assert_keeps(now, then, name)


def test_an_error_holds_its_problems():
    error = InputError(Problem("too long", "Shorten it.", "run.command", "s.yaml", 3), "more")
    assert isinstance(error, FtsweepError)
    assert [problem.message for problem in error.problems] == ["too long", "more"]
    assert str(error) == "s.yaml:3: run.command: too long. Shorten it.\nmore"


def test_usual_goal_judges_common_names_as_it_did():
    assert {usual_goal(name) for name in ("eval_accuracy", "rougeL", "F1", "reward")} == {"max"}
    assert {usual_goal(name) for name in ("eval_loss", "perplexity", "wer", "unheard")} == {"min"}


@each_release
def test_entry_points_and_what_their_adapters_declare_remain(release):
    now = {"entry_points": pins.entry_points(), "backends": pins.backends()}
    assert_keeps(now, pinned(f"{release}/plugins.json"))


@pytest.mark.parametrize("name", ["preview", "submit", "load", "open_sweep"])
def test_no_module_hides_a_function_of_the_api(name):
    """Importing `ftsweep.preview` as a module would set that attribute of the package."""
    assert importlib.util.find_spec(f"ftsweep.{name}") is None
    assert name in ftsweep.__all__ and callable(getattr(ftsweep, name))


@pytest.mark.parametrize("preset", pinned("identity.json"))
def test_ids_and_the_recipes_text_stay_the_same(preset):
    shutil.copytree(RELEASED / "identity", ".", dirs_exist_ok=True)
    assert_keeps(pins.identity(preset), pinned("identity.json")[preset], preset)


def test_every_kind_of_decision_is_read_and_written_as_it_was():
    stored = (RELEASED / "decision.json").read_bytes()
    written = msgspec.json.encode(msgspec.json.decode(stored, type=Decision))
    assert_keeps(json.loads(written), json.loads(stored))


def test_no_stored_tag_is_a_class_name():
    """Without a `tag` of its own a class is stored under its name, and could not be renamed."""
    tags = {kind.__name__: kind.__struct_config__.tag for kind in typing.get_args(Change)}
    assert tags and [name for name, tag in tags.items() if tag == name] == []


def test_the_trainer_runs_as_a_module_with_its_flags():
    shown = subprocess.check_output([sys.executable, "-m", "ftsweep.trainer", "--help"], text=True)
    hidden = {"--local-rank", "--local_rank"}
    assert set(pinned("trainer-flags.json")) - hidden <= set(re.findall(r"--?[\w-]+", shown))
    assert hidden <= set(pins.trainer_flags())


@pytest.mark.quick
def test_the_command_in_a_queued_watchers_script_carries_a_sweep_on(lab):
    lab.submit(grid={"n": [0, 1]}, params={"hold": "go"}, policy={"max_parallel": 1})
    lab.started(1)
    (dispatcher,) = lab.processes("ftsweep.service.keeper")
    dispatcher.kill()
    until(lambda: is_gone(dispatcher.pid))
    lab.open_gate()
    lab.ended(1)
    assert len(lab.events("start")) == 1

    arguments = [os.environ["FTSWEEP_HOME"], os.environ["FTSWEEP_CONFIG"], "s", "local", "any"]
    command = [sys.executable, "-Pm", "ftsweep.service.keeper", *arguments]
    subprocess.run(command, stdin=subprocess.DEVNULL, cwd="/", check=True, timeout=200)
    assert [event["n"] for event in lab.events("end")] == ["0", "1"]
