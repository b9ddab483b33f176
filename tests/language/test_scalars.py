"""Scalars, units, and values as typed after --set."""

import copy
import pickle

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ftsweep.errors import InputError
from ftsweep.language import units
from ftsweep.language.expressions.canonical import canonical
from ftsweep.language.parse_values import parse_values
from ftsweep.language.syntax.yaml_io import dump_yaml, load_yaml
from ftsweep.language.values import plain, spell, write_values
from ftsweep.sweep.names import legal

TEXTS = st.text(max_size=12) | st.text("ab ,:#'\"[]{}()$\\\n-01.e_“<*&!|>", max_size=8)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXTS
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3)
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("2e-5", 2e-5), ("400_000", 400000), ("-3", -3), (".5", 0.5), ("0x10", 16), ("1E3", 1e3)],
        *[(text, True) for text in ("true", "True", "TRUE")],
        *[(text, None) for text in ("null", "~", "")],
        *[
            (t, t)
            for t in ("no", "off", "06:00:00", "010", "2024-01-01", "1.2.3", "12e4567", "nan")
        ],
    ],
)
def test_scalars_follow_yaml_1_2(text, value):
    read = load_yaml(f"a: {text}")["a"]
    assert (plain(read), type(plain(read))) == (value, type(value))


def test_a_number_keeps_its_spelling_through_copies():
    data = load_yaml("[1.0e-05, 400_000, 1.10]")
    for same in (data, copy.deepcopy(data), pickle.loads(pickle.dumps(data))):
        assert spell(same) == "[1.0e-05, 400_000, 1.10]"


@given(VALUES)
def test_dumped_yaml_reads_back_in_both_versions(value):
    text = dump_yaml({"key": value})
    assert canonical(load_yaml(text)["key"]) == canonical(value)
    assert canonical(yaml.safe_load(text)["key"]) == canonical(value)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1e-5, 3e-5", [1e-5, 3e-5]),
        ("8,16,", [8, 16]),
        ("'a,b'", ["a,b"]),
        ('"1e-4"', ["1e-4"]),
        ("[q,v],[k]", [["q", "v"], ["k"]]),
        ("it's, fine", ["it's", "fine"]),
        ("${{ min(a, 2) }},3", ["${{ min(a, 2) }}", 3]),
        ("null", [None]),
        ("", [""]),
        ("{x}: #1", ["{x}: #1"]),
        ("range(1, 5)", [1, 2, 3, 4]),
        ("range(0, 0.3, 0.1), 1", [0, 0.1, 0.2, 1]),
        ("linspace(0, 1, 3)", [0, 0.5, 1]),
        ("logspace(1e-5, 1e-3, 5)", [1e-5, 3.162e-5, 1e-4, 3.162e-4, 1e-3]),
    ],
)
def test_typed_values(text, values):
    assert parse_values(text) == values


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0,001", "0.001"),
        ("1,,2", "empty"),
        ("'a", "never closed"),
        ("[1, 2", "cannot be read"),
        ("“a”", "curly"),
        ("1e-4 2e-4", r"\[1e-4, 2e-4\]"),
        ("range(1e12)", "over 1,000,000"),
        ("logspace(0, 1, 3)", "FIRST"),
    ],
)
def test_unclear_typed_values(text, words):
    with pytest.raises(InputError, match=words):
        parse_values(text)


@given(st.lists(VALUES, min_size=1, max_size=3))
def test_written_values_read_back(values):
    assert canonical(parse_values(write_values(values))) == canonical(values)


@pytest.mark.parametrize(
    ("text", "minutes"),
    [("90m", 90), ("6H", 360), ("1d12h", 2160), ("06:00:00", 360), ("1-12:00:00", 2160), (45, 45)],
)
def test_times(text, minutes):
    assert units.parse_time(text) == minutes * 60
    assert units.parse_time(units.format_time(minutes * 60)) == minutes * 60


@pytest.mark.parametrize(("text", "mib"), [("512M", 512), ("80g", 81920), ("1.5 GiB", 1536)])
def test_memory(text, mib):
    assert units.parse_memory(text) == mib == units.parse_memory(units.format_memory(mib))


@pytest.mark.parametrize("text", ["6:30", "6h6h", "0", "-1", "soon", "", True])
def test_unclear_times(text):
    with pytest.raises(InputError):
        units.parse_time(text)


@given(st.text(max_size=200))
def test_a_legal_name_is_one_folder_and_stays_as_it_is(text):
    name = legal(text)
    assert 0 < len(name) <= 120 and name.isascii() and name[0] not in ".-" and "/" not in name
    assert legal(name) == name


def test_legal_names_stay_readable_and_apart():
    assert legal("Été / essai 2") == "Ete-essai-2"
    assert legal("実験") != legal("試験")
