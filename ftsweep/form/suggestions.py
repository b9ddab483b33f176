"""What the form suggests for a field. Only the backend's own probe may use a network."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec import Struct

from ftsweep import debug
from ftsweep.backends.contract import Gpu, Probe
from ftsweep.conventions import parameters
from ftsweep.form import labels
from ftsweep.form.edit_layer import get
from ftsweep.form.fields import Field
from ftsweep.form.form import Form
from ftsweep.form.script_options import default_of
from ftsweep.language.values import write_value
from ftsweep.runner import records
from ftsweep.script.preset import summary
from ftsweep.sweep.trial import Trial
from ftsweep.workspace import Workspace

_DATA = (".jsonl", ".json", ".csv", ".txt", ".parquet")
_NOT_DATA = re.compile(r"config|package|requirements|constraints|tokenizer|vocab|merges|_state")
_USUAL = (
    parameters.LEARNING_RATE[0],
    parameters.EPOCHS[0],
    parameters.STEPS[0],
    parameters.MICRO_BATCH[0],
    parameters.ACCUMULATION[0],
    *("weight_decay", "warmup_steps", "lr_scheduler_type", "max_grad_norm", "max_length"),
    parameters.SEED[0],
    *("lora_r", "lora_alpha", "lora_dropout", "bf16"),
    parameters.LOGGING_STEPS[0],
    *("eval_steps", "save_steps"),
)
_MOST_ENTRIES = 2000  # a folder on a cluster can hold millions


class Suggestion(Struct, frozen=True):
    text: str  # as it would be typed
    note: str = ""
    keywords: str = ""  # more text by which it can be found, in lower case


def gather(ws: Workspace) -> dict[str, list[Suggestion]]:
    """Suggestions by field id, from recent use, the config, nearby files and the Hub's cache."""
    found: dict[str, list[tuple[str, str]]] = {"model": [], "dataset": []}
    for key, values in _recent(ws).items():
        found[key] += [(value, "recent") for value in values]
    for key, values in ws.config.suggestions.items():
        key = {"models": "model", "datasets": "dataset"}.get(key, key)
        found.setdefault(key, []).extend((value, "config") for value in values)
    for key, path in _nearby(str(ws.cwd)):
        found[key].append((os.path.relpath(path, ws.cwd), "local"))
    for entry in _entries(_hub_cache()):
        kind, _, name = entry.name.partition("--")
        if kind in ("models", "datasets"):
            found[kind[:-1]].append((name.replace("--", "/"), "cached"))
    return {
        key: _unique(Suggestion(_as_typed(key, value), note) for value, note in pairs)
        for key, pairs in found.items()
    }


def _as_typed(key: str, value: object) -> str:
    return write_value(value) if key in ("model", "dataset") else str(value)


def _unique(suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    first: dict[str, Suggestion] = {}
    for suggestion in suggestions:
        first.setdefault(suggestion.text, suggestion)
    return list(first.values())


def _hub_cache() -> str:
    env = os.environ
    home = env.get("HF_HOME") or os.path.join(
        env.get("XDG_CACHE_HOME") or "~/.cache", "huggingface"
    )
    hub = env.get("HF_HUB_CACHE") or env.get("HUGGINGFACE_HUB_CACHE") or os.path.join(home, "hub")
    return os.path.expanduser(hub)


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as scan:
            seen = list(itertools.islice(scan, _MOST_ENTRIES))
    except (OSError, ValueError) as error:
        debug.swallowed(error)
        return []
    return sorted((e for e in seen if not e.name.startswith(".")), key=lambda e: e.name.lower())


def _nearby(start: str) -> Iterator[tuple[str, str]]:
    """Model folders and data files, up to two folders down."""
    level = [start]
    for _ in range(3):
        below = []
        for folder in level[:100]:
            entries = _entries(folder)
            names = {entry.name for entry in entries}
            weights = any(name.endswith((".safetensors", ".bin")) for name in names)
            if weights and "config.json" in names:
                yield "model", folder
                continue
            for entry in entries:
                if entry.name.endswith(_DATA) and not _NOT_DATA.search(entry.name):
                    yield "dataset", entry.path
                elif "pyvenv.cfg" not in names and os.path.isdir(entry):
                    below.append(entry.path)
        level = below


def paths(ws: Workspace, folder: str) -> list[Suggestion]:
    """What is in a folder, given as it was typed, up to its last slash."""
    folder = os.path.expanduser(folder) if folder.startswith("~/") else folder  # no shell will
    entries = _entries(os.path.join(ws.cwd, folder))
    return [
        Suggestion(write_value(folder + entry.name), "folder" if os.path.isdir(entry) else "file")
        for entry in entries
    ]


def _recent(ws: Workspace) -> dict[str, list[str]]:
    stored = records.read(str(ws.home / "recent.json"))
    lists = {key: stored.get(key) for key in ("model", "dataset")}
    return {key: list(map(str, v)) if isinstance(v, list) else [] for key, v in lists.items()}


def remember(ws: Workspace, trials: Sequence[Trial]) -> None:
    """Put these trials' models and datasets first next time. Never raises."""
    recent = _recent(ws)
    for key, earlier in recent.items():
        used = [value for trial in trials if isinstance(value := trial.params.get(key), str)]
        recent[key] = list(dict.fromkeys([*used, *earlier]))[:20]
    with debug.ignoring(OSError):
        records.replace(str(ws.home / "recent.json"), json.dumps(recent).encode())


def probe(ws: Workspace, backend: str, trial: Trial | None) -> Probe:
    """Ask a backend what it has, with a trial's settings if there is one. Raises FtsweepError."""
    kind, settings = (trial.kind, trial.settings) if trial else ws.settings(backend)
    return ws.backend(kind).probe(settings)


def availability(gpu: Gpu) -> str:
    if gpu.total is None:
        return ""
    return f"{gpu.total} in all" if gpu.free is None else f"{gpu.free} of {gpu.total} free"


def for_field(
    field: Field, form: Form, gathered: Mapping[str, Sequence[Suggestion]], probed: Probe
) -> list[Suggestion]:
    """A field's suggestions, from what was gathered and probed before. Reads nothing."""
    found = [*map(Suggestion, field.options), *gathered.get(field.id, ())]
    if field.id == "backend":
        found += [
            Suggestion(
                name, o.traits.title if name == o.traits.kind else f"{o.traits.title} profile"
            )
            for name, o in form.backends.items()
        ]
    elif field.id == "--group":
        found += [*map(Suggestion, form.groups), Suggestion("none", "the preset without a group")]
    elif field.id == "resources.gpu":
        found += [Suggestion(write_value(g.type), availability(g)) for g in probed.gpus if g.type]
    elif field.id == "resources.gpus":
        found += _counts(probed)
    elif field.id.startswith("backend."):
        choices = probed.choices.get(field.id.removeprefix("backend."), ())
        found += [Suggestion(write_value(value), note) for value, note in choices]
    elif field.id in ("+key", "+dimension"):
        found += _names(form, new=field.id == "+key")
    return _unique(found)


def _counts(probed: Probe) -> Iterator[Suggestion]:
    """The GPU counts that fit on a node, each with the types that have so many."""
    sizes = {gpu.per_node for gpu in probed.gpus if gpu.per_node}
    yield Suggestion("0", "CPU only")
    for count in sorted({1, 2, 4, 8} | sizes):
        if count <= max(sizes, default=8):
            fits = [gpu.type for gpu in probed.gpus if (gpu.per_node or 0) >= count]
            yield Suggestion(str(count), ", ".join(filter(None, fits)))


def _names(form: Form, new: bool) -> list[Suggestion]:
    """Names of parameters. With `new`, only those that have no row yet."""
    shown = [f.id for f in form.fields() if f.section == labels.PARAMETERS and f.is_key]
    command = str([get(layer, ("run", "command")) for layer in (form.base, form.below)])
    found = [Suggestion(name, "in the command") for name in re.findall(r"--(\w[\w.-]*)", command)]
    found += map(Suggestion, _USUAL)
    if form.script.by_id:
        found = [
            Suggestion(id, f"({default_of(option)}) {summary(option)}", option.help.lower())
            for id, option in form.script.by_id.items()
        ]
        if new:  # also those that have a row, so that a name is never completed to another
            return found
    return [o for o in found if o.text not in shown] if new else [*map(Suggestion, shown), *found]
