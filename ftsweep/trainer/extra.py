"""Whether the `train` extra is installed, found without importing it."""

from __future__ import annotations

from importlib.util import find_spec

_PACKAGES = ("torch", "transformers", "peft", "trl", "datasets")


def missing() -> str | None:
    """Advice on installing what the bundled trainer lacks, or None if it can run."""
    absent = [name for name in _PACKAGES if find_spec(name) is None]
    if not absent:
        return None
    return (
        f"The bundled trainer needs the `train` extra (not installed: {', '.join(absent)}). "
        "In ftsweep's checkout, run: pip install -c constraints.txt '.[train]'"
    )
