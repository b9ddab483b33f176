"""A preset's trip through real editor processes."""

import sys
from pathlib import Path

import pytest

from ftsweep.errors import InputError
from ftsweep.form.editor import edit


def test_an_editor_gets_its_arguments_and_may_save_in_another_encoding(monkeypatch):
    Path("my editor.py").write_text(
        "import pathlib, sys\npath = pathlib.Path(sys.argv[1])\n"
        "path.write_text(path.read_text('utf-8') + path.suffix + '\\r\\n', 'utf-16')\n"
    )
    monkeypatch.setenv("VISUAL", f"{sys.executable} 'my editor.py'")
    assert edit("# é ", "toml") == "# é .toml\n"


def test_leaving_without_saving_changes_nothing(monkeypatch):
    monkeypatch.setenv("VISUAL", "true")
    assert edit("name: a", "yaml") == "name: a"


@pytest.mark.parametrize("editor", ["no-such-editor", "false", "vi 'open"])
def test_an_editor_that_fails_is_reported_with_the_remedy(monkeypatch, editor):
    monkeypatch.setenv("VISUAL", editor)
    with pytest.raises(InputError, match="VISUAL or EDITOR"):
        edit("name: a", "yaml")
