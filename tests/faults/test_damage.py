"""Files of the state folder that were cut short, overwritten or deleted."""

import json
import os
from pathlib import Path

import pytest

PRESET = """\
run: {command: [sh, -c, "echo \\"{'loss': 0.5, 'epoch': 1}\\""], flags: none}
variants: {take: {one: {}, two: {}}}
"""
DAMAGE = {
    "cut short": lambda file: os.truncate(file, file.stat().st_size // 2),
    "overwritten": lambda file: file.write_bytes(b"\xff\x00" * 40),
    "of another shape": lambda file: file.write_text("[1]"),
}


@pytest.fixture
def sweeps(cli):
    Path("p.yaml").write_text(PRESET)
    for name in ("hurt", "whole"):
        cli("submit", "p.yaml", "--name", name, "--yes", "--wait")
    return Path(os.environ["FTSWEEP_HOME"], "sweeps")


def test_a_damaged_cache_is_rebuilt(sweeps, cli):
    before = cli("status", "hurt", "--json").stdout
    assert [trial["metrics"]["loss"] for trial in json.loads(before)["trials"]] == [0.5, 0.5]
    for damage in (*DAMAGE.values(), Path.unlink):
        files = [file for file in (sweeps / "hurt" / "cache").rglob("*") if file.is_file()]
        assert files
        for file in files:
            damage(file)
        assert cli("status", "hurt", "--json").stdout == before


@pytest.mark.parametrize("pattern", ["decisions/000001.json", "attempts/*.exit0"])
def test_a_damaged_record_is_named_and_hides_no_other_sweep(sweeps, cli, pattern):
    record = next((sweeps / "hurt").glob(pattern))
    for damage in DAMAGE.values():
        damage(record)
        shown = cli("status", "hurt", ok=None)
        assert record.name in "".join((shown.stdout + shown.stderr).split())
        listed = cli("ls", "--json", ok=None).stdout
        assert "whole" in listed and "hurt" in listed
    cli("wait", "whole")
