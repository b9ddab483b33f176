"""Halves the file calls of imports, since a virtual environment is often on a file server.

Python's finder looks at a folder again for each module that it seeks there, and at each file that
it finds. A command is short, so one listing of a folder can answer for all of its modules.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from importlib import machinery, util
from types import ModuleType

_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


@functools.cache
def _names_by_stem(folder: str) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    with contextlib.suppress(OSError):  # then it has no modules, as for Python's finder
        for name in os.listdir(folder):
            names.setdefault(name.partition(".")[0], []).append(name)
    return names


class ListedFinder(machinery.FileFinder):
    """Answers from the listing where a name is absent or has one meaning, and else as usual."""

    def invalidate_caches(self) -> None:
        super().invalidate_caches()
        _names_by_stem.cache_clear()

    def find_spec(
        self, fullname: str, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        stem = fullname.rpartition(".")[2]
        if not (names := _names_by_stem(self.path).get(stem)):
            return None
        path = os.path.join(self.path, names[0])
        if names in ([f"{stem}.py"], [stem + machinery.EXTENSION_SUFFIXES[0]]):
            return util.spec_from_file_location(fullname, path)
        if names == [stem] and _names_by_stem(path).get("__init__") == ["__init__.py"]:
            return util.spec_from_file_location(fullname, os.path.join(path, "__init__.py"))
        return super().find_spec(fullname, target)


def install() -> None:
    sys.path_hooks.insert(0, ListedFinder.path_hook(*_LOADERS))
    for path, finder in list(sys.path_importer_cache.items()):
        if type(finder) is machinery.FileFinder:
            del sys.path_importer_cache[path]
