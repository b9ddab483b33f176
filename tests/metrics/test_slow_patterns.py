"""A `metric.patterns` entry that backtracks is given up, and named."""

import json
from pathlib import Path

import pytest

from ftsweep.metrics.stdout.scanner import Scanner

ORDINARY_LINE = "Loading checkpoint shards from the local cache folder of this node took a while"


def test_status_and_results_name_the_pattern_and_a_mended_one_reads_the_logs(cli):
    def submit(pattern):
        printed = f"echo acc=0.1; echo {ORDINARY_LINE}; echo acc=0.9 wer 7"
        preset = {
            "run": {"command": ["sh", "-c", printed], "flags": "none"},
            "variants": {"take": {"one": {}, "two": {}, "three": {}}},
            "metric": {"name": "acc", "patterns": {"acc": pattern, "wer": r"wer (\d+)"}},
        }
        Path("s.yaml").write_text(json.dumps(preset))
        cli("submit", "s.yaml", "--yes", "--wait")
        trials = json.loads(cli("status", "s", "--json").stdout)["trials"]
        return [(trial["attempt"], trial["metrics"]) for trial in trials]

    assert submit(r"^(?:\w|.)*[=:]([0-9.]+)") == [(1, {"wer": 7})] * 3
    for command in ("status", "results"):
        said = " ".join(cli(command, "s").stderr.split())
        assert r"metric.patterns.acc, '^(?:\w|.)*[=:]([0-9.]+)', takes too long" in said
        assert "patterns.wer" not in said
    assert submit("acc=([0-9.]+)") == [(1, {"acc": 0.9, "wer": 7})] * 3
    assert "too long" not in cli("status", "s").stderr


@pytest.mark.slow
def test_a_pattern_that_is_a_little_slow_on_every_line_is_given_up_too():
    scanner = Scanner(patterns={"slow": r"^(?:\w|.)*[=;](\d+)", "sound": r".*n=(\d+)"})
    scanner.feed(b"a line of some words\n" * 20_000 + b"! n=3\n")
    summary = scanner.summary(ended=True)
    assert (summary.slow_patterns, summary.metrics) == (("slow",), {"sound": 3})
