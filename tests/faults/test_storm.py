"""Short runs of the fault harness. benchmarks/faults.py has the long ones."""

import contextlib

import pytest

from tests.support.cluster import shared_cluster
from tests.support.faults.places import LocalDisk, NetworkHome
from tests.support.faults.storm import storm
from tests.support.faults.world import World
from tests.support.netfs import shared_netfs

ON_THE_NETWORK = {"damage_caches", "stall", "skew_clock", "byte_quota", "file_quota"}


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def holds(world):
    """The tally of a storm that kept every promise, and had work to keep them on."""
    tally = storm(world, seed=1, kills=30)
    assert tally.broken == {}
    assert tally.kills.total() >= 30
    assert all(tally.work[each] for each in ("evaluations", "notices", "prunes"))
    assert tally.work["live jobs cancelled"]
    return tally


def test_the_promises_hold_on_a_disk_that_fills(tmp_path, stack):
    disk = LocalDisk(tmp_path, stack)
    tally = holds(World(disk, "local", clusters=0, stack=stack))
    assert (tally.outages["fill_disk"] > 0) == disk.can_fill


def test_the_promises_hold_on_two_hosts(readable_installation, stack):
    shared_netfs()  # skips where none can be started
    world = World(NetworkHome(readable_installation, stack), "local", clusters=0, stack=stack)
    assert set(holds(world).outages) == ON_THE_NETWORK


@pytest.mark.slurm
def test_the_promises_hold_on_two_clusters(readable_installation, stack):
    shared_netfs()
    shared_cluster()
    world = World(NetworkHome(readable_installation, stack), "slurm", clusters=2, stack=stack)
    assert set(holds(world).outages) == ON_THE_NETWORK | {"freeze_controller", "stop_controller"}
