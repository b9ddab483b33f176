"""Every way of cleaning text agrees on what is unsafe."""

import pytest

from ftsweep.logs.terminal_text import display, printable, words


@pytest.mark.parametrize("character", ["\x00", "\x7f", "\x85", "\u2028", "\u202e", "\u2066"])
def test_an_unsafe_character_is_spelt_out_in_a_value_and_dropped_from_a_log(character):
    text = f"a{character}é"
    assert printable(text) == repr(text)[1:-1]
    assert words(text.encode()) == display(text.encode()) == "aé"


def test_an_undecodable_name_is_spelt_out_and_kept_characters_stay():
    assert printable("a\udcff\n\t", keep="\n") == "a\\udcff\n\\t"


def test_words_lose_colours_too():
    assert words(b"\x1b[31mloss\x1b[0m:\t\x1b]0;title\x071\x1b[A") == "loss:    1"
