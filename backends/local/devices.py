"""The GPUs and cores that local jobs may use."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from ftsweep import debug
from ftsweep.errors import Problem
from ftsweep.sweep.trial import Trial

_BRANDS = ("nvidia", "geforce", "tesla")


class Device(Struct, frozen=True):
    index: str
    uuid: str
    name: str


@functools.cache
def installed() -> tuple[Device, ...]:
    """The GPUs that the driver reports; none without a driver."""
    import pynvml

    debug.log("NVML: listing the GPUs")
    try:
        pynvml.nvmlInit()
        handles = map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
        devices = tuple(
            Device(str(index), pynvml.nvmlDeviceGetUUID(handle), pynvml.nvmlDeviceGetName(handle))
            for index, handle in enumerate(handles)
        )
        pynvml.nvmlShutdown()
    except pynvml.NVMLError as error:
        debug.swallowed(error)
        return ()
    return devices


def lookup(device: str) -> Device | None:
    """A device by its index or by the start of its UUID, as CUDA takes them."""
    matches = (d for d in installed() if device == d.index or d.uuid.startswith(device))
    return next(matches, None)


def pool(
    settings: Mapping[str, Any], gpu: str | None = None, env: Mapping[str, str] = os.environ
) -> list[str]:
    """The GPUs that jobs may use: `devices` if it is set, else the visible ones of type `gpu`."""
    if listed := settings.get("devices"):
        return list(dict.fromkeys(map(str, listed)))
    visible = env.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        names = [device.index for device in installed()]
    else:
        names = [name.strip() for name in visible.split(",")]
        names = [name for name in names if re.fullmatch(r"\d+|(GPU|MIG)-\S+", name)]
    return [name for name in dict.fromkeys(names) if gpu is None or _is_type(name, gpu)]


def type_of(device: str) -> str:
    """A short name such as `h100` or `rtx-4090`; empty if the driver does not know the device."""
    found = lookup(device)
    words = [word for word in _words(found.name if found else "") if word not in _BRANDS]
    # The name ends with its first word that has a digit: "h100 80gb hbm3" is "h100".
    last = next((i for i, word in enumerate(words) if re.search(r"\d", word)), len(words))
    return "-".join(words[: last + 1])


def _is_type(device: str, gpu: str) -> bool:
    found = lookup(device)
    return found is None or set(_words(gpu)) <= set(_words(found.name))


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", name.lower())


def cores(settings: Mapping[str, Any]) -> int:
    if settings.get("cores"):
        return int(settings["cores"])
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cannot_fit(trial: Trial, env: Mapping[str, str] = os.environ) -> list[Problem]:
    """Why the trial could never start on this machine, or nothing if it could."""
    resources = trial.resources
    gpus = pool(trial.settings, resources.gpu, env) if resources.gpus else []
    if resources.gpus > len(gpus):
        kind = f" of type {resources.gpu}" if resources.gpu else ""
        usable = f"only {len(gpus)} ({', '.join(gpus)})" if gpus else "none"
        message = f"a job needs {resources.gpus} GPU(s){kind}, and {usable} can be used here"
        remedy = "Ask for fewer, list more in backend.devices, or use another backend."
        return [Problem(message, remedy, field="resources.gpus")]
    usable_cores = cores(trial.settings)
    if not resources.gpus and (resources.cpus or 1) > usable_cores:
        message = f"a job needs {resources.cpus} cores, and this machine has {usable_cores}"
        return [Problem(message, "Ask for fewer, or use another backend.", field="resources.cpus")]
    return []
