"""Real Slurm clusters that imitate the rules of real sites. A test picks a rule, written in Lua."""

import json
import os
import shutil
from pathlib import Path

import pytest

from ftsweep.expansion.resolve import Choices
from ftsweep.service.planning.preview import Preview
from ftsweep.service.starting.presets import load_preset
from ftsweep.service.submit import prepare
from ftsweep.workspace import Workspace
from tests.support.cluster import shared_cluster, temporary_cluster
from tests.support.waiting import until

# GRES has no types, and the partition that a type would lead to belongs to another lab.
STRICT_LAYOUT = """\
NodeName=node1 Gres=gpu:4 Features=a100,ib
NodeName=node2 Gres=gpu:8 Features=h100,ib
NodeName=node3 Gres=gpu:4 Features=v100
PartitionName=cpu Nodes=ALL MaxTime=00:30:00 Default=YES
PartitionName=gpu Nodes=ALL MaxTime=2-00:00:00
PartitionName=theirs Nodes=node2 MaxTime=7-00:00:00 AllowAccounts=physics
PartitionName=unlisted Nodes=ALL MaxTime=01:00:00 Hidden=YES
"""
STRICT_CONF = ("AccountingStorageEnforce=limits,qos", "DefMemPerCPU=256", "PrivateData=nodes")
# Slurm is told of no GPU. A partition brings them.
PLAIN_LAYOUT = """\
NodeName=node1
NodeName=node2
NodeName=node3
PartitionName=normal Nodes=node1 Default=YES
PartitionName=gpu-a100 Nodes=node2
PartitionName=gpu-h100 Nodes=node3
"""
_JOB_SUBMIT = """\
function refuse(words) slurm.log_user(words) return slurm.ERROR end
function slurm_job_submit(job, partitions, uid)
    local rule = loadfile(os.getenv("FTSWEEP_TEST_DAEMON") .. "/rule.lua")
    return rule and rule(job) or slurm.SUCCESS
end
function slurm_job_modify(job, record, partitions, uid) return slurm.SUCCESS end
"""


class ImitatedSite:
    """One test's use of such a cluster."""

    def __init__(self, cluster, tmp_path):
        self.cluster, self.bin = cluster, tmp_path / "site-bin"
        self.bin.mkdir()

    def rule(self, lua):
        """Judge each `job` from now on. `return refuse("words")` turns it down."""
        (self.cluster.folder / "rule.lua").write_text(f"local job = ...\n{lua}")

    def command(self, name, shell):
        """Put a script before a command, as sites do. In it, `$real` is the command itself."""
        (self.bin / name).write_text(f"#!/bin/bash\nreal={shutil.which(name)}\n{shell}\n")
        (self.bin / name).chmod(0o755)

    def preset(self, backend=(), **sections):
        """Write s.yaml, for two trials that each note their node."""
        data = {
            "backend": {"kind": "slurm", **dict(backend)},
            "run": {"command": ["bash", "-c", "echo on $SLURMD_NODENAME"], "flags": "none"},
            "env": {"I": "${{ i }}"},
            "grid": {"i": [0, 1]},
        }
        Path("s.yaml").write_text(json.dumps(data | sections))
        return "s.yaml"

    def propose(self, backend=(), **sections):
        """What the user would be asked to confirm."""
        ws = Workspace.current()
        return prepare(
            ws, Preview(ws, load_preset(ws, self.preset(backend, **sections)), Choices())
        )

    def jobs(self, *fields):
        return self.cluster.jobs(os.environ["FTSWEEP_HOME"], *fields)


def _started(layout, *conf, accounting):
    shared_cluster()
    if os.geteuid() != 0:
        pytest.skip("only root can start a private Slurm cluster")
    files = {"layout.conf": layout, "job_submit.lua": _JOB_SUBMIT}
    return temporary_cluster(*conf, accounting=accounting, files=files)


@pytest.fixture(scope="module")
def strict_cluster():
    """root and nobody have the accounts vision (the default) and speech, but not physics."""
    with _started(STRICT_LAYOUT, *STRICT_CONF, accounting=True) as cluster:
        for words in (
            "add qos short MaxWall=02:00:00",
            "add account vision,speech,physics",
            "add user root,nobody account=vision,speech qos=normal,short defaultqos=normal",
            "modify user root,nobody set defaultaccount=vision",
        ):
            cluster.run("sacctmgr", "-i", *words.split(), check=not words.startswith("modify"))
        until(lambda: "speech" in cluster.run("scontrol", "show", "assoc_mgr"))
        yield cluster


@pytest.fixture(scope="module")
def plain_cluster():
    with _started(PLAIN_LAYOUT, accounting=False) as cluster:
        yield cluster


def _visit(cluster, tmp_path, monkeypatch, configure):
    configure("[timing]\npoll = 1\ngrace = 2\nkill = 1\nlost = 2")
    site = ImitatedSite(cluster, tmp_path)
    site.rule("")
    monkeypatch.setenv("SLURM_CONF", cluster.conf)
    monkeypatch.setenv("PATH", f"{site.bin}:{cluster.env['PATH']}")
    monkeypatch.delenv("SCRATCH", raising=False)
    return site


@pytest.fixture
def strict(strict_cluster, isolated, tmp_path, monkeypatch, configure):
    return _visit(strict_cluster, tmp_path, monkeypatch, configure)


@pytest.fixture
def plain(plain_cluster, isolated, tmp_path, monkeypatch, configure):
    return _visit(plain_cluster, tmp_path, monkeypatch, configure)
