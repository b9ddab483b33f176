"""A preset as it was written: parsed and saved, but not yet checked."""

from __future__ import annotations

import datetime
import math
import os
import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from ftsweep import debug
from ftsweep.errors import InputError, Place
from ftsweep.language import detect_format
from ftsweep.language.syntax import scalars
from ftsweep.language.syntax.long_lists import take_out_long_lists
from ftsweep.language.syntax.toml_io import dump_toml, load_toml, toml_lines
from ftsweep.language.syntax.yaml_io import Document, dump_yaml
from ftsweep.language.values import QUOTED, spell


class Preset(Struct, frozen=True):
    """The data of a preset, and where in its file each field is."""

    data: dict[str, Any]
    file: str = ""
    has_comments: bool = False
    lines: dict[str, int] = {}  # by dotted path, with list items counted from 1

    def place(self, field: str) -> Place:
        """Where a field is, or else the nearest section around it."""
        path = field
        while path and path not in self.lines:
            path = path.rpartition(".")[0]
        return Place(field, self.file, self.lines[path] if path else 0)


def parse_preset(text: str, file: str = "", format: str = "yaml") -> Preset:
    """A preset from its text. Raises InputError for bad syntax, ambiguity or excessive size."""
    place = Place(file=file)
    if len(text) > scalars.MAX_BYTES:
        raise place.error("a preset may not be over 1 MiB", "Make it smaller.")
    text = text.lstrip("\ufeff")
    detect_format.refuse_script(text, file)
    if re.match(r"\s*```", text):
        raise Place(file=file, line=1).error(
            "this starts with a Markdown fence", "Remove the ``` lines."
        )
    shorter, long_lists = take_out_long_lists(text)
    if long_lists:
        copier = _Copier(place, long_lists)
        with debug.ignoring(InputError):  # the text as it was written gives the better error
            preset = _parse(shorter, format, copier)
            if copier.labels_met == long_lists.keys():
                return preset
    return _parse(text, format, _Copier(place))


def _parse(text: str, format: str, copier: _Copier) -> Preset:
    place, file = copier.place, copier.place.file
    if format == "toml":
        data, lines = load_toml(text, file), toml_lines(text)
    else:
        document = _parse_yaml(text, file)
        data, lines = document.data, document.lines
    if data is None or (data == {} and format == "toml"):
        raise place.error("this file is empty", "Give it at least run.command.")
    if not isinstance(data, dict):
        raise place.error(
            "a preset is a mapping with keys such as run and grid",
            "Write key: value with a space after the colon, or name a TOML file *.toml.",
        )
    comments = "#" in text and re.search(r"(^|\s)#", re.sub(QUOTED, "", text)) is not None
    return Preset(copier.copy(data, 1), file=file, has_comments=comments, lines=lines)


def _parse_yaml(text: str, file: str) -> Document:
    try:
        return Document(text, file, careful=True)
    except InputError as error:
        if not error.problems[0].field:
            raise
        unclear = error
    # What is unclear in a preset may be usual in another tool's file, such as Hydra's `1,2`.
    if isinstance(data := Document(text, file).data, dict):
        detect_format.refuse_data(data, file)
    raise unclear


def from_mapping(mapping: Mapping[str, Any], file: str = "") -> Preset:
    """A preset from Python values, which are copied. Tuples, ranges and paths are welcome."""
    if not isinstance(mapping, Mapping):
        raise Place(file=file).error("a preset is a mapping with keys such as run and grid")
    return Preset(_Copier(Place(file=file)).copy(mapping, 1), file)


def dump_preset(preset: Preset, format: str = "yaml") -> str:
    """A preset as text, with every setting in its order and spelling. Comments are not kept."""
    if format == "toml":
        return dump_toml(preset.data)
    sections = [dump_yaml({key: value}) for key, value in preset.data.items()]
    text, roomy = "", False
    for section in sections:
        section = section.removesuffix("...\n") if section.endswith("\n...\n") else section
        long = section.count("\n") > 1
        # A blank line would become part of a block text that keeps its line ends.
        gap = text and (long or roomy) and not text.endswith("\n\n") and "|+" not in text
        text += "\n" + section if gap and "|2+" not in text else section
        roomy = long
    return text or "{}\n"


class _Copier:
    """Copies data into a tree with text keys and no shared parts, within the limits."""

    def __init__(self, place: Place, long_lists: Mapping[str, list[float]] = {}) -> None:
        self.place, self.values = place, 0
        self._long_lists = long_lists
        self.labels_met: set[str] = set()

    def copy(self, value: Any, depth: int) -> Any:
        self.values += 1
        if value is None or isinstance(value, bool | scalars.Int):
            return value
        if isinstance(value, float):
            # It keeps its spelling where YAML can read that, and otherwise gets Python's.
            if not math.isfinite(value):
                return float(value)
            typed = isinstance(value, scalars.Float) and scalars.read_scalar(value.text) == value
            return value if typed else scalars.Float(repr(float(value)))
        for kind in (str, int):
            if isinstance(value, kind):
                return kind(value)
        if isinstance(value, Mapping | list | tuple | range):
            return self._collection(value, depth)
        if isinstance(value, datetime.date | datetime.time):
            return value.isoformat()
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if hasattr(value, "tolist"):  # NumPy's arrays and numbers
            return self.copy(value.tolist(), depth)
        raise self.place.error(
            f"a preset cannot hold a {type(value).__name__}",
            "Use text, numbers, booleans, None, lists and mappings.",
        )

    def _collection(self, value: Any, depth: int) -> Any:
        if depth > scalars.MAX_DEPTH:
            raise self.place.error(
                f"it is nested over {scalars.MAX_DEPTH} deep", "Make it smaller."
            )
        label = value[0] if type(value) is list and len(value) == 1 else None
        if is_long := isinstance(label, str) and label in self._long_lists:
            self.labels_met.add(value[0])
            value = self._long_lists[value[0]]
        if self.values + len(value) > scalars.MAX_VALUES:
            raise self.place.error(f"it has over {scalars.MAX_VALUES:,} values", "Make it smaller.")
        if is_long:
            self.values += len(value)
            return list(value)
        if isinstance(value, Mapping):
            return {spell(key): self.copy(item, depth + 1) for key, item in value.items()}
        return [self.copy(item, depth + 1) for item in value]
