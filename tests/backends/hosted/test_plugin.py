"""docs/plugins.md: it names the whole contract, and its example runs on real Screen."""

import json
import re
import shutil
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from ftsweep.backends import contract
from ftsweep.sweep import report, traits
from tests.support.waiting import until

PAGE = (Path(__file__).parents[3] / "docs/plugins.md").read_text()

TRAINER = """
import os, sys, time
rate = float(sys.argv[2])
print("niceness", os.nice(0))
print({"loss": rate, "epoch": 1.0})
while rate == 3 and not os.path.exists("go"):
    time.sleep(0.05)
sys.exit(rate == 2)
"""


def public(namespace):
    return {name: value for name, value in vars(namespace).items() if not name.startswith("_")}


def test_the_page_names_every_public_member_of_the_contract():
    prose = re.sub(r"```.*?```", "", PAGE, flags=re.S)
    members = {*public(contract.Backend), *contract.Backend.__annotations__}
    missing = [name for name in members if not re.search(rf"`{name}(`|\(| =)", prose)]
    types = {
        name: value
        for module in (contract, report, traits)
        for name, value in public(module).items()
        if getattr(value, "__module__", "") == module.__name__ and value is not contract.Backend
    }
    assert {"Job", "Report", "Traits"} <= set(types) and {"traits", "keep"} <= members
    for name, value in types.items():
        row = "".join(re.findall(rf"(?m)^\| `{name}` \|.*", prose))
        missing += [f"{name}.{member}" for member in public(value) if f"`{member}`" not in row]
    assert missing == []


@pytest.fixture
def plugin(tmp_path_factory, monkeypatch, configure):
    """Lay out what installing the page's two files would."""
    if not shutil.which("screen"):
        pytest.skip("GNU Screen is not installed")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.S))
    project = tomllib.loads(blocks["toml"])["project"]
    site = tmp_path_factory.mktemp("site")
    (site / "ftsweep_screen.py").write_text(blocks["python"])
    info = site / "ftsweep_screen-0.1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    with open(info / "entry_points.txt", "w") as file:
        for group, points in project["entry-points"].items():
            print(f"[{group}]", *map(" = ".join, points.items()), sep="\n", file=file)
    monkeypatch.setenv("PYTHONPATH", str(site))
    configure("[timing]\npoll = 0.2")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as sockets:  # a short path
        monkeypatch.setenv("SCREENDIR", sockets)
        yield


def test_the_example_goes_through_the_whole_loop(plugin, cli):
    def states():
        return [t["state"] for t in json.loads(cli("status", "s", "--json").stdout)["trials"]]

    Path("train.py").write_text(TRAINER)
    preset = {"run": {"command": [sys.executable, "train.py"]}, "grid": {"rate": [1, 2, 3]}}
    Path("s.yaml").write_text(json.dumps(preset))
    submit = ("submit", "s.yaml", "--backend", "screen", "--yes", "--set")
    assert "nice" in cli(*submit, "backend.nicee=19", ok=2).stderr
    assert "Screen has one node" in cli(*submit, "resources.nodes=2", ok=2).stderr

    cli(*submit, "backend.nice=19")
    until(lambda: states() == ["succeeded", "failed", "running"])
    assert "niceness 19" in cli("logs", "s", "rate1").stdout
    cli("cancel", "s", "rate3", "--yes")
    until(lambda: states()[2] == "cancelled")
    Path("go").touch()
    cli("resubmit", "s", "rate3", "--yes")
    cli("wait", "s", "--timeout", "80", ok=1)
    ranked = json.loads(cli("results", "s", "--format", "json").stdout)["trials"]
    done = [(t["metrics"]["loss"], t["attempt"]) for t in ranked if t["state"] == "succeeded"]
    assert done == [(1, 1), (3, 2)]
