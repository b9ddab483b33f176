"""A trial's command line: the launcher, the command, and the parameters among its words."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from ftsweep.conventions.parameters import plain_name
from ftsweep.errors import Place
from ftsweep.expansion.building import trial_id
from ftsweep.expansion.building.flags import Flag, shape_of
from ftsweep.expansion.building.launchers import (
    has_accelerate_config,
    launch,
    needs_separator,
    srun,
)
from ftsweep.expansion.building.trial_parts import Parts, Style, Target, given
from ftsweep.expansion.cells import Cell, Positions, collect, derive
from ftsweep.expansion.key_values import ABSENT
from ftsweep.language.expressions.symbolic import Symbolic, known, per_trial
from ftsweep.language.syntax.scalars import ANSWERS
from ftsweep.language.values import has_non_finite, plain

_WITHOUT_SRUN = ("local", "beaker")  # a plug-in may well stand on Slurm
_MOST_LAYOUTS = 4096  # that are kept, so that memory stays flat


class Piece(Struct, frozen=True, gc=False):
    """One parameter's share of a trial."""

    name: str
    flag: Flag
    shape: str  # "absent", or what `shape_of` says; each has its own first letter
    value: Any = None  # plain
    words: tuple[str, ...] = ()
    identity: str = ""  # its line of the trial's id
    waiting: Symbolic | None = None  # the value, if it needs `trial.*`


class Command(Struct, frozen=True, eq=False):
    """The words before parameters go in. Each is a text or a Symbolic."""

    head: tuple[Any, ...]  # the wrapper's and the launcher's
    replaced: int  # how many of `words` the head stands for
    words: tuple[Any, ...]
    style: Style
    identity: str
    launched: bool = False
    srun_words: int = 0  # at the start of `head`
    wrapped: bool = False


class Layout(Struct, frozen=True):
    """A command with its fixed parameters in place, and gaps for the others by their index."""

    first: tuple[str, ...]
    gaps: tuple[tuple[int, tuple[str, ...]], ...]  # each with the words that follow it
    waiting: tuple[Any, ...]  # the command's words that need `trial.*`; their indices are negative
    params: dict[str, Any]
    lines: list[str]  # of the id, with an empty text where a live piece's line goes
    slots: tuple[tuple[int, int], ...]  # each an index into `lines` and one into the live pieces


def _base_command(target: Target, launcher_chosen: bool) -> tuple[str, ...]:
    """A base file's command. A launcher that the preset chooses replaces the one in it."""
    words = target.base.command
    script = next((at for at, word in enumerate(words) if word.endswith(".py")), 0)
    return words[script:] if launcher_chosen else words


def command_cell(parts: Parts) -> Cell[Command]:
    """The launcher and the command at each combination, before parameters go in."""
    key_values = parts.key_values
    names = ("command", "launcher", "launcher_args", "wrapper", "python", "setup", "workdir")
    run = collect({name: key_values.cell(f"run.{name}") for name in names}, given)
    shapes: dict[tuple[int, int], Any] = {}

    def shape(hardware: Any) -> Any:  # shared, so that time and memory cause no new command
        wanted = hardware.resources
        return shapes.setdefault((wanted.gpus, wanted.nodes), wanted)

    def may_be_configured(run: dict[str, Any], wanted: Any, env: dict[str, Any]) -> bool:
        """Where its config may lie out of our sight, accelerate finds a node's GPUs by itself."""
        if run["launcher"] != "accelerate":
            return False
        here = key_values.traits.shares_files
        seen = None
        if here and "HF_HOME" not in str(run.get("setup")):
            seen = has_accelerate_config(os.environ | {k: str(known(env[k])) for k in env})
        if seen is not None:
            return seen
        return wanted.gpus > 1 and bool(run.get("setup") or run.get("wrapper") or not here)

    def make(
        run: dict[str, Any], wanted: Any, base: tuple[str, ...], style: Style, env: dict[str, Any]
    ) -> Command:
        if not key_values.traits.needs_command:
            return Command(head=(), replaced=0, words=(), style=style, identity="")
        words = run.get("command") or base
        place = next((d.place for d in key_values.definitions("run.command")), None)
        if not words:
            raise (place or Place("run.command", key_values.recipe.source)).error(
                "there is no command to run", "Add one, such as run: {command: train.py}."
            )
        extra, configured = run.get("launcher_args", ()), may_be_configured(run, wanted, env)
        with Place(file=place.file, line=place.line) if place else Place():
            head, replaced = launch(
                run["launcher"], run.get("python"), extra, words, wanted, configured
            )
        tasks = srun(extra, wanted) if run["launcher"] == "srun" else []
        if tasks and key_values.traits.kind in _WITHOUT_SRUN:
            chosen = next(key_values.definitions("run.launcher")).place
            raise chosen.error("srun needs the slurm backend", "Use torchrun here.")
        config = style.config.digest if style.config else None
        return Command(
            head=(*tasks, *run.get("wrapper", ()), *head),
            replaced=replaced,
            words=tuple(words),
            style=style,
            identity=trial_id.run_lines(run, style.flags, config, adds_words=bool(head)),
            launched=run["launcher"] not in ("none", "srun"),
            srun_words=len(tasks),
            wrapped=bool(run.get("wrapper")),
        )

    def has_launcher(positions: Positions) -> bool:
        found = key_values.definition("run.launcher", positions)
        return found is not None and found.value is not None and found.origin.kind != "default"

    chosen = Cell(key_values.cell("run.launcher").axes, has_launcher)
    base = derive([parts.target, chosen], _base_command)
    homes = [name for name in ("HF_HOME", "XDG_CACHE_HOME") if f"env.{name}" in key_values.keys]
    env = collect({name: key_values.cell(f"env.{name}") for name in homes}, given)
    return derive([run, derive([parts.asked], shape), base, parts.style, env], make)


class Arguments:
    """Lays out the command for some parameters, once for each shape that it takes.

    A parameter is live if it can differ from trial to trial. The others are written into the
    layout, so that a trial costs only as much as its live ones.
    """

    def __init__(self, parts: Parts, command: Cell[Command], values: Mapping[str, Cell[Any]]):
        self._command = command.at
        self._has_words = parts.key_values.traits.needs_command
        self.non_finite: set[str] = set()  # the parameters seen to hold an infinity or a NaN
        self.cells = [
            derive([cell, parts.style], partial(self._piece, name)) for name, cell in values.items()
        ]
        self._live: list[Cell[Piece]] | None = None
        self._getters: list[Any] = []
        self._layouts: dict[Any, Layout] = {}

    def at(self, positions: Positions) -> tuple[Layout, list[Piece]]:
        """A combination's layout, and the live pieces that fill it."""
        if self._live is None:
            live = [cell for cell in self.cells if cell.axes or cell.at(positions).waiting]
            self._getters = [cell.at for cell in live]
            self._live = live
        pieces, shapes = [], ""
        for at in self._getters:
            pieces.append(piece := at(positions))
            shapes += piece.shape[0]
        key = (self._command(positions), shapes)
        layout = self._layouts.get(key)
        if layout is None:
            if len(self._layouts) > _MOST_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = self._lay_out(key[0], positions, pieces)
        return layout, pieces

    def _piece(self, name: str, value: Any, style: Style) -> Piece:
        flag = style.flag(name)
        if value is ABSENT:
            return Piece(name=name, flag=flag, shape="absent")
        if flag.switch and style.switches != "all" and type(value) is str:
            value = ANSWERS.get(value.lower(), value)
        shown = known(value)
        if has_non_finite(shown):
            self.non_finite.add(name)
        null_counts = value is None and (
            not self._has_words or bool(style.config and style.config.has(flag.name))
        )
        return Piece(
            name=name,
            flag=flag,
            shape=shape_of(shown),
            value=plain(shown),
            words=flag.words(shown),
            identity=trial_id.parameter_line(name, flag, value, null_counts),
            waiting=value if per_trial(value) else None,
        )

    def _lay_out(self, command: Command, positions: Positions, live: list[Piece]) -> Layout:
        pieces = [cell.at(positions) for cell in self.cells]
        pieces = [piece for piece in pieces if piece.shape != "absent"]
        live_index = {piece.name: number for number, piece in enumerate(live)}
        items = _merge(command, pieces) if self._has_words else []
        stretches, gaps, waiting = _split_at_gaps(_launched(command, items), live_index)
        lines, slots = _id_lines(pieces, live_index)
        own_words = [item for item in items if type(item) is not Piece]
        lines[-1] += trial_id.command_lines(own_words, command.identity)
        return Layout(
            first=tuple(stretches[0]),
            gaps=tuple(zip(gaps, map(tuple, stretches[1:]), strict=True)),
            waiting=tuple(reversed(waiting)),
            # With no command, a null stays, to take its key out of the backend's base request.
            params={p.name: p.value for p in pieces if p.shape != "null" or not self._has_words},
            lines=lines,
            slots=tuple(slots),
        )

    def patches(self, positions: Positions, facts: Mapping[str, str]) -> dict[str, Any]:
        """What the parameters set in a config, by the trainer's names."""
        pieces = [cell.at(positions) for cell in self.cells]
        return {
            piece.flag.name: piece.waiting.bind(facts) if piece.waiting else piece.value  # type: ignore[misc]
            for piece in pieces
            if piece.shape != "absent"
        }


def _launched(command: Command, items: list[Any]) -> list[Any]:
    """The words and pieces with the launcher before them."""
    items = items[command.replaced :]
    options = [item.flag.option() if type(item) is Piece else item for item in items]
    separator = ["--"] if command.launched and needs_separator(options) else []
    return [*command.head, *separator, *items]


def _split_at_gaps(
    items: Sequence[Any], live_index: Mapping[str, int]
) -> tuple[list[list[str]], list[int], list[Any]]:
    """The stretches of fixed words, what fills each gap between them, and the waiting words."""
    stretches: list[list[str]] = [[]]
    gaps: list[int] = []
    waiting: list[Any] = []
    for item in items:
        if type(item) is Piece and item.name in live_index:
            gaps.append(live_index[item.name])
            stretches.append([])
        elif type(item) is Piece:
            stretches[-1] += item.words
        elif per_trial(item):
            waiting.append(item)
            gaps.append(-len(waiting))
            stretches.append([])
        else:
            stretches[-1].append(known(item))
    return stretches, gaps, waiting


def _id_lines(
    pieces: Sequence[Piece], live_index: Mapping[str, int]
) -> tuple[list[str], list[tuple[int, int]]]:
    """The fixed parameters' lines in order of name, with an empty slot for each live one's."""
    lines, slots = [""], []
    for piece in sorted(pieces, key=lambda piece: piece.name):
        if piece.name in live_index:
            slots.append((len(lines), live_index[piece.name]))
            lines += ["", ""]
        else:
            lines[-1] += piece.identity
    return lines, slots


def _merge(command: Command, pieces: Sequence[Piece]) -> list[Any]:
    """The command's words, with each parameter in place of the same flag or else at the end."""
    items: list[Any] = list(command.words)
    if command.style.flags == "none":
        return items
    texts = [known(word) for word in command.words]
    named = {plain_name(text.partition("=")[0]) for text in texts}
    for piece in pieces:
        mentioned = plain_name(piece.flag.name) in named
        spans = piece.flag.spans(texts, piece.shape) if mentioned else []
        spans = [span for span in spans if span.start >= command.replaced]
        for span in spans:
            items[span.start : span.stop] = [None] * len(span)
        if spans:
            items[spans[0].start] = piece
        elif not command.style.config:
            items.append(piece)
    return [item for item in items if item is not None]


def render(
    layout: Layout, pieces: list[Piece], facts: Mapping[str, str]
) -> tuple[tuple[str, ...], dict[str, Any]]:
    """A trial's argv and its parameters, with `trial.*` filled in from `facts`."""
    params = layout.params.copy()
    words = []
    for piece in pieces:
        if piece.waiting:
            value = piece.waiting.bind(facts)  # type: ignore[misc]
            words.append(piece.flag.words(value))
            params[piece.name] = value if type(value) is str else plain(value)
        else:
            words.append(piece.words)
            if piece.value is not None:
                params[piece.name] = piece.value
    for word in layout.waiting:
        words.append((word.bind(facts),))
    argv = list(layout.first)
    for index, after in layout.gaps:
        argv += words[index]
        argv += after
    return tuple(argv), params
