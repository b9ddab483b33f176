"""Finding adapters through the `ftsweep.backends` entry point."""

from __future__ import annotations

import functools
from importlib.metadata import EntryPoint, entry_points

from ftsweep.backends.contract import Backend
from ftsweep.errors import InputError, Problem


@functools.cache
def registered() -> dict[str, EntryPoint]:
    """The adapters' entry points, by kind. Listing them imports none."""
    return {point.name: point for point in entry_points(group="ftsweep.backends")}


def adapter(kind: str) -> type[Backend]:
    """Import a kind's adapter. Raises InputError if it is not installed or cannot be loaded."""
    point = registered().get(kind)
    if point is None:
        remedy = f"Install its plug-in, or choose from {', '.join(sorted(registered()))}."
        raise InputError(Problem(f"there is no backend of kind {kind!r}", remedy))
    try:
        loaded: type[Backend] = point.load()
    except (ImportError, AttributeError) as error:
        message = f"the {kind} backend cannot be loaded: {error}"
        raise InputError(Problem(message, "Reinstall the package that provides it.")) from error
    return loaded
