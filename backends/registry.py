"""Finding adapters through the `ftsweep.backends` entry point."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from ftsweep.backends.contract import Backend
from ftsweep.errors import InputError, Problem

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

# As in pyproject.toml. Listing entry points opens a file of every installed package.
BUNDLED = {
    "local": "ftsweep.backends.local.adapter:LocalBackend",
    "slurm": "ftsweep.backends.slurm.adapter:SlurmBackend",
    "beaker": "ftsweep.backends.beaker.adapter:BeakerBackend",
    "tune": "ftsweep.backends.tune.adapter:TuneBackend",
}


@functools.cache
def registered() -> dict[str, EntryPoint]:
    """The adapters' entry points, by kind. Listing them imports none."""
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="ftsweep.backends")}


class Installed(Collection[str]):
    """The kinds: local, slurm, and then the rest by name. A bundled one needs no listing."""

    def __contains__(self, kind: object) -> bool:
        return kind in BUNDLED or kind in registered()

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(registered(), key=lambda kind: (kind != "local", kind != "slurm", kind)))

    def __len__(self) -> int:
        return len(registered())


def adapter(kind: str) -> type[Backend]:
    """Import a kind's adapter. Raises InputError if it is not installed or cannot be loaded."""
    if kind not in Installed():
        remedy = f"Install its plug-in, or choose from {', '.join(sorted(registered()))}."
        raise InputError(Problem(f"there is no backend of kind {kind!r}", remedy))
    try:
        loaded: type[Backend] = (
            pkgutil.resolve_name(BUNDLED[kind]) if kind in BUNDLED else registered()[kind].load()
        )
    except (ImportError, AttributeError) as error:
        message = f"the {kind} backend cannot be loaded: {error}"
        raise InputError(Problem(message, "Reinstall the package that provides it.")) from error
    return loaded
