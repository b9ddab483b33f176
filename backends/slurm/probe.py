"""What the form offers on a cluster: GPU types, partitions, accounts, QOS and features."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ftsweep.backends.contract import Probe
from ftsweep.backends.slurm import cluster
from ftsweep.backends.slurm.cluster import Partition
from ftsweep.backends.slurm.site import Site
from ftsweep.language.units import format_clock


def probe(site: Site, settings: Mapping[str, Any]) -> Probe:
    """Leaves out the partitions that none of the user's accounts may use, and their GPUs."""
    accounts, account = site.accounts, str(settings.get("account") or "")
    ways = [(a.account, qos) for a in accounts.associations for qos in a.qos or ("",)]
    ways.append((account, str(settings.get("qos") or "")))
    usable = [
        partition
        for partition in site.partitions
        if not partition.hidden and not all(accounts.closed_by(partition, *way) for way in ways)
    ]
    own = [a for a in accounts.associations if a.account == (account or accounts.default).lower()]
    default_qos = accounts.qos_of(account, "", "")

    def describe_qos(name: str) -> str:
        seconds = accounts.qos[name].seconds if name in accounts.qos else None
        return _joined("default" if name == default_qos else "", _limit(seconds))

    features = sorted({name for node in cluster.nodes_of(usable) for name in node.features})
    return Probe(
        gpus=tuple(gpu for gpu in cluster.gpus(usable) if gpu.type != cluster.UNTYPED),
        choices={
            "partition": tuple((p.name, _describe(p)) for p in usable),
            "account": tuple(
                (n, "default" if n == accounts.default else "") for n in accounts.names
            ),
            "qos": tuple((n, describe_qos(n)) for n in sorted({q for a in own for q in a.qos})),
            "constraint": tuple((name, "a feature of some nodes") for name in features),
        },
    )


def _describe(partition: Partition) -> str:
    return _joined(
        "" if partition.up else "not taking jobs",
        "default" if partition.default else "",
        _limit(partition.seconds),
        cluster.describe_gpus([partition]),
    )


def _limit(seconds: int | None) -> str:
    return f"up to {format_clock(seconds)}" if seconds else "no time limit"


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
