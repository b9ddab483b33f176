"""What `ftsweep demo` needs: the bundled trainer, and a name for its sweep."""

from __future__ import annotations

from ftsweep.engine.open_sweep import find_sweep
from ftsweep.errors import InputError
from ftsweep.trainer.extra import missing
from ftsweep.workspace import Workspace


def check_trainer() -> None:
    """Raise InputError, with what to install, if the bundled trainer cannot run."""
    if advice := missing():
        raise InputError(advice)


def demo_name(ws: Workspace) -> tuple[str, bool]:
    """The name of this folder's demo, and whether it has been submitted.

    A sweep belongs to one folder, so the demos of other folders take `demo-2` and so on.
    """
    name, copy = "demo", 1
    while (sweep := find_sweep(ws, name)) and sweep.opened.workdir != str(ws.cwd):
        copy += 1
        name = f"demo-{copy}"
    return name, sweep is not None
