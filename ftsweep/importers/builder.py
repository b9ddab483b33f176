"""A preset being put together, with the notes on what was changed or left out."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any, NoReturn

from msgspec import Struct

from ftsweep.conventions.secrets import holds_secret
from ftsweep.errors import InputError, Problem
from ftsweep.language import keys
from ftsweep.language.expressions import templates
from ftsweep.language.syntax.scalars import is_number, read_scalar
from ftsweep.language.values import EXPRESSION
from ftsweep.logs.terminal_text import printable
from ftsweep.sweep.names import legal

_ORDER = (
    *("name", "description", "backend", "run", "env", "resources", "vars", "params"),
    *("grid", "zip", "variants", "search", "rules", "metric", "policy"),
)


class ImportOptions(Struct, frozen=True):
    """What the user supplied besides the text."""

    file: str = ""
    path: str = ""  # absolute, if the text is that of a file on disk
    command: str | None = None
    base: str | None = None  # absolute
    trials: int | None = None
    environ: Mapping[str, str] = {}


def literal(value: Any) -> Any:
    """The same value, with nothing in it that a preset would take for an expression."""
    if isinstance(value, str):
        return templates.literal(value)
    if isinstance(value, list):
        return [literal(item) for item in value]
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    return value


def number(text: str) -> Any:
    """The number that a text spells, or else the text. `007` stays text, to keep its zeros."""
    value = read_scalar(text)
    return value if is_number(value) and str(value) == text and math.isfinite(value) else text


def as_command(words: list[str]) -> str | list[str]:
    """A command as one line if no word needs quotes, or else as its list of words."""
    simple = all(re.fullmatch(r"[\w@%+=:,./~-]+", EXPRESSION.sub("x", word)) for word in words)
    return " ".join(words) if simple else words


def in_order(data: Mapping[str, Any]) -> dict[str, Any]:
    """A preset's sections in the usual order, without the empty ones."""
    return {key: data[key] for key in _ORDER if data.get(key)}


def axis_key(name: str) -> str:
    """A parameter's key in `grid`, `zip` and `search`."""
    return keys.short(f"params.{name}")


class PresetBuilder:
    """Collects a preset's settings as an importer reads them, and the notes for the user."""

    def __init__(self, options: ImportOptions) -> None:
        self.options = options
        self.file = options.file
        self.notes: list[str] = []
        self.command: list[str] = []  # the words of `run.command`
        self.variables: set[str] = set()  # the names taken in `vars`
        self.used_trial_count = False  # whether --trials had a use
        self.tasks = 1  # that the job asks for on each node
        self.binds_gpus = False  # each task sees only its own
        self._data: dict[str, Any] = {}
        self._incomplete: set[str] = set()  # the notes that tracing could make needless
        self._subjects: dict[str, str] = {}  # for each note, the text that it holds for

    def finish(self) -> dict[str, Any]:
        """The preset's data, in the usual order. Drops the notes about text that it lacks."""
        if self.get("backend", "kind") in (None, "local") and self.get("resources", "gpus") is None:
            self.put("resources", "gpus", "all")
            self.note("A trial takes all the GPUs here, if any. To share them, set resources.gpus.")
        if self.get("backend", "kind") in (None, "local") and self.get("resources", "nodes"):
            self.note("A trial takes several nodes, so choose a cluster, as with --backend slurm.")
        run = {"launcher": None, "command": as_command(self.command), **self._data.get("run", {})}
        self.put("run", {key: value for key, value in run.items() if value is not None})
        passed = json.dumps([self._data | {"run": run | {"setup": None}}])
        self.notes = [
            note for note in self.notes if json.dumps(self._subjects[note])[1:-1] in passed
        ]
        return in_order(self._data)

    @property
    def is_incomplete(self) -> bool:
        """Whether the preset would not run what the script does, for want of a shell."""
        return not self._incomplete.isdisjoint(self.notes)

    def put(self, *path_and_value: Any) -> None:
        """Set one value: `put("run", "flags", "bare")`."""
        *sections, key, value = path_and_value
        place = self._data
        for section in sections:
            place = place.setdefault(section, {})
        place[key] = value

    def get(self, section: str, key: str) -> Any:
        return self._data.get(section, {}).get(key)

    def set_name(self, text: str) -> None:
        self.put("name", legal(text))

    def put_variable(self, name: str, value: str) -> None:
        """Set an environment variable, unless it is a secret or chooses GPUs."""
        if holds_secret(f"env.{name}", value):
            self.drop_secret(name)
        elif name == "CUDA_VISIBLE_DEVICES":
            self._devices(value)
        else:
            self.put("env", name, literal(number(value)))

    def _devices(self, value: str) -> None:
        if self.get("backend", "kind") not in (None, "local"):
            self.drop("CUDA_VISIBLE_DEVICES", "the scheduler chooses the GPUs")
        elif value in ("", "-1"):
            self.put("resources", "gpus", 0)
        elif re.fullmatch(r"[\w/-]+(, ?[\w/-]+)*,?", value):
            devices = [number(device) for device in re.findall(r"[\w/-]+", value)]
            self.put("backend", {"kind": "local", "devices": devices})
            self.put("resources", "gpus", len(devices))
        else:
            self.drop(f"CUDA_VISIBLE_DEVICES={value}", "list the GPUs in backend.devices")

    def drop_secret(self, name: str, line: int = 0) -> None:
        self.drop(name, "a preset should hold no secret, so export it before you submit", line)

    def note(
        self, text: str, line: int = 0, while_kept: str = "", incomplete: bool = False
    ) -> None:
        """Tell the user of a difference from the original.

        With `while_kept`, an argument's text, the note holds only if the preset passes that
        text. `incomplete` marks a difference that only a shell could work out.
        """
        text = f"Line {line}: {text}" if line and self.file else text
        text = printable(text)
        if text not in self.notes:
            self.notes.append(text)
            self._subjects[text] = while_kept
        if incomplete:
            self._incomplete.add(text)

    def drop(self, what: str, why: str = "", line: int = 0) -> None:
        """Say that something is not honoured."""
        what = " ".join(what.replace("\\\n", " ").split())
        self.note(f"Not honoured: {what}{f' ({why})' if why else ''}.", line)

    def drop_others(self, found: Mapping[Any, Any], read: Collection[str], under: str = "") -> None:
        """Say that each key of `found` that is not in `read` is not honoured."""
        for key, value in found.items():
            if key not in read and value is not None:
                self.drop(f"{under}.{key}".lstrip("."))

    def fail(
        self, message: str, remedy: str = "", field: str = "", line: int = 0, code: str = ""
    ) -> NoReturn:
        raise InputError(
            Problem(message, remedy, field=field, file=self.file, line=line, code=code)
        )

    def mapping(self, value: Any, field: str) -> dict[str, Any]:
        """An optional section of the other tool's file. Refuses anything but a mapping."""
        if not isinstance(value, dict | None):
            self.fail("must be a mapping", "Write `key: value` lines under it.", field)
        return {str(key): item for key, item in (value or {}).items()}

    def items(self, value: Any, field: str) -> list[Any]:
        """A list in the other tool's file. Refuses anything else, and an empty list."""
        if not isinstance(value, list) or not value:
            self.fail("must be a list with at least one item", "Write it as [a, b].", field)
        return value

    def trial_count(self, own: Any, field: str) -> int:
        """How many draws a search makes: the user's count, or else the file's."""
        self.used_trial_count = True
        count = own if self.options.trials is None else self.options.trials
        if count is None:
            message = "a search has no fixed number of trials, and this one names none"
            self.fail(message, "Say how many with --trials.", field, code="needs_trials")
        if isinstance(count, bool) or not isinstance(count, int) or count < 1:
            self.fail(f"{count} is not a number of trials", "Give a whole number above 0.", field)
        return count
