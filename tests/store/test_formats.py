"""A record says which format it needs, and one that is too new is never called damaged."""

import json
from typing import Literal, get_args

import msgspec
import pytest

from ftsweep.errors import StoreError
from ftsweep.runner import records
from ftsweep.store import decisions as d
from ftsweep.store import formats
from ftsweep.store.folder import Folder
from ftsweep.store.job_records import JobRecordReader
from ftsweep.store.journal import Journal
from ftsweep.sweep.formats import Format2
from ftsweep.sweep.report import Report
from ftsweep.sweep.states import CAUSES


class Part(msgspec.Struct, frozen=True):
    wrapper: Format2[tuple[str, ...]] = ()
    limit: Format2[int | None] = None
    method: Literal["tpe"] | Format2[Literal["sobol"]] = "tpe"


class Whole(msgspec.Struct, frozen=True):
    parts: dict[str, tuple[Part | None, ...]]


class NewKind(d._Change, frozen=True, tag="new"):
    pass


@pytest.fixture
def folder(tmp_path):
    made = Folder(tmp_path, "s")
    made.create()
    return made


@pytest.mark.parametrize(
    ("part", "needed"),
    [(Part(), 1), (Part(wrapper=("uv",)), 2), (Part(limit=0), 2), (Part(method="sobol"), 2)],
)
def test_a_marked_field_or_value_counts_only_where_it_is_used(part, needed):
    whole = Whole({"a": (None, Part(), part)})
    assert formats.format_needed(whole) == needed
    assert msgspec.json.decode(msgspec.json.encode(whole), type=Whole) == whole


def test_a_new_kind_of_change_needs_format_2_without_saying_so():
    assert formats.format_needed(NewKind()) == 2
    assert sum(kind.needs_format == 1 for kind in get_args(d.Change)) == 14


def test_only_the_decision_with_a_new_cause_is_written_as_format_2(folder, monkeypatch, request):
    monkeypatch.setitem(CAUSES, "comet", "hit by a comet")
    formats._struct_rules.cache_clear()
    request.addfinalizer(formats._struct_rules.cache_clear)
    journal = Journal(folder)
    monkeypatch.setattr(journal.ledger, "_apply", lambda change, time: None)
    for cause in ("timeout", "comet"):
        journal.publish([d.Ended((("a", 1, Report("failed", cause=cause)),))])
    files = sorted(folder.decisions.iterdir())
    assert [json.loads(file.read_text())["format"] for file in files] == [1, 2]
    formats.check_format(files[1].read_bytes(), files[1])  # what it can write, it can read


def test_a_newer_record_of_any_shape_asks_for_an_upgrade(folder):
    newer = json.dumps({"format": formats.newest_format() + 1, "time": "noon"}).encode()
    records.publish(str(folder.decisions / "000001.json"), newer)
    records.publish(folder.prefix(("a", 1)) + ".exit0", newer)
    for reader in (Journal(folder), JobRecordReader(folder)):
        with pytest.raises(StoreError, match="Upgrade ftsweep"):
            reader.refresh()
