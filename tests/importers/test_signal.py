"""`#SBATCH --signal` as `run.warning`."""

import pytest

from ftsweep.language.values import plain
from ftsweep.service.starting.import_preset import import_file


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        ("--time=2:00:00 --signal=B:SIGUSR1@90", {"signal": "USR1", "before": "1m30s"}),
        ("--time=30 --signal=15", {"signal": "TERM", "before": "1m"}),
        ("--signal=USR1@90", None),  # there is no limit to count back from
        ("--time=30 --signal=URG@90", None),
    ],
)
def test_a_signal_is_a_warning_or_else_stays_slurms(tmp_path, lines, warning):
    script = tmp_path / "job.sh"
    script.write_text(f"#!/bin/bash\n#SBATCH {lines}\npython train.py --lr 1\n")
    data = plain(import_file(script).preset.data)
    assert data["run"].get("warning") == warning
    assert ("signal" in data["backend"].get("extra", {})) is (warning is None)
