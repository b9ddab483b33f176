"""A trial's command line: the launcher, the command, and the parameters among its words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from ftsweep.errors import Place
from ftsweep.expansion.cells import Cell, Positions, collect, derive
from ftsweep.expansion.flags import Flag, shape_of
from ftsweep.expansion.key_values import ABSENT
from ftsweep.expansion.launchers import launch, needs_separator
from ftsweep.expansion.trial_parts import Parts, Style, Target, given, line
from ftsweep.language.expressions.canonical import symbol
from ftsweep.language.expressions.symbolic import Symbolic, known, per_trial
from ftsweep.language.scalars import ANSWERS
from ftsweep.language.values import plain


class Piece(Struct, frozen=True, gc=False):
    """One parameter's share of a trial."""

    name: str
    flag: Flag
    shape: str  # "absent", or what `shape_of` says; each has its own first letter
    value: Any  # plain
    words: tuple[str, ...]
    identity: str
    waiting: Symbolic | None  # the value, if it needs `trial.*`


class Command(Struct, frozen=True, eq=False):
    """The words before parameters go in. Each is a text or a Symbolic."""

    head: tuple[Any, ...]  # the launcher's
    replaced: int  # how many of `words` the head stands for
    words: tuple[Any, ...]
    style: Style
    identity: str
    launched: bool = False


class Layout(Struct, frozen=True):
    """A command with its fixed parameters in place, and gaps for the others by their index."""

    first: tuple[str, ...]
    gaps: tuple[tuple[int, tuple[str, ...]], ...]  # each with the words that follow it
    waiting: tuple[Any, ...]  # the command's words that need `trial.*`; their indices are negative
    params: dict[str, Any]
    lines: list[str]  # of the identity
    slots: tuple[tuple[int, int], ...]  # (line, piece)


def _piece(name: str, keeps_null: bool, value: Any, style: Style) -> Piece:
    flag = style.flag(name)
    if value is ABSENT:
        return Piece(name, flag, "absent", None, (), "", None)
    if flag.switch and style.switches != "all" and type(value) is str:
        value = ANSWERS.get(value.lower(), value)
    shown = known(value)
    identity = ""
    if value is not None or keeps_null or (style.config and style.config.has(flag.name)):
        marks = f">{flag.name}" if flag.name != name else ""
        marks += "!" if flag.switch and isinstance(shown, bool) else ""
        identity = line(f"params.{name}{marks}", value)
    waiting = value if per_trial(value) else None
    return Piece(name, flag, shape_of(shown), plain(shown), flag.words(shown), identity, waiting)


def _base_command(target: Target, launcher_chosen: bool) -> tuple[str, ...]:
    """A base file's command. A launcher that the preset chooses replaces the one in it."""
    words = target.base.command
    script = next((at for at, word in enumerate(words) if word.endswith(".py")), 0)
    return words[script:] if launcher_chosen else words


def command_cell(parts: Parts) -> Cell[Command]:
    model = parts.model
    names = ("command", "launcher", "launcher_args", "python", "setup", "workdir")
    run = collect({name: model.cell(f"run.{name}") for name in names}, given)
    shapes: dict[tuple[int, int], Any] = {}

    def shape(hardware: Any) -> Any:  # shared, so that time and memory cause no new command
        wanted = hardware.resources
        return shapes.setdefault((wanted.gpus, wanted.nodes), wanted)

    def make(run: dict[str, Any], wanted: Any, base: tuple[str, ...], style: Style) -> Command:
        if not model.traits.needs_command:
            return Command((), 0, (), style, "")
        words = run.get("command") or base
        place = next((d.place for d in model.definitions("run.command")), None)
        if not words:
            raise (place or Place("run.command", model.recipe.source)).error(
                "there is no command to run", "Add one, such as run: {command: train.py}."
            )
        extra = run.get("launcher_args", ())
        with Place("", place.file, place.line) if place else Place():
            head, replaced = launch(run["launcher"], run.get("python"), extra, words, wanted)
        hashed = {
            "config": style.config and style.config.digest,
            "flags": style.flags != "space" and style.flags,
            "launcher": run["launcher"] != "none" and [run["launcher"], *map(symbol, extra)],
            "python": bool(head) and run.get("python") != "python3" and run.get("python"),
            "setup": run.get("setup"),
            "workdir": run.get("workdir"),
        }
        identity = "".join(line(f"run.{name}", value) for name, value in hashed.items() if value)
        return Command(
            tuple(head), replaced, tuple(words), style, identity, run["launcher"] != "none"
        )

    def has_launcher(positions: Positions) -> bool:
        found = model.definition("run.launcher", positions)
        return found is not None and found.value is not None and found.origin != "default"

    chosen = Cell(model.cell("run.launcher").axes, has_launcher)
    base = derive([parts.target, chosen], _base_command)
    return derive([run, derive([parts.hardware], shape), base, parts.style], make)


class Arguments:
    """Lays out the command for some parameters, once for each shape that it takes."""

    def __init__(self, parts: Parts, command: Cell[Command], values: Mapping[str, Cell[Any]]):
        self._command = command.at
        self._has_words = parts.model.traits.needs_command
        self.cells = [
            derive([cell, parts.style], partial(_piece, name, not self._has_words))
            for name, cell in values.items()
        ]
        self._live: list[Cell[Piece]] | None = None
        self._getters: list[Any] = []
        self._layouts: dict[Any, Layout] = {}

    def at(self, positions: Positions) -> tuple[Layout, list[Piece]]:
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
            if len(self._layouts) > 4096:
                self._layouts.clear()
            layout = self._layouts[key] = self._lay_out(key[0], positions, pieces)
        return layout, pieces

    def _lay_out(self, command: Command, positions: Positions, live: list[Piece]) -> Layout:
        pieces = [cell.at(positions) for cell in self.cells]
        pieces = [piece for piece in pieces if piece.shape != "absent"]
        index = {piece.name: number for number, piece in enumerate(live)}
        items = _merge(command, pieces) if self._has_words else []
        kept = [symbol(item) for item in items if type(item) is not Piece]
        runs: list[list[str]] = [[]]
        gaps, waiting = [], []
        items = items[command.replaced :]
        options = [item.flag.option() if type(item) is Piece else item for item in items]
        separator = ["--"] if command.launched and needs_separator(options) else []
        for item in (*command.head, *separator, *items):
            if type(item) is Piece and item.name not in index:
                runs[-1] += item.words
            elif type(item) is Piece or per_trial(item):
                waiting += [] if type(item) is Piece else [item]
                gaps.append(index[item.name] if type(item) is Piece else -len(waiting))
                runs.append([])
            else:
                runs[-1].append(known(item))
        lines, slots = [""], []
        for piece in sorted(pieces, key=lambda piece: piece.name):
            if piece.name in index:
                slots.append((len(lines), index[piece.name]))
                lines += ["", ""]
            else:
                lines[-1] += piece.identity
        lines[-1] += (line("run.command", kept) if kept else "") + command.identity
        return Layout(
            tuple(runs[0]),
            tuple(zip(gaps, map(tuple, runs[1:]), strict=True)),
            tuple(reversed(waiting)),
            # With no command, a null stays, to take its key out of the backend's base request.
            {p.name: p.value for p in pieces if p.shape != "null" or not self._has_words},
            lines,
            tuple(slots),
        )

    def patches(self, positions: Positions, facts: Mapping[str, str]) -> dict[str, Any]:
        """What the parameters set in a config, by the trainer's names."""
        pieces = [cell.at(positions) for cell in self.cells]
        return {
            piece.flag.name: piece.waiting.bind(facts) if piece.waiting else piece.value  # type: ignore[misc]
            for piece in pieces
            if piece.shape != "absent"
        }


def _merge(command: Command, pieces: Sequence[Piece]) -> list[Any]:
    """The command's words, with each parameter in place of the same flag or else at the end."""
    items: list[Any] = list(command.words)
    if command.style.flags == "none":
        return items
    texts = [known(word) for word in command.words]
    named = {text.partition("=")[0].lstrip("+-").replace("-", "_") for text in texts}
    for piece in pieces:
        mentioned = piece.flag.name.lstrip("+-").replace("-", "_") in named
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
    """The argument vector and the parameters."""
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
