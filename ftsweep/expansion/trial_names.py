"""Giving each trial its name, and listing the values that tell it from the others."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from ftsweep.expansion import name_parts
from ftsweep.expansion.cells import Cell, Positions, derive
from ftsweep.expansion.key_values import ABSENT, KeyValues
from ftsweep.language import keys
from ftsweep.language.expressions.symbolic import Symbolic, bound, known
from ftsweep.language.scalars import ANSWERS
from ftsweep.language.values import plain, spell
from ftsweep.sweep import names
from ftsweep.sweep.trial import Trial

_LONGEST = 80
_SAMPLED = 500


class Labeller:
    """`earlier` are the keys that vary among the sweep's existing trials."""

    def __init__(self, model: KeyValues, earlier: Iterable[str]) -> None:
        self._model = model
        named: dict[str, bool] = {}  # whether a key is part of the default name
        for axis in model.axes:
            if len(axis.rows) > 1 or axis.source.kind == "search":
                first = axis.shown[0] if axis.shown else ""
                distinct = len({spell(getattr(row.get(first), "value", 0)) for row in axis.rows})
                enough = axis.source.kind == "zip" and distinct == len(axis.rows)
                named |= {key: key == first or not enough for key in axis.shown}
        for key in map(model.key_of, earlier):
            named.setdefault(key, True)
        named |= dict.fromkeys(model.changed, True)
        named = {key: used for key, used in named.items() if key in model.keys}
        if not named:
            forced = [key for key in model.keys if key in model.layer.forced]
            single = [key for axis in model.axes for key in axis.shown]
            named = dict.fromkeys([*forced, *single][:3], True)
        words = name_parts.abbreviate([keys.short(key) for key in named])
        self._cells = [self._cell(k, words[keys.short(k)], used).at for k, used in named.items()]
        self.template = model.cells["trial_name"].at if "trial_name" in model.keys else None

    def _cell(self, key: str, word: str, used: bool) -> Cell[tuple[str, str, str]]:
        texts = {d.value for d in self._model.definitions(key) if isinstance(d.value, str)}
        alike = len({name_parts.stem(text) for text in texts}) < len(texts)
        return derive([self._model.cells[key]], functools.partial(_show, key, word, used, alike))

    def describe(self, positions: Positions) -> tuple[dict[str, str], str]:
        """The values that vary, and the default name."""
        varying, name = {}, ""
        for at in self._cells:
            key, text, part = at(positions)
            varying[key] = text
            name += part
        return varying, name[1:] or "trial"

    def title(self, positions: Positions, id: str, register: Register) -> str | None:
        """What `trial_name` gives, if it is set for this trial."""
        value = self.template(positions) if self.template else None
        if value is None or value is ABSENT:
            return None
        try:
            title = None if getattr(value, "late", False) else str(bound(value, {"id": id}))
        except KeyError:
            title = None
        if title is not None and title not in register.titles:
            register.titles.add(title)
            return title
        place = self._model.place("trial_name", positions)
        if title is None:
            raise place.error(
                "a name cannot use attempt.*, or any of trial.* but trial.id", "Leave it out."
            )
        raise place.error(
            f"two trials would be named {title}",
            "Put every value that varies in trial_name, or ${{ trial.id }}.",
        )


def changed_keys(model: KeyValues, taken: Mapping[str, Trial]) -> list[str]:
    """The fixed values in which the sweep's earlier trials differ, judging by a sample of them."""
    earlier = [trial for trial in taken.values() if not trial.point.changes]
    earlier = earlier[:: len(earlier) // _SAMPLED + 1] + earlier[-1:]
    changed = []
    for key, cell in model.cells.items() if earlier else ():
        section, _, name = key.partition(".")
        if cell.axes or type(value := cell.at((0,) * len(model.axes))) is Symbolic:
            continue
        value = None if value is ABSENT else plain(value)
        if section == "params":
            switched = ANSWERS.get(value.lower(), value) if type(value) is str else value
            same = all(trial.params.get(name) in (value, switched) for trial in earlier)
        elif key in ("resources.gpu", "resources.gpus", "resources.nodes"):
            same = all(getattr(trial.resources, name) == value for trial in earlier)
        else:
            continue
        changed += [] if same else [keys.short(key)]
    return changed


def _show(key: str, word: str, used: bool, alike: bool, value: Any) -> tuple[str, str, str]:
    value = None if value is ABSENT else known(value)
    if isinstance(value, tuple):
        value = " ".join(map(known, value))
    if not used:
        part = ""
    elif key.startswith("labels.") and not value[:1].isdigit():
        part = names.legal(value)
    else:
        part = name_parts.fragment(word, value, alike)
    return keys.short(key), spell(value), part and "_" + part


class Register:
    """The names in use. They differ in more than letter case, which some file systems ignore."""

    def __init__(self, taken: Mapping[str, Trial]) -> None:
        self._used = {trial.name.lower() for trial in taken.values()}
        self.titles: set[str] = set()  # as `trial_name` gave them

    def claim(self, name: str, id: str, shorten: bool = False) -> str:
        """The name, with some of the id after it if it is in use or had to be shortened."""
        lower = name.lower()
        if lower in self._used or (shorten and len(name) > _LONGEST):
            name = f"{name[:_LONGEST]}-{id[:6]}"
            name += id[6:] if name.lower() in self._used else ""
            lower = name.lower()
        self._used.add(name if lower == name else lower)
        return name
