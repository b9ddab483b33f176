"""An infinity or a NaN among the parameters survives being stored."""

import json
import math

import msgspec

from ftsweep.sweep.trial import Trial
from tests.support.language import one, trials

PRESET = "grid: {clip: [1, .inf, -.inf, .nan, inf]}\nparams: {range: [0, .inf]}"


def stored(trial):
    return msgspec.json.decode(msgspec.json.encode(trial), type=Trial)


def test_they_are_read_back_as_numbers():
    made = trials(PRESET)
    read = [stored(trial) for trial in made]
    assert [repr(trial.params["clip"]) for trial in read] == ["1", "inf", "-inf", "nan", "'inf'"]
    assert read[0].params["range"] == [0, math.inf]
    assert read == made


def test_a_record_differs_from_an_older_one_only_by_a_field_that_older_readers_skip():
    record = json.loads(msgspec.json.encode(one("params: {clip: .inf}")))
    assert record.pop("non_finite") == {"clip": "Infinity"}
    assert msgspec.convert(record, Trial).params == {"clip": None}
    assert b"non_finite" not in msgspec.json.encode(one("params: {clip: 1.5}"))


def test_a_fixed_nan_does_not_count_as_changed_when_the_sweep_grows():
    earlier = [stored(trial) for trial in trials("params: {clip: .nan}\ngrid: {n: [1, 2]}")]
    grown = trials("params: {clip: .nan}\ngrid: {n: [1, 2, 3]}", taken=earlier)
    assert [trial.name for trial in grown] == ["n1", "n2", "n3"]
