"""Expanding a preset's text with the real backends' traits, on a site with four GPUs."""

import os
import sys
import textwrap
from pathlib import Path

import pytest

from ftsweep.backends.beaker.adapter import BeakerBackend
from ftsweep.backends.local.adapter import LocalBackend
from ftsweep.backends.slurm.adapter import SlurmBackend
from ftsweep.backends.tune.adapter import TuneBackend
from ftsweep.checks import find_warnings
from ftsweep.errors import InputError
from ftsweep.expansion.grid import Grid
from ftsweep.expansion.resolve import Choices, Site, resolve
from ftsweep.language.files import bundled_folder, read_preset
from ftsweep.language.preset import Preset, from_mapping, parse_preset

TRAITS = {b.traits.kind: b.traits for b in (LocalBackend, SlurmBackend, BeakerBackend, TuneBackend)}
PROFILES = {"Cluster": {"kind": "slurm", "account": "lab", "extra": {"comment": "hi", "nice": 5}}}
CREATED = 1_750_075_200  # the middle of 16 June 2025
RUN = "run: {command: train}\n"


def bundled(name):
    path = Path(bundled_folder(), f"{name}.yaml")
    return path if path.exists() else None


def site():
    def all_gpus(settings):
        return len(settings.get("devices") or range(4))

    return Site(os.getcwd(), sys.executable, PROFILES, list(TRAITS), TRAITS.get, all_gpus, bundled)


def load(source):
    """From YAML text, a mapping, a path or a Preset. A text with no `run` gets one at its end."""
    if isinstance(source, Preset):
        return source
    if isinstance(source, Path):
        return read_preset(source)
    if isinstance(source, dict):
        return from_mapping({"run": {"command": "train"}, **source}, "p.yaml")
    text = textwrap.dedent(source).strip("\n") + "\n"
    return parse_preset(text if "\nrun:" in "\n" + text else text + RUN, "p.yaml")


def grid(source, *sets, taken=(), draws=None, created=CREATED, **choices):
    preset = load(source)
    recipe = resolve(preset, Choices(sets=sets, **choices), site())
    return Grid(recipe, TRAITS[recipe.kind], created, {t.id: t for t in taken}, draws, preset)


def trials(source, *sets, **options):
    made = grid(source, *sets, **options)
    found = list(made)
    assert made.count == len(found)
    return found


def one(source, *sets, **options):
    (trial,) = trials(source, *sets, **options)
    return trial


def commands(source, *sets, **options):
    return [" ".join(trial.argv) for trial in trials(source, *sets, **options)]


def problem(source, *sets, **options):
    with pytest.raises(InputError) as caught:
        trials(source, *sets, **options)
    return caught.value.problems[0]


def warnings(source, *sets, **options):
    return {found.code: found for found in find_warnings(grid(source, *sets, **options))}
