"""A short run of the fault harness. benchmarks/faults.py has the long one."""

import os
import signal
import subprocess

import pytest

from tests.support.cluster import private_cluster  # noqa: F401
from tests.support.faults import PROMISES, storm
from tests.support.witness import Witness


@pytest.mark.parametrize("backend", ["local", pytest.param("slurm", marks=pytest.mark.slurm)])
def test_the_promises_hold_under_faults(backend, tmp_path, request):
    if backend == "slurm":
        request.getfixturevalue("private_cluster")  # skips where none can be started
    tally = storm(tmp_path, backend, seed=1, kills=30)
    assert tally.broken == {promise: [] for promise in PROMISES}
    assert (
        tally.kills.total() >= 30 and tally.faults["fill_disk"] and tally.starts >= tally.trials > 0
    )


def test_the_witness_sees_a_second_start_and_a_shared_device(tmp_path, monkeypatch):
    witness = Witness(tmp_path / "witness")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,3")
    command = ["bash", witness.folder / "job.sh", witness.folder, "s-1", "1", "0"]
    jobs = []
    try:
        for _ in range(2):
            jobs.append(subprocess.Popen(command, process_group=0))
            jobs[-1].wait()  # its child lives on
        assert witness.started_twice() == [("s-1", "1.0")]
        assert [event[2] for event in witness.events("shared")] == ["trial-s-1", "gpu--2", "gpu--3"]
    finally:
        for job in jobs:
            os.killpg(job.pid, signal.SIGKILL)
