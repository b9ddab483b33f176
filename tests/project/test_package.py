"""What is installed, and what is imported."""

import ast
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import requires
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
HEAVY = {"torch", "transformers", "optuna", "textual", "requests", "submitit", "plotext"}


def test_an_install_from_a_git_url_runs_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for name in ("ftsweep", "tui", "backends", "presets"):
        shutil.copytree(ROOT / name, source / name, True, shutil.ignore_patterns("__pycache__"))
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Everything"]):
        subprocess.run([*git, *arguments], check=True)
    venv.create("env")
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "-q", "--no-deps"]
    subprocess.run([*pip, f"git+file://{source}"], check=True)
    shutil.rmtree(source)
    (packages,) = Path("env").resolve().glob("lib/*/site-packages")
    assert {name.split("-")[0] for name in os.listdir(packages)} == {"ftsweep"}
    # The dependencies come from this environment, without the hook that finds the checkout.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    def ftsweep(*args):
        return subprocess.check_output(["env/bin/ftsweep", *args], text=True)

    demo = json.loads(ftsweep("preview", "demo", "--json"))
    assert demo["warnings"] == []
    assert Path(demo["trials"][0]["params"]["dataset"]).is_relative_to(packages)
    assert (
        json.loads(ftsweep("preview", "beaker-instruct", "--group", "splits", "--json"))["count"]
        == 3
    )
    Path("one.yaml").write_text("run: {command: echo}\ngrid: {n: [1]}")
    ftsweep("submit", "one.yaml", "--yes", "--wait")
    assert ftsweep("logs", "one", "n1") == "--n 1\n"


def test_the_base_install_has_no_torch():
    base = [line for line in requires("ftsweep") if "extra ==" not in line]
    assert base and not [line for line in base if line.startswith(("torch", "transformers", "trl"))]


@pytest.mark.parametrize(
    "statement",
    [
        "import ftsweep.api, ftsweep.service.keeper",
        "from ftsweep.cli.group import ftsweep as f; f(['preview', 'demo'], standalone_mode=False)",
        "from ftsweep.cli.group import ftsweep as f; f(['--help'], standalone_mode=False)",
    ],
)
def test_no_heavy_library_is_loaded_before_it_is_needed(statement):
    code = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1]
    assert "ftsweep" in loaded and not HEAVY & set(loaded.split())


def test_the_runner_needs_only_the_standard_library():
    imported = set()
    for file in (ROOT / "ftsweep/runner").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    outside = {name.split(".")[0] for name in imported if not name.startswith("ftsweep.runner")}
    assert outside and outside <= sys.stdlib_module_names
