"""Putting a trial together from its parts."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from typing import Any

from msgspec import Struct

from ftsweep.expansion.argv import Arguments, Layout, Piece, command_cell, render
from ftsweep.expansion.cells import Cell, Positions, axes_of, collect, derive, linked
from ftsweep.expansion.config_patch import Config
from ftsweep.expansion.key_values import ABSENT, KeyValues
from ftsweep.expansion.trial_names import Labeller, Register
from ftsweep.expansion.trial_parts import Hardware, Parts, Target, Variables, line, text_of
from ftsweep.language import files, keys
from ftsweep.language.expressions.symbolic import bound
from ftsweep.language.values import plain
from ftsweep.sweep.names import legal
from ftsweep.sweep.trial import Point, Resources, Resume, Trial

CONFIG_NAME = "trial-config"  # not config.json, which trainers write in their output folder


class Frame(Struct, frozen=True):
    """What changes from trial to trial only if the preset says so."""

    target: Target
    workdir: str
    folder: str  # the sweep's outputs, with a slash at the end
    config: Config | None
    setup: Any
    checkpoints: str


class Shared(Struct, frozen=True, gc=False):
    """All of a trial but its parameters and its name."""

    frame: Frame
    resources: Resources
    variables: Variables
    labels: dict[str, str]
    identity: str


class Identified(Struct, frozen=True, gc=False):
    """A combination, worked out as far as its id."""

    id: str
    positions: Positions
    shared: Shared
    layout: Layout
    pieces: list[Piece]


def _share(
    frame: Frame, hardware: Hardware, variables: Variables, labels: dict[str, str]
) -> Shared:
    labelled = "".join(line(f"labels.{name}", labels[name]) for name in sorted(labels))
    identity = f"{frame.target.identity}{variables.identity}{labelled}{hardware.identity}"
    return Shared(frame, hardware.resources, variables, labels, identity)


class TrialBuilder:
    def __init__(
        self, model: KeyValues, taken: Mapping[str, Trial], earlier: Iterable[str]
    ) -> None:
        self.model, self._taken = model, taken
        self.parts = parts = Parts(model)
        self.command = command_cell(parts)
        params = model.section("params")
        self.arguments = Arguments(parts, self.command, params)
        added = {
            name: _over(params.get(name), c) for name, c in model.section("run.resume").items()
        }
        self._resumed = Arguments(parts, self.command, params | added) if added else None
        rest = [model.cell(key) for key in ("output", "run.setup", "run.checkpoints")]
        frame = derive([parts.target, parts.workdir, parts.config, *rest], self._make_frame)
        labels = collect(model.section("labels"), dict)
        self._shared = derive([frame, parts.hardware, parts.variables, labels], _share).at
        self._labeller = Labeller(model, earlier)

    def _make_frame(self, target: Target, workdir: str, config: Config | None, *rest: Any) -> Frame:
        output, setup, checkpoints = rest
        folder = f"{files.absolute(text_of(output), workdir).rstrip('/')}/{self.model.recipe.name}/"
        setup = "" if setup is None or setup is ABSENT else setup
        return Frame(target, workdir, folder, config, setup, text_of(checkpoints))

    def combinations(self, axes: Collection[int] | None = None) -> Iterator[Positions]:
        """Those that no rule skips, in order. Other axes than `axes` stay as in the first."""
        ranges: list[Iterable[int]] = [range(len(axis.rows)) for axis in self.model.axes]
        if axes is not None:
            if self._first is None:
                return iter(())
            ranges = [ranges[n] if n in axes else [at] for n, at in enumerate(self._first)]
        found: Iterator[Positions] = itertools.product(*ranges)
        for skip in self.model.skips:
            found = itertools.filterfalse(skip.at, found)
        return found

    @cached_property
    def _first(self) -> Positions | None:
        return next(self.combinations(), None)

    def cover(self, *cells: Cell[Any]) -> Iterator[Positions]:
        """Enough combinations to meet every value that the cells take in some trial."""
        return self.combinations(linked(axes_of(cells), [skip.axes for skip in self.model.skips]))

    def identify(self, positions: Positions) -> Identified:
        shared = self._shared(positions)
        layout, pieces = self.arguments.at(positions)
        lines = layout.lines.copy()
        for slot, index in layout.slots:
            lines[slot] = pieces[index].identity
        id = sha256((shared.identity + "".join(lines)).encode()).hexdigest()[:16]
        return Identified(id, positions, shared, layout, pieces)

    def build(self, found: Identified, register: Register, point: Point) -> Trial:
        id, positions, shared = found.id, found.positions, found.shared
        frame, variables = shared.frame, shared.variables
        varying, name = self._labeller.describe(positions)
        old = self._taken.get(id)
        if self._labeller.template and (title := self._labeller.title(positions, id, register)):
            name = old.name if old else register.claim(legal(title), id)
        else:
            name = old.name if old else register.claim(name, id, shorten=True)
        folder = old.dir if old else frame.target.base.dir or frame.folder + name
        facts = {"id": id, "name": name, "dir": folder}
        config_path = config = resume = None
        if frame.config:
            facts["config"] = config_path = f"{folder}/{CONFIG_NAME}{frame.config.suffix}"
            config = self._patch(frame.config, self.arguments, positions, facts)
        try:
            argv, params = render(found.layout, found.pieces, facts)
            if self._resumed:
                resume = Resume(
                    render(*self._resumed.at(positions), facts)[0],
                    self._patch(frame.config, self._resumed, positions, facts),
                )
            env, settings = variables.env, frame.target.settings
            if variables.waiting:
                env = env | {key: value.bind(facts) for key, value in variables.waiting.items()}
            if frame.target.waiting:
                flat = {key: plain(bound(v, facts)) for key, v in frame.target.waiting.items()}
                settings = keys.nest_settings(flat, self.model.traits)
            setup = frame.setup and bound(frame.setup, facts)
        except KeyError:
            raise self.model.place("run.command", positions).error(
                "trial.config is used, but there is no config", "Name a base file in run.config."
            ) from None
        return Trial(
            id=id,
            name=name,
            dir=folder,
            workdir=frame.workdir,
            kind=self.model.recipe.kind,
            settings=settings,
            params=params,
            labels=shared.labels,
            varying=varying,
            resources=shared.resources,
            argv=argv,
            env=env,
            unset=variables.unset,
            setup=setup,
            config=config,
            config_path=config_path,
            resume=resume,
            checkpoints=frame.checkpoints,
            point=point,
        )

    def _patch(
        self,
        config: Config | None,
        arguments: Arguments,
        positions: Positions,
        facts: dict[str, str],
    ) -> str | None:
        if not config:
            return None
        with self.model.place("run.config", positions):
            return config.patched(arguments.patches(positions, facts))


def _over(under: Cell[Any] | None, over: Cell[Any]) -> Cell[Any]:
    return derive([under, over], lambda old, new: old if new is ABSENT else new) if under else over
