"""Which cluster this host's commands reach. Several can share a home folder, and even a name."""

from __future__ import annotations

import re

from ftsweep.backends.slurm.commands import ask
from ftsweep.backends.slurm.query_cache import QueryCache

_AGE = 20  # in polls


def identify(cache: QueryCache) -> str:
    """The cluster's name and its controller, as the controller says. Raises BackendError."""

    def query() -> str:
        text = ask(["scontrol", "show", "config"], cache.timing.call)
        config = dict(re.findall(r"(?m)^(\S+)\s*= *(\S*)", text))
        host = config.get("SlurmctldHost[0]") or config.get("ControlMachine", "")
        controller = f"{host.partition('(')[0]}:{config.get('SlurmctldPort', '')}"
        return f"{config['ClusterName']} ({controller})" if "ClusterName" in config else ""

    return cache.get("identity", str, _AGE * cache.timing.poll, query)[1]
