"""Nested mappings as dotted keys."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def flatten(
    tree: Mapping[Any, Any], prefix: str = "", keep: Callable[[str, Any], bool] | None = None
) -> Iterator[tuple[str, Any]]:
    """Each leaf with its dotted key, in order: `{"a": {"b": 1}}` gives `("a.b", 1)`.

    An empty mapping is a leaf. So is one for which `keep(key, mapping)` is true.
    """
    for name, value in tree.items():
        key = f"{prefix}{name}"
        if isinstance(value, Mapping) and value and not (keep and keep(key, value)):
            yield from flatten(value, f"{key}.", keep)
        else:
            yield key, value
