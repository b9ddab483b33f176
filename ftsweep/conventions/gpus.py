"""GPU models, as drivers, sites and users write them."""

from __future__ import annotations

import re

_MODEL = re.compile(
    r"(?:(?<![a-z0-9])|(?<=gpu)|(?<=tesla)|(?<=nvidia)|(?<=[rg]tx))"
    r"(g[bh][23]00|[abh][1238]00|a[2456][05]00|a(?:10|16|30|40)|h20|l40s|l[24]0|l4|[pv]100|p40"
    r"|t4|k[248]0|mi\d{2,3}|[1-5]0[6-9]0|(?:(?<=rtx)|(?<=rtx[ _-]))[4568]000)(?!\d)"
)
_MEMORY = re.compile(r"(?<![a-z0-9.])(\d{2,3})gb?(?![a-z0-9])")
_SLICE = re.compile(r"\dg\.\d+gb")  # of a card that MIG has divided


def model_in(name: str) -> str | None:
    """The model that a name holds: `a100` for `NVIDIA A100-SXM4-80GB` and for `gpu_a100_80`."""
    found = _MODEL.search(name.lower())
    return found[1] if found else None


def differ(asked: str, got: str) -> bool:
    """Whether two names surely mean different GPUs. A name such as `large` proves nothing."""
    models = model_in(asked), model_in(got)
    if all(models) and models[0] != models[1]:
        return True
    if models[0] and models[0].startswith(("gh", "gb")):  # the driver gives the CPU's memory
        return False
    sizes = _gigabytes(asked), _gigabytes(got)
    return all(models) and all(sizes) and sizes[0] != sizes[1]


def _gigabytes(name: str) -> str | None:
    found = None if _SLICE.search(name.lower()) else _MEMORY.search(name.lower())
    return found[1] if found else None
