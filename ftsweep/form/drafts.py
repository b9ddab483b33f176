"""Unsaved forms, kept on disk so that a dropped connection loses nothing."""

from __future__ import annotations

import hashlib
import os
import re
import threading
import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from ftsweep import debug
from ftsweep.conventions.secrets import holds_secret
from ftsweep.errors import InputError
from ftsweep.expansion.resolve import Choices
from ftsweep.form.form import Form
from ftsweep.form.open import open_form
from ftsweep.language.preset import Preset, dump_preset, parse_preset
from ftsweep.runner import records
from ftsweep.workspace import Workspace

_KEPT_SECONDS = 30 * 86400


class Draft(Struct, frozen=True, kw_only=True):
    id: str = ""
    time: float
    cwd: str
    title: str
    file: str
    has_comments: bool
    source: str  # YAML
    base: str  # YAML
    choices: Choices
    typed: dict[str, str]
    added: tuple[str, ...]
    withheld: tuple[str, ...] = ()  # secrets, which are never written down


def draft_id(ws: Workspace, preset: Preset) -> str:
    """The name of a preset's draft. It has one for each working folder."""
    origin = os.path.abspath(preset.file) if preset.file else dump_preset(preset)
    text = f"{ws.cwd}\n{origin}\n{preset.data.get('name')}"
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _path(ws: Workspace, id: str) -> Path:
    return ws.home / "drafts" / f"{id}.json"


class DraftWriter:
    """Writes one form's draft. Threads may finish in any order: the newest request wins."""

    def __init__(self, ws: Workspace, id: str) -> None:
        self._ws, self._path = ws, _path(ws, id)
        self._lock = threading.Lock()
        self._wanted: Form | None = None

    def want(self, form: Form | None) -> None:
        """Say what `write` should leave on disk. None removes the draft."""
        self._wanted = form

    def write(self) -> None:
        with self._lock:
            if (form := self._wanted) is None:
                records.discard(str(self._path))
                return
            self._ws.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.mkdir(mode=0o700, exist_ok=True)
            fields = msgspec.to_builtins(_draft(self._ws, form))
            records.replace(str(self._path), records.encode(**fields))


def _from_section(path: str) -> str:
    """A dotted path as a preset's key: `env.A` for `groups.small.env.A`."""
    found = re.search(r"(?:^|[.:/])((?:env|run|backend)\..*)", path)
    return found[1] if found else path


def _draft(ws: Workspace, form: Form) -> Draft:
    withheld = [id for id, text in form.typed.items() if holds_secret(_from_section(id), text)]

    def scrubbed(data: Any, path: str = "") -> Any:
        """The data without its secrets, whose names are added to `withheld`."""
        if isinstance(data, list):
            return [scrubbed(item, path) for item in data]
        if not isinstance(data, dict):
            return data
        kept = {}
        for name, value in data.items():
            key = _from_section(f"{path}{name}")
            items = value if isinstance(value, list) else [value]
            texts = [str(item) for item in items if item and not isinstance(item, dict)]
            if any(holds_secret(key, text) for text in (*texts, " ".join(texts))):
                withheld.append(key)
            else:
                kept[name] = scrubbed(value, f"{path}{name}.")
        return kept

    source, base = (dump_preset(Preset(scrubbed(d))) for d in (form.source.data, form.base))
    return Draft(
        time=time.time(),
        cwd=str(ws.cwd),
        title=form.title,
        file=form.source.file,
        has_comments=form.source.has_comments,
        source=source,
        base=base,
        choices=form.choices,
        typed={id: text for id, text in form.typed.items() if id not in withheld},
        added=form.added,
        withheld=tuple(dict.fromkeys(withheld)),
    )


def find(ws: Workspace, id: str) -> Draft | None:
    """The draft, or None if it is missing or damaged."""
    try:
        return msgspec.convert(records.read(str(_path(ws, id))) | {"id": id}, Draft)
    except msgspec.ValidationError as error:
        debug.swallowed(error)
        return None


def listed(ws: Workspace) -> list[Draft]:
    """This folder's drafts, newest first. Those of over a month ago are removed."""
    found = [draft for path in ws.home.glob("drafts/*.json") if (draft := find(ws, path.stem))]
    for draft in found:
        if time.time() - draft.time > _KEPT_SECONDS:
            with debug.ignoring(OSError):
                _path(ws, draft.id).unlink()
    here = [d for d in found if d.cwd == str(ws.cwd) and time.time() - d.time <= _KEPT_SECONDS]
    return sorted(here, key=lambda draft: -draft.time)


def restore(ws: Workspace, draft: Draft) -> Form:
    """The form as the draft left it. Raises InputError."""
    try:
        source, base = (parse_preset(text).data for text in (draft.source, draft.base))
    except InputError as error:
        raise InputError(f"The unsaved form {_path(ws, draft.id)} is damaged: {error}") from None
    form = open_form(ws, Preset(source, draft.file, draft.has_comments), draft.choices)
    return structs.replace(form, base=base, typed=draft.typed, added=draft.added, unsaved=True)
