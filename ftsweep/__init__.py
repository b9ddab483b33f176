"""Fine-tuning sweeps from one terminal screen. The names in `__all__` are the Python API."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ftsweep.api import (
        Check,
        Plan,
        PlannedTrial,
        Sweep,
        Trial,
        from_script,
        load,
        open_sweep,
        preview,
        submit,
    )
    from ftsweep.errors import BackendError, FtsweepError, InputError, StoreError

__all__ = [
    "BackendError",
    "Check",
    "FtsweepError",
    "InputError",
    "Plan",
    "PlannedTrial",
    "StoreError",
    "Sweep",
    "Trial",
    "from_script",
    "load",
    "open_sweep",
    "preview",
    "submit",
]


def __getattr__(name: str) -> Any:
    """Imported late, so that the command and the trainer do not pay for the API."""
    import importlib

    if name not in __all__:
        raise AttributeError(f"module 'ftsweep' has no attribute {name!r}")
    module = "ftsweep.errors" if name.endswith("Error") else "ftsweep.api"
    return getattr(importlib.import_module(module), name)
