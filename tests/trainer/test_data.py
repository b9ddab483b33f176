"""Datasets as people save them, and what is said about those that cannot be used."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ftsweep.errors import InputError
from ftsweep.trainer import data

ROWS = [{"prompt": f'Café, "no. {n}"\n?', "completion": f"00{n}"} for n in range(3)]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = "prompt|completion\n" + "".join(f'"Café, ""no. {n}""\n?"|00{n}\n' for n in range(3))


def load(name, content, rows=1, **named):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return data.load(data.Source(name), None, rows, named)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", JSONL),
        ("a.JSONL", b"\xef\xbb\xbf" + (JSONL + "\n\n").replace("\n", "\r\n").encode()),
        ("a.json", JSONL.encode("utf-16")),
        ("a.json", json.dumps(ROWS, indent=2)),
        ("a.csv", CSV.replace("|", ",")),
        ("a.csv", "\n" + CSV.replace("|", ";").replace("prompt;", "Prompt ;") + ";\n"),
        ("a.csv", "sep=,\n" + CSV.replace("|", ", ")),
        ("a.tsv", CSV.replace("|", "\t").encode("utf-16")),
    ],
)
def test_every_format_gives_the_same_rows(name, content):
    train, held_out = load(name, content)
    assert len(held_out) == 1
    assert sorted([*train, *held_out], key=lambda row: row["completion"]) == ROWS


def test_a_text_file_has_a_row_for_each_line():
    train, held_out = load("a.txt", "one\n\ntwo\u2028halves\nthree\n")
    assert {*train["text"], *held_out["text"]} == {"one", "two\u2028halves", "three"}


def test_named_columns_win_and_others_are_dropped():
    train, _ = load("a.jsonl", '{"q": "x", "a": 42, "text": "y"}\n' * 2, prompt="q", completion="a")
    assert list(train) == [{"prompt": "x", "completion": "42"}]


def test_a_folder_loads_as_a_hub_dataset_does(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    Path("corpus").mkdir()
    Path("corpus/train.jsonl").write_text('{"body": "a", "id": 1}\n' * 4)
    Path("corpus/test.jsonl").write_text('{"body": "b", "id": 2}\n')
    train, held_out = data.load(data.Source("corpus"), "corpus", None, {"text": "body"})
    assert (list(train), list(held_out)) == ([{"text": "a"}] * 4, [{"text": "b"}])
    with pytest.raises(InputError, match="found: 'body', 'id'"):
        data.load(data.Source("corpus"), None, None, {})


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.jsonl", '{"text": "a"}\n\n{"text": }\n', "a.jsonl:3: not JSON"),
        ("a.jsonl", '{"text": "a"}\n{"txt": "b"}\n', "a.jsonl:2: 'text' in row 2 is missing"),
        ("a.jsonl", '{"messages": "hello"}\n', "must be a list of messages"),
        ("a.json", '["a", "b"]', "a row has no columns"),
        ("a.csv", "prompt,completion\na,b,c\n", "a.csv:2: 3 cells under a header of 2"),
        ("a.txt", "\n", "has no rows"),
        ("a.txt", "alone\n", "too few"),
        ("a.xlsx", "PK", "must end in one of .jsonl"),
    ],
)
def test_a_bad_file_is_refused_with_the_place(name, content, said):
    with pytest.raises(InputError, match=said):
        load(name, content)


def trainer(*python_options):
    command = [sys.executable, *python_options, "--model", "m", "--dataset", "a.csv"]
    return subprocess.run(command, capture_output=True, text=True)


def test_a_wrong_column_lists_the_columns_found():
    Path("a.csv").write_text("question,answer\nx,y\n")
    done = trainer("-m", "ftsweep.trainer")
    assert done.returncode == 2
    assert "The columns found: 'question', 'answer'" in done.stderr
    assert "Traceback" not in done.stderr


def test_without_the_extra_it_says_how_to_install_it():
    hide = "import sys, runpy; sys.modules['trl'] = None; "
    done = trainer("-c", hide + "runpy.run_module('ftsweep.trainer', run_name='__main__')")
    assert done.returncode == 2
    assert "not installed: trl" in done.stderr
    assert "pip install -c constraints.txt '.[train]'" in done.stderr
