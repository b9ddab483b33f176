"""Putting a trial together from its parts."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from hashlib import sha256
from typing import Any

from msgspec import Struct

from ftsweep.sweep import files, keys
from ftsweep.sweep.cells import Cell, Positions, axes_of, derive
from ftsweep.sweep.command import Arguments, Layout, Piece, command_cell, render
from ftsweep.sweep.configs import Config
from ftsweep.sweep.model import ABSENT, Model
from ftsweep.sweep.names import legal
from ftsweep.sweep.naming import Labeller, Register
from ftsweep.sweep.parts import Hardware, Parts, Target, Variables, text_of
from ftsweep.sweep.trial import Point, Resume, Trial
from ftsweep.sweep.values import bound, plain

CONFIG_NAME = "trial-config"  # not config.json, which trainers write in their output folder


class Frame(Struct, frozen=True):
    """What changes from trial to trial only if the preset says so."""

    target: Target
    workdir: str
    folder: str  # the sweep's outputs, with a slash at the end
    config: Config | None
    setup: Any
    checkpoints: str


class Identified(Struct, frozen=True):
    """A combination, worked out as far as its id."""

    id: str
    positions: Positions
    frame: Frame
    hardware: Hardware
    variables: Variables
    labels: dict[str, str]
    layout: Layout
    pieces: list[Piece]


class Assembler:
    def __init__(self, model: Model, taken: Mapping[str, Trial], earlier: Iterable[str]) -> None:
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
        self._frame = derive([parts.target, parts.workdir, parts.config, *rest], self._make_frame)
        self._labeller = Labeller(model, earlier)

    def _make_frame(self, target: Target, workdir: str, config: Config | None, *rest: Any) -> Frame:
        output, setup, checkpoints = rest
        folder = f"{files.absolute(text_of(output), workdir).rstrip('/')}/{self.model.recipe.name}/"
        setup = "" if setup is None or setup is ABSENT else setup
        return Frame(target, workdir, folder, config, setup, text_of(checkpoints))

    def combinations(self, axes: Collection[int] | None = None) -> Iterator[Positions]:
        """Those that no rule skips, in order. Axes other than `axes` stay at their first value."""
        ranges = [
            range(len(axis.rows) if axes is None or number in axes else min(len(axis.rows), 1))
            for number, axis in enumerate(self.model.axes)
        ]
        found: Iterator[Positions] = itertools.product(*ranges)
        if skips := self.model.skips:
            skipped = Cell(axes_of(skips), lambda p: any(skip.at(p) for skip in skips))
            return itertools.filterfalse(skipped.at, found)
        return found

    def cover(self, *cells: Cell[Any]) -> Iterator[Positions]:
        """Enough combinations to meet every value that the cells take in some trial."""
        return self.combinations(axes_of([*cells, *self.model.skips]))

    def identify(self, positions: Positions) -> Identified:
        parts = self.parts
        frame, hardware = self._frame.at(positions), parts.hardware.at(positions)
        variables, (labels, labelled) = parts.variables.at(positions), parts.labels.at(positions)
        layout, pieces = self.arguments.at(positions)
        lines = layout.lines.copy()
        for slot, index in layout.slots:
            lines[slot] = pieces[index].identity
        text = f"{frame.target.identity}{variables.identity}{labelled}{hardware.identity}"
        id = sha256((text + "".join(lines)).encode(errors="replace")).hexdigest()[:16]
        return Identified(id, positions, frame, hardware, variables, labels, layout, pieces)

    def build(self, found: Identified, register: Register, point: Point) -> Trial:
        id, positions, frame, variables = found.id, found.positions, found.frame, found.variables
        varying, default = self._labeller.describe(positions)
        name = self._name(found, default, register)
        old = self._taken.get(id)
        folder = old.dir if old else frame.target.base.dir or frame.folder + name
        facts = {"id": id, "name": name, "dir": folder}
        config_path = resume = None
        if frame.config:
            facts["config"] = config_path = f"{folder}/{CONFIG_NAME}{frame.config.suffix}"
        try:
            config = self._patch(frame.config, self.arguments, positions, facts)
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
            setup = bound(frame.setup, facts)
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
            labels=found.labels,
            varying=varying,
            resources=found.hardware.resources,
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

    def _name(self, found: Identified, default: str, register: Register) -> str:
        title = self._labeller.title(found.positions, found.id)
        if title is not None:
            with self.model.place("trial_name", found.positions):
                register.check_title(title)
        if old := self._taken.get(found.id):
            return old.name
        if title is None:
            return register.default(default, found.id)
        return register.claim(legal(title), found.id)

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
