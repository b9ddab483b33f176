"""Bytes to safe lines, and seeking in a log."""

import os
import re
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftsweep.logs import terminal_text
from ftsweep.logs.reader import LogFile

PIECES = [b"\n", b"\r", b"\x1b[A", b"\x1b[31m", b"\x1b]0;", b"\x07", b"\x1b", b"\xe2\x96", b"word "]
logs = st.lists(st.sampled_from(PIECES) | st.binary(max_size=6), max_size=60).map(b"".join)


def texts(page):
    return [line.text for line in page.lines]


@pytest.fixture
def log(tmp_path):
    def write(data):
        (tmp_path / "job.log").write_bytes(data)
        return LogFile(str(tmp_path / "job.log"))

    return write


@pytest.mark.parametrize(
    ("raw", "shown"),
    [
        (b"plain [rank0]: [/INST]\n", "plain [rank0]: [/INST]"),
        (b"windows\r\n", "windows"),
        (b"\r 1%|\r 2%|\r     \r", " 2%|"),
        (b"\x1b[1;31mred\x1b[0m\n", "\x1b[1;31mred\x1b[0m"),
        (b"a\x1b]0;title\x07b\x1b]52;c;ZXZpbA==\x1b\\c\n", "abc"),
        (b"\x1b]8;;http://example.org\x1b\\link\x1b]8;;\x1b\\\n", "link"),
        (b"a\x1b[2J\x1b[?1049h\x1b[5;5H\x1bc\x1b(0\x0e\x07b\n", "ab"),
        ("a\u009b2Jb\u202ec\n".encode(), "abc"),
        (b"bad \xff\xfe bytes\n", "bad \ufffd\ufffd bytes"),
        ("██".encode()[:-1], "█"),
        (b"half \x1b[3", "half "),
        (b"a\tb\x1b[32m\tc\n", "a       b\x1b[32m       c"),
        (b"10%\x08\x08\x0820%\n", "20%"),
    ],
)
def test_a_line_shows_as_a_terminal_would_leave_it(raw, shown):
    assert terminal_text.display(raw) == shown


@given(logs)
def test_only_colours_survive(data):
    for raw in terminal_text.split(data):
        assert not re.search(
            "[\x00-\x1f\x7f-\x9f]", terminal_text.plain(terminal_text.display(raw))
        )


@given(data=logs, place=st.integers(0, 200))
def test_seeking_to_any_byte_finds_the_lines_of_a_whole_read(tmp_path, data, place):
    data = b"x" * 2030 + data  # so that the end falls near the edge of the first read
    (tmp_path / "job.log").write_bytes(data)
    page = LogFile(str(tmp_path / "job.log")).page(place * 11, 500)
    assert texts(page) == [terminal_text.display(raw) for raw in terminal_text.split(data)]


def test_a_bar_takes_one_line_and_so_does_a_nested_one(log):
    bar = b"".join(b"\r%d/10000 |\xe2\x96\x88\xe2\x96\x88|" % i for i in range(1, 10001))
    nested = b"".join(b"\n\reval %d/50\x1b[A" % i for i in range(1, 51))
    page = log(b"start\n" + bar + nested + b"\nEval done\n").page(None, 20)
    assert texts(page) == ["start", "10000/10000 |██|", "Eval done"]
    assert texts(log(bar + nested).page(None, 20)) == ["10000/10000 |██|", "eval 50/50"]


def test_a_huge_line_shows_its_ends_and_can_be_searched(log):
    half = b"x" * 25_000_000
    file = log(b"before\nHEAD" + half + b"needle" + half + b"TAIL\nafter\n")
    before, long, after = texts(file.page(None, 5))
    assert (before, long[:5], long[-5:], after) == ("before", "HEADx", "xTAIL", "after")
    assert "50,000,015 bytes" in long
    assert len(long) < 10_000
    assert "needle" in texts(file.page(file.search("needle", 0), 1))[-1]


def test_reading_costs_the_view_or_the_new_bytes(log, monkeypatch):
    sizes, pread = [], os.pread
    monkeypatch.setattr(os, "pread", lambda fd, n, at: sizes.append(n) or pread(fd, n, at))
    assert len(log(b"a line of a log\n" * 1_000_000).page(8_000_000, 20).lines) == 40
    assert sum(sizes) < 200_000

    file = log(b"\r50%" * 2_000_000)
    file.page(None, 20)
    with open(file.path, "ab") as out:
        out.write(b"\r51%")
    sizes.clear()
    assert texts(file.page(None, 20)) == ["51%"]
    assert sum(sizes) < 100_000


def test_absent_and_truncated(log, tmp_path):
    assert LogFile(str(tmp_path / "none")).page(None, 5).stamp is None
    file = log(b"x" * 200_000)
    file.page(None, 5)
    log(b"one\ntwo\n")
    assert texts(file.page(150_000, 5)) == ["one", "two"]


def test_search_covers_the_whole_file_in_both_directions(log):
    filler = b"nothing here\n" * 80_659  # the second match lies across the edge of a chunk
    data = b"Loss\n" + filler + b"..LOSS \xc3\x89\n" + filler + b"lo\x1b[31mss\n"
    file = log(data)
    second, third = data.index(b"LOSS"), data.rindex(b"lo")
    assert second < 1 << 20 < second + 4
    assert [file.search("loss", at) for at in (0, 1, second + 1, third + 1)] == [
        0,
        second,
        third,
        None,
    ]
    assert [file.search("loss", at, backwards=True) for at in (len(data), third, second, 0)] == [
        third,
        second,
        0,
        None,
    ]
    assert file.search("LOSS", 0) == file.search("loss é", 0) == second
    assert file.search("l.ss", 0) is None

    stop = threading.Event()
    stop.set()
    assert file.search("loss", 0, stop=stop) is None


def test_search_skips_what_was_drawn_over(log):
    data = b"\r50%\r100%\nat 50%\n"
    assert log(data).search("50%", 0) == data.rindex(b"50%")


def test_the_first_error_is_found_deep_in_a_log(log):
    head = b"{'loss': 1.0}\n" * 200_000
    error = b'Traceback (most recent call last):\n  File "t.py", line 1\nValueError: first\n'
    found = log(head + error + head + b"RuntimeError: second\n").first_error()
    assert len(head) <= found < len(head + error)
    assert log(head).first_error() is None
