"""Training scripts with real parsers. Each leaves a file named `trained` if it gets that far."""

import textwrap
from pathlib import Path

import pytest

from ftsweep.language.preset import from_mapping
from ftsweep.script.check import Probing
from ftsweep.service.planning.check import check, recall
from ftsweep.service.planning.preview import preview
from tests.support.scripts import ARGPARSE, TRAINS


@pytest.fixture(autouse=True)
def never_trains(request, isolated, tmp_path):
    yield
    should_train = "trains" in request.fixturenames
    if not (should_train and request.config.getoption("quick")):  # which stops it at its job
        assert (tmp_path / "trained").exists() == should_train


@pytest.fixture
def trains():
    """Marks a test in which the script is meant to get as far as training."""


@pytest.fixture
def script():
    def write(text=ARGPARSE, name="train.py", trains=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(textwrap.dedent(text) + (TRAINS if trains else ""))

    return write


@pytest.fixture
def previewed(ws):
    def make(run="train.py", **sections):
        run = {"command": run} if isinstance(run, str) else {"command": "train.py", **run}
        return preview(ws, from_mapping({"run": run, **sections}))

    return make


@pytest.fixture
def checked(ws, previewed):
    """Check a preset with the script itself, or `from_memory` with its cached description."""

    def run(run="train.py", probing=None, from_memory=False, **sections):
        made = previewed(run, **sections)
        return recall(ws, made) if from_memory else check(ws, made, probing or Probing())

    return run
