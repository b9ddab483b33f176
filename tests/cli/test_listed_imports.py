"""The finder that saves file calls must find what Python's own finds."""

import os
import sysconfig
from importlib import machinery

import pytest

from ftsweep.backends import registry
from ftsweep.cli.listed_imports import _LOADERS, ListedFinder


def described(spec):
    return spec and (spec.origin, type(spec.loader), spec.submodule_search_locations, spec.cached)


@pytest.mark.parametrize("folder", ["stdlib", "purelib", "extensions"])
def test_it_agrees_with_python_on_every_name_in_a_real_folder(folder):
    paths = sysconfig.get_paths()
    path = paths.get(folder) or os.path.join(paths["stdlib"], "lib-dynload")
    ours, pythons = ListedFinder(path, *_LOADERS), machinery.FileFinder(path, *_LOADERS)
    names = {name.partition(".")[0] for name in os.listdir(path)} - {""} | {"absent"}
    found = {name: described(ours.find_spec(name)) for name in names}
    assert found == {name: described(pythons.find_spec(name)) for name in names}
    assert any(found.values())


def test_the_bundled_backends_are_those_of_the_entry_points():
    points = registry.registered()
    assert {kind: points[kind].value for kind in registry.BUNDLED} == registry.BUNDLED
