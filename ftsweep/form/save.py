"""Writing a form to a preset file: whole or not at all, and meaning the same from its new place."""

from __future__ import annotations

import os
import shlex
from pathlib import Path

from msgspec import Struct, structs

from ftsweep import debug
from ftsweep.errors import InputError
from ftsweep.expansion.resolve import Choices
from ftsweep.form.form import Form
from ftsweep.form.open import format_of, open_form
from ftsweep.language import files
from ftsweep.language.inheritance import relocated
from ftsweep.language.preset import Preset, dump_preset, parse_preset
from ftsweep.language.write_file import write_whole
from ftsweep.sweep.names import legal
from ftsweep.workspace import Workspace


class SavePlan(Struct, frozen=True):
    """What saving would do, for the user to agree to."""

    path: Path
    text: str
    choices: Choices
    overwrites: bool
    loses_comments: bool
    loses_edits: bool  # that were made to the file since the form opened it

    @property
    def flags(self) -> str:
        """The choices that a file cannot hold, as they would be given when it is opened."""
        chosen = self.choices
        pairs = [("--group", chosen.group), ("--backend", chosen.backend), ("--name", chosen.name)]
        pairs += [("--set", text) for text in chosen.sets]
        return shlex.join(word for flag, value in pairs if value for word in (flag, value))


def whole_text(form: Form) -> str:
    """The preset in its own format, with its comments if nothing was changed."""
    preset, _ = form.result()
    verbatim = form.source_text if preset is form.source else ""
    return verbatim or dump_preset(preset, format_of(preset.file))


def with_text(ws: Workspace, form: Form, text: str) -> Form:
    """The form after its whole text was edited. Raises InputError if that cannot be read."""
    file, (_, choices) = form.source.file, form.result()
    edited = open_form(ws, parse_preset(text, file, format_of(file)), choices, text)
    return structs.replace(edited, unsaved=True)


def suggested_path(ws: Workspace, form: Form) -> str:
    file = form.source.file
    if not file or os.path.dirname(os.path.realpath(file)) == files.bundled_folder():
        return f"{legal(form.title)}.yaml"
    path = ws.cwd / file
    return str(path.relative_to(ws.cwd) if path.is_relative_to(ws.cwd) else path)


def plan(ws: Workspace, form: Form, target: str) -> SavePlan:
    """What saving under the name `target` would do. Writes nothing. Raises InputError."""
    name = target.strip()
    path = Path(files.absolute(name, str(ws.cwd)))
    if not name or name.endswith("/") or "\0" in name or path.is_dir():
        raise InputError("Type a file's name, such as sweep.yaml.")
    if path.suffix.lower() not in (".yaml", ".yml", ".toml"):
        path = path.with_name(f"{path.name}.yaml")
    preset, choices = form.result()
    moved = _moved(preset, path, ws)
    format = format_of(path.name)
    as_it_is = moved.data == preset.data and format == format_of(preset.file)
    text = whole_text(form) if as_it_is else dump_preset(moved, format)
    commented = parse_preset(text, str(path), format).has_comments
    # A bundled preset's comments are about that preset, and stay in it.
    ours = os.path.dirname(os.path.realpath(preset.file)) == files.bundled_folder()
    there = _on_disk(path)
    lost = (preset.has_comments and not ours) or bool(there and there.has_comments)
    own = os.path.realpath(ws.cwd / form.source.file) == os.path.realpath(path) and not form.unsaved
    edited = own and path.exists() and (there is None or there.data != form.source.data)
    return SavePlan(
        path=path,
        text=text,
        choices=choices,
        overwrites=os.path.lexists(path),
        loses_comments=lost and not commented,
        loses_edits=edited,
    )


def _moved(preset: Preset, path: Path, ws: Workspace) -> Preset:
    """The preset with its relative paths rewritten to mean the same files from `path`."""
    folder = (ws.cwd / preset.file).parent if preset.file else ws.cwd
    parent = preset.data.get("extends")
    if isinstance(parent, str) and os.path.realpath(folder / parent) == os.path.realpath(path):
        raise InputError(f"This preset extends {path.name}, so it needs another name.")
    return (
        preset
        if os.path.realpath(folder) == os.path.realpath(path.parent)
        else relocated(preset, str(ws.cwd))
    )


def _on_disk(path: Path) -> Preset | None:
    try:
        return files.read_preset(path)
    except InputError as error:
        debug.swallowed(error)
        return None


def save(ws: Workspace, planned: SavePlan) -> Form:
    """Write the file and open the form on it. A file that appeared since the plan is kept."""
    with debug.ignoring(OSError):  # the write says what is wrong
        os.makedirs(os.path.dirname(os.path.realpath(planned.path)), exist_ok=True)
    write_whole(planned.path, planned.text, planned.overwrites)
    return open_form(ws, files.read_preset(planned.path), planned.choices)
