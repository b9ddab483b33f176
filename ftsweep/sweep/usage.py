"""What a job used of its first node, as its runner sampled it."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import Struct

FIGURES = ("peak_memory_gb", "cpu_percent", "gpu_percent", "gpu_memory_gb")


class Usage(Struct, frozen=True, omit_defaults=True):
    """A figure is None where it is not known. Stored, so fields are only added."""

    seconds: float = 0  # for how long it was sampled
    peak_memory_gb: float | None = None
    cpu_percent: float | None = None  # the mean; 100 is one core
    gpu_percent: float | None = None  # the mean over time and over its GPUs
    gpu_memory_gb: float | None = None  # the peak of the fullest GPU
    gpu_idle_seconds: float | None = None  # how long the idlest GPU has now done nothing

    def figures(self) -> dict[str, float | None]:
        """Those that JSON and CSV have."""
        return {name: getattr(self, name) for name in FIGURES}


def combined(parts: Iterable[Usage | None]) -> Usage:
    """The usage of several attempts, oldest first: their peaks, and their means over time."""
    known = [part for part in parts if part and part.seconds]
    if len(known) < 2:
        return known[0] if known else Usage()

    def peak(values: Iterable[float | None]) -> float | None:
        return max((value for value in values if value is not None), default=None)

    def mean(values: Iterable[float | None]) -> float | None:
        pairs = [(v, part.seconds) for v, part in zip(values, known, strict=True) if v is not None]
        total = sum(seconds for _, seconds in pairs)
        return round(sum(value * seconds for value, seconds in pairs) / total, 1) if pairs else None

    return Usage(
        seconds=sum(part.seconds for part in known),
        peak_memory_gb=peak(part.peak_memory_gb for part in known),
        cpu_percent=mean(part.cpu_percent for part in known),
        gpu_percent=mean(part.gpu_percent for part in known),
        gpu_memory_gb=peak(part.gpu_memory_gb for part in known),
        gpu_idle_seconds=known[-1].gpu_idle_seconds,
    )


class Vitals(Struct, frozen=True):
    """How a running job is doing, as its runner last wrote."""

    usage: Usage = Usage()
    last_sign: float = 0  # of work: output, or a new file. Unix seconds
    longest_silence: float = 0  # of those that have ended, in seconds
