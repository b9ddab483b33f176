"""The script that starts and stops the tests' clusters."""

import contextlib

import psutil
import pytest

from tests.support.cluster import SCRIPT

pytestmark = pytest.mark.slurm


def daemons(cluster):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("FTSWEEP_TEST_DAEMON") == str(cluster.folder):
                found.append(process.name())
    return found


def test_down_ends_daemons_that_have_deleted_their_pid_files(private_cluster):
    cluster = private_cluster()
    assert {"munged", "slurmctld", "slurmd"} <= set(daemons(cluster))
    for file in (cluster.folder / "run").glob("*.pid"):
        file.unlink()
    cluster.run(SCRIPT, "down", cluster.folder)
    assert daemons(cluster) == []
