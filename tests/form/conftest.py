"""A small training script, and forms and apps opened on presets that run it."""

import sys
from pathlib import Path

import pytest

from ftsweep.expansion.resolve import Choices
from ftsweep.form.open import open_form
from ftsweep.language.files import read_preset

SCRIPT = """\
import json, sys
with open("started.jsonl", "a") as file:
    file.write(json.dumps(sys.argv[1:]) + "\\n")
print({"loss": 1.0})
"""


@pytest.fixture(autouse=True)
def no_hub_cache(isolated, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path_factory.mktemp("hub")))


@pytest.fixture
def preset():
    """Write a preset. Unless it has its own `run` or `extends`, it runs the script."""

    def write(text, name="tiny.yaml"):
        Path("train.py").write_text(SCRIPT)
        if not any(word in text for word in ("run:", "[run]", "extends")):
            text = f"run: {{command: {sys.executable} train.py}}\n{text}"
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
        return read_preset(name)

    return write


@pytest.fixture
def form(ws, preset):
    return lambda text, file="tiny.yaml", **choices: open_form(
        ws, preset(text, file), Choices(**choices)
    )
