"""Giving each trial its name, and listing the values that tell it from the others."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any

from ftsweep.sweep import keys, names
from ftsweep.sweep.cells import Cell, Positions, derive
from ftsweep.sweep.model import ABSENT, Model
from ftsweep.sweep.places import refuse
from ftsweep.sweep.trial import Trial
from ftsweep.sweep.values import Symbolic, known, spell

_LONGEST = 80


class Labeller:
    """`earlier` are the keys that vary among the sweep's existing trials."""

    def __init__(self, model: Model, earlier: Iterable[str]) -> None:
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
        words = names.abbreviate([keys.short(key) for key in named])
        self._cells = [self._cell(k, words[keys.short(k)], used).at for k, used in named.items()]
        self._template = model.cells["trial_name"].at if "trial_name" in model.keys else None

    def _cell(self, key: str, word: str, used: bool) -> Cell[tuple[str, str, str]]:
        texts = {d.value for d in self._model.definitions(key) if isinstance(d.value, str)}
        alike = len({names.stem(text) for text in texts}) < len(texts)
        return derive([self._model.cells[key]], functools.partial(_show, key, word, used, alike))

    def describe(self, positions: Positions) -> tuple[dict[str, str], str]:
        """The values that vary, and the default name."""
        shown = [at(positions) for at in self._cells]
        name = "_".join([part for _, _, part in shown if part])
        return {key: text for key, text, _ in shown}, name or "trial"

    def title(self, positions: Positions, id: str) -> str | None:
        """What `trial_name` gives, if there is one."""
        value = self._template(positions) if self._template else None
        if value is None or value is ABSENT:
            return None
        if type(value) is not Symbolic:
            return str(value)
        try:
            if not value.late:
                return str(value.bind({"id": id}) if value.bind else value.value)
        except KeyError:
            pass
        raise self._model.place("trial_name", positions).error(
            "a name cannot use attempt.*, or any of trial.* but trial.id", "Leave it out."
        )


def _show(key: str, word: str, used: bool, alike: bool, value: Any) -> tuple[str, str, str]:
    value = None if value is ABSENT else known(value)
    if isinstance(value, tuple):
        value = " ".join(map(known, value))
    if not used:
        part = ""
    elif key.startswith("labels.") and not value[:1].isdigit():
        part = names.legal(value)
    else:
        part = names.fragment(word, value, alike)
    return keys.short(key), spell(value), part


class Register:
    """The names in use. They differ in more than letter case, which some file systems ignore."""

    def __init__(self, taken: Mapping[str, Trial]) -> None:
        self._old = {trial.name.lower() for trial in taken.values()}
        self._new: set[str] = set()
        self._titles: set[str] = set()

    def claim(self, name: str, id: str) -> str:
        lower = name.lower()
        if lower in self._new or lower in self._old:
            name = f"{name[: names.MAX_NAME - 17]}-{id[:6]}"
            if name.lower() in self._new or name.lower() in self._old:
                name += id[6:]
            lower = name.lower()
        self._new.add(lower)
        return name

    def default(self, name: str, id: str) -> str:
        return self.claim(name if len(name) <= _LONGEST else f"{name[:_LONGEST]}-{id[:6]}", id)

    def check_title(self, title: str) -> None:
        if title in self._titles:
            raise refuse(
                f"two trials would be named {title}",
                "Put every value that varies in trial_name, or ${{ trial.id }}.",
            )
        self._titles.add(title)
