"""Previews of hosted presets, with every Beaker spec checked on the way."""

import re
from pathlib import Path

from beaker.types import BeakerExperimentSpec

from ftsweep.expansion.resolve import Choices
from ftsweep.service.planning.preview import preview
from ftsweep.service.starting.presets import load_preset
from ftsweep.workspace import Workspace

_SECONDS = {"h": 3600, "m": 60, "s": 1}


def previewed(preset, **choices):
    """`preset` is a bundled one's name, or YAML text."""
    if "\n" in preset:
        Path("s.yaml").write_text(preset)
        preset = "s.yaml"
    ws = Workspace.current()
    return preview(ws, load_preset(ws, preset), Choices(**choices))


def documents(shown):
    return [shown.request(trial).document for trial in shown.trials()]


def vendor_keeps(spec):
    """Beaker's own classes drop what they do not know, so all of a good spec must come back."""
    _assert_within(spec, BeakerExperimentSpec.from_json(spec).to_json())


def _assert_within(ours, theirs):
    if isinstance(ours, dict):
        for key, value in ours.items():
            if key in ("timeout", "synchronizedStartTimeout", "minRuntime"):
                count, unit = re.fullmatch(r"(\d+)([hms])", value).groups()
                value = int(count) * _SECONDS[unit] * 10**9
            _assert_within(value, theirs[key])
    elif isinstance(ours, list):
        for one, other in zip(ours, theirs, strict=True):
            _assert_within(one, other)
    else:
        assert ours == theirs
