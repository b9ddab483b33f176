"""What differs between versions of Python. CI also runs these on the oldest and the newest."""

import json
import re
from pathlib import Path

import pytest

import ftsweep
from tests.support.terminal import Terminal

ROOT = Path(__file__).parents[2]
# A group, or an f-string's field that may hold one, and then a possessive quantifier.
POSSESSIVE_GROUP = re.compile(r"(?:(?<!\\)\)|\{[A-Za-z_]\w*\})(?:[*+?]|\{+[\d,]+\}+)\+")


@pytest.mark.parametrize(
    ("pattern", "is_one"),
    [
        *((pattern, True) for pattern in ("(?:ab?c)*+", "(a|b)++", "(a){{1,3}}+", "{PART}?+")),
        *((pattern, False) for pattern in ("(?>(?:ab?c)*)", "[ab]*+", r"\)++", r"\d{1,9}+")),
    ],
)
def test_a_possessive_group_is_recognised(pattern, is_one):
    assert bool(POSSESSIVE_GROUP.search(pattern)) is is_one


def test_no_pattern_has_a_possessive_group():
    """Write `(?>(?:...)*)` for `(?:...)*+`. One possessive character or class is sound.

    Before 3.11.5 such a group keeps what its last, failed round consumed (CPython's gh-100061
    and gh-106052), and a capture inside one can raise SystemError on later versions (gh-101955).
    """
    folders = ("ftsweep", "backends", "tui")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*.py")]
    found = [
        f"{file.relative_to(ROOT)}:{number}"
        for file in files
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if POSSESSIVE_GROUP.search(line)
    ]
    assert files and found == []


@pytest.mark.quick
def test_every_bundled_preset_previews(cli):
    presets = json.loads(cli("presets", "--json").stdout)["presets"]
    assert {preset["name"] for preset in presets} == {p.stem for p in ROOT.glob("presets/*.yaml")}
    for preset in presets:
        group = next(iter(preset["groups"]), None)
        gpus = ["resources.gpus=1"] if preset["name"] == "local-harness" else []
        assert ftsweep.preview(preset["name"], group=group, set=gpus).trials, preset["name"]


@pytest.mark.quick
def test_a_sweep_runs_and_the_app_shows_it(cli):
    Path("job.sh").write_text("""echo '{"step": 1, "loss": '"$2}"\n""")
    Path("s.yaml").write_text("run: {command: sh job.sh}\ngrid: {loss: [0.75, 0.25]}")
    cli("submit", "s.yaml", "--yes", "--wait")
    ranked = ftsweep.open_sweep("s").results()
    assert [row["name"] for row in ranked] == ["loss0.25", "loss0.75"]
    with Terminal("ftsweep", "open", "s") as terminal:
        terminal.sees("0.75", "0.25")
        terminal.press("q")
        assert terminal.wait(90) == 0
