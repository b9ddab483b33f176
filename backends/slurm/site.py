"""All that is known of one cluster, and where on it a trial's job would go."""

from __future__ import annotations

import re

from msgspec import Struct

from ftsweep import threads
from ftsweep.backends.slurm import accounts, cluster
from ftsweep.backends.slurm.accounts import Accounts
from ftsweep.backends.slurm.cluster import Config, Node, Partition
from ftsweep.backends.slurm.options import constraint_of, option_of, partition_of
from ftsweep.backends.slurm.query_cache import QueryCache
from ftsweep.sweep.trial import Trial


class Site(Struct, frozen=True):
    config: Config
    partitions: list[Partition]
    accounts: Accounts

    @property
    def nodes(self) -> list[Node]:
        """Empty where the site keeps them private."""
        return cluster.nodes_of(self.partitions)

    def targets(self, trial: Trial) -> list[Partition]:
        """The partitions that the trial names, or else the default one."""
        return cluster.select_partitions(partition_of(trial), self.partitions)

    def candidates(self, trial: Trial, targets: list[Partition]) -> list[Node]:
        """The nodes of those partitions that the trial's constraint allows. GPU nodes, if any."""
        constraint = constraint_of(trial)
        nodes = [node for node in cluster.nodes_of(targets) if meets(node, constraint)]
        return [node for node in nodes if node.gpus] or nodes

    def closed_by(self, partition: Partition, trial: Trial) -> str:
        """The partition's rule that keeps the trial's job out, or nothing."""
        account, qos = option_of(trial, "account"), option_of(trial, "qos")
        return self.accounts.closed_by(partition, account, qos)

    def open_to(self, trial: Trial) -> list[Partition]:
        """The partitions that the site shows, and that the trial's job may use."""
        return [p for p in self.partitions if not p.hidden and not self.closed_by(p, trial)]


def survey(cache: QueryCache) -> Site:
    """Ask about the cluster. Raises BackendError only if its controller does not answer."""
    own = threads.start(lambda: accounts.read(cache))
    partitions = cluster.list_partitions(cache, cache.timing.poll)
    found = own.result()
    return Site(cluster.config(cache), partitions, found)


def features_in(constraint: str) -> list[str]:
    return re.findall(r"[^&|,()\[\]\s]+", re.sub(r"\*\d+", "", constraint))


def meets(node: Node, constraint: str) -> bool:
    """Whether a node could be given to a job with this --constraint."""
    text = re.sub(r"\*\d+", "", constraint).replace(",", "&")

    def holds(flat: str) -> bool:
        choices = (set(filter(None, choice.split("&"))) for choice in flat.split("|"))
        return any(needed <= set(node.features) for needed in choices)

    # A group that holds becomes nothing, and one that does not becomes a feature that none has.
    while group := re.search(r"[(\[]([^()\[\]]*)[)\]]", text):
        text = text.replace(group[0], "" if holds(group[1]) else "!")
    return holds(text)
