"""What the cluster has: its configuration, partitions and GPUs, from scontrol and sinfo."""

from __future__ import annotations

import re
from collections import Counter

from msgspec import Struct

from ftsweep import debug
from ftsweep.backends.contract import Gpu, Probe
from ftsweep.backends.slurm.commands import ask
from ftsweep.backends.slurm.options import format_duration
from ftsweep.backends.slurm.query_cache import QueryCache
from ftsweep.errors import BackendError
from ftsweep.sweep.trial import Resources

UNTYPED = ""  # the type of GPUs that the site gave none
_COLUMNS = (
    *("NodeList", "Partition", "Available", "Time", "StateLong"),
    *("Gres", "GresUsed", "CPUs", "Memory"),
)
_CONFIG_AGE = 20  # in polls: it changes about once a year
_TAKES_JOBS = re.compile(r"(idle|mixed|allocated|completing|planned)[~#+-]?")
_GPU = re.compile(r"(?:gres[:/])?gpu(?::([^:]+))?(?::no_consume)?[:=](\d+)")
# Names that sites give to partitions where a long job is cut short or should not go.
_LAST_RESORT = re.compile(r"preempt|scaveng|requeue|spot|debug|test|interactive|devel", re.I)


class Config(Struct, frozen=True):
    version: str = ""
    max_array: int = 1001  # the most tasks in one array
    accounting: bool = True


class Node(Struct, frozen=True):
    name: str
    usable: bool
    gpus: dict[str, int]
    used: dict[str, int]
    cpus: int
    mem_mib: int


class Partition(Struct, frozen=True):
    name: str
    default: bool
    up: bool
    seconds: int | None  # its time limit
    nodes: list[Node]

    @property
    def gpu_types(self) -> set[str]:
        return {kind for node in self.nodes for kind in node.gpus}

    def allows_time(self, asked: Resources) -> bool:
        return self.seconds is None or (asked.seconds or 0) <= self.seconds

    def has_room_for(self, asked: Resources) -> bool:
        """Whether enough of its nodes are large enough, busy or not."""

        def fits(node: Node) -> bool:
            gpus = node.gpus.get(asked.gpu, 0) if asked.gpu else sum(node.gpus.values())
            big = node.cpus >= (asked.cpus or 0) and node.mem_mib >= (asked.mem_mib or 0)
            return big and gpus >= asked.gpus

        return sum(map(fits, self.nodes)) >= asked.nodes


def config(cache: QueryCache) -> Config:
    """The cluster's configuration. While Slurm cannot be asked, the last answer or its defaults."""

    def query() -> Config:
        return parse_config(ask(["scontrol", "show", "config"], cache.timing.call))

    try:
        return cache.get("config", Config, _CONFIG_AGE * cache.timing.poll, query)[1]
    except BackendError as error:
        debug.swallowed(error)
        last = cache.last("config", Config)
        return last[1] if last else Config()


def list_partitions(cache: QueryCache, max_age: float) -> list[Partition]:
    def query() -> list[Partition]:
        columns = ",".join(f"{column}:|" for column in _COLUMNS)
        return parse_partitions(ask(["sinfo", "-hN", "-O", columns], cache.timing.call))

    return cache.get("partitions", list[Partition], max_age, query)[1]


def select_partitions(names: str, partitions: list[Partition]) -> list[Partition]:
    """The partitions in a comma-separated list of names, or the default one for an empty list."""
    if not names:
        return [partition for partition in partitions if partition.default]
    return [partition for partition in partitions if partition.name in names.split(",")]


def parse_config(text: str) -> Config:
    values = dict(re.findall(r"(?m)^(\w+) *= *(.*?) *$", text))
    size = values.get("MaxArraySize", "")
    most = int(size) if size.isdigit() else Config().max_array
    if tasks := re.search(r"max_array_tasks=(\d+)", values.get("SchedulerParameters", "")):
        most = min(most, int(tasks[1]))
    return Config(
        version=values.get("SLURM_VERSION", ""),
        max_array=max(most, 1),  # a size of 0 turns arrays off
        accounting="slurmdbd" in values.get("AccountingStorageType", ""),
    )


def parse_partitions(text: str) -> list[Partition]:
    found: dict[str, Partition] = {}
    for line in text.splitlines():
        cells = [cell.strip() for cell in line.split("|")]
        if len(cells) < len(_COLUMNS):
            continue
        host, marked, available, limit, state, gpus, used, cpus, mem = cells[: len(_COLUMNS)]
        name = marked.removesuffix("*")
        if name not in found:
            found[name] = Partition(
                name,
                default=marked.endswith("*"),
                up=available == "up",
                seconds=parse_duration(limit),
                nodes=[],
            )
        node = Node(
            host,
            usable=bool(_TAKES_JOBS.fullmatch(state)),
            gpus=_gpus(gpus),
            used=_gpus(used),
            cpus=_count(cpus),
            mem_mib=_count(mem),
        )
        found[name].nodes.append(node)
    return [found[name] for name in sorted(found)]  # sinfo's order changes from call to call


def parse_duration(text: str) -> int | None:
    """Seconds of `[days-][hours:]minutes:seconds`, or None for no limit."""
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):(\d+)", text)
    if not found:
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _count(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def _gpus(gres: str) -> dict[str, int]:
    """The GPUs of each type in a GRES list such as `gpu:h100:8(S:0-1),tmp:100`."""
    counts: Counter[str] = Counter()
    for item in re.sub(r"\([^)]*\)", "", gres).split(","):  # "(IDX:0,3)" has commas of its own
        if found := _GPU.fullmatch(item.replace("::", ":")):
            counts[found[1] or UNTYPED] += int(found[2])
    return {kind: count for kind, count in counts.items() if count}


def site_spelling(gpu: str, partitions: list[Partition]) -> str:
    """A GPU type as this site writes it, since Slurm tells `H100` from `h100`."""
    types = sorted({kind for partition in partitions for kind in partition.gpu_types})
    return gpu if gpu in types else next((t for t in types if t.lower() == gpu.lower()), gpu)


def choose_partition(asked: Resources, partitions: list[Partition]) -> str | None:
    """The best partition for a job with GPUs, or None if none has them.

    One that is too small or too short is still chosen, so that the refusal names the real limit.
    """

    def merit(partition: Partition) -> tuple[float, ...]:
        return (
            partition.up,
            partition.has_room_for(asked),
            partition.allows_time(asked),
            not _LAST_RESORT.search(partition.name),
            partition.gpu_types == {asked.gpu},
            partition.default,
            len(partition.nodes),
            partition.seconds or float("inf"),
        )

    having = [p for p in partitions if (asked.gpu in p.gpu_types if asked.gpu else p.gpu_types)]
    return max(having, key=merit).name if having else None


def gpus(partitions: list[Partition]) -> tuple[Gpu, ...]:
    """The cluster's GPUs by type. A node that is in several partitions counts once."""
    nodes = {node.name: node for partition in partitions for node in partition.nodes}.values()
    found = []
    for kind in sorted({kind for node in nodes for kind in node.gpus}):
        having = [node for node in nodes if kind in node.gpus]
        free = sum(
            max(0, node.gpus[kind] - node.used.get(kind, node.used.get(UNTYPED, 0)))
            for node in having
            if node.usable
        )
        counts = [node.gpus[kind] for node in having]
        found.append(Gpu(kind, per_node=max(counts), total=sum(counts), free=free))
    return tuple(found)


def describe_gpus(partitions: list[Partition]) -> str:
    return ", ".join(f"{g.type or 'GPUs'}: {g.free} of {g.total} free" for g in gpus(partitions))


def probe(partitions: list[Partition]) -> Probe:
    def describe(partition: Partition) -> str:
        parts = (
            "" if partition.up else "not taking jobs",
            "default" if partition.default else "",
            f"up to {format_duration(partition.seconds)}" if partition.seconds else "no time limit",
            describe_gpus([partition]),
        )
        return ", ".join(filter(None, parts))

    return Probe(
        gpus=tuple(gpu for gpu in gpus(partitions) if gpu.type != UNTYPED),
        choices={"partition": tuple((p.name, describe(p)) for p in partitions)},
    )
