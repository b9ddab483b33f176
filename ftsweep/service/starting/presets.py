"""The presets that can be named: nearby, personal and bundled."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from ftsweep import debug
from ftsweep.errors import InputError, Problem, did_you_mean
from ftsweep.language.files import read_preset
from ftsweep.language.preset import Preset
from ftsweep.service import remembered
from ftsweep.workspace import PRESET_SUFFIXES, Workspace

_PRESET_KEYS = {"run", "grid", "extends", "zip", "variants", "search", "backend"}  # any one will do
_MOST_NEARBY = 200  # files to look into, since a project's folder can hold thousands of configs
_MOST_RECENT = 5


class Listed(Struct, frozen=True):
    """One line of the list of presets."""

    name: str
    path: Path
    origin: str  # recent, nearby, personal or bundled
    description: str = ""
    groups: tuple[str, ...] = ()


def _personal_and_bundled(ws: Workspace) -> list[tuple[str, Path]]:
    return list(ws.preset_folders.items())


def _nearby(ws: Workspace) -> list[tuple[str, Path]]:
    homes = {folder for _, folder in _personal_and_bundled(ws)}
    folders = (ws.cwd, ws.cwd / "presets", ws.cwd / "sweeps")
    return [("nearby", folder) for folder in folders if folder not in homes]


def _named(folders: list[tuple[str, Path]], name: str) -> Iterator[Path]:
    paths = (folder / f"{name}{suffix}" for _, folder in folders for suffix in PRESET_SUFFIXES)
    return (path for path in paths if os.path.isfile(path))


def bundled_preset(ws: Workspace, name: str) -> Preset:
    """The bundled preset of this name, even if the user has another."""
    return read_preset(next(_named([("bundled", ws.preset_folders["bundled"])], name)))


def load_preset(ws: Workspace, target: str | Path) -> Preset:
    """Read the preset with this path, or else this name. Raises InputError if there is none."""
    path = Path(os.path.expanduser(target))
    if os.path.exists(ws.cwd / path) and not os.path.isdir(ws.cwd / path):
        return read_preset(path if Path.cwd() == ws.cwd else ws.cwd / path)
    nearby = (path for path in _named(_nearby(ws), str(target)) if _describe(path, "nearby"))
    if found := next(nearby, None) or ws.find_preset(str(target)):
        return read_preset(found)
    remedy = did_you_mean(
        path.stem, [item.name for item in list_presets(ws)], "`ftsweep presets` lists the names."
    )
    raise InputError(Problem("there is no such file or preset", remedy, file=str(target)))


def list_presets(ws: Workspace) -> list[Listed]:
    """The nearby presets, then the personal and the bundled ones."""
    listed = []
    for origin, folder in (*_nearby(ws), *_personal_and_bundled(ws)):
        paths = sorted(path for suffix in PRESET_SUFFIXES for path in folder.glob(f"*{suffix}"))
        described = (_describe(path, origin) for path in paths[:_MOST_NEARBY])
        listed += [item for item in described if item]
    return listed


def recent_presets(ws: Workspace) -> list[Listed]:
    """The user's own presets that were submitted last, and are still there."""
    described = (_describe(Path(path), "recent") for path in _recent_paths(ws))
    return [item for item in described if item]


def note_use(ws: Workspace, file: str) -> None:
    """Put a preset's file first among the recent ones. Never raises."""
    path = Path(os.path.abspath(ws.cwd / file))
    if file and ws.preset_folders["bundled"] not in path.resolve().parents:
        paths = list(dict.fromkeys([str(path), *_recent_paths(ws)]))
        remembered.keep(ws, "recent-presets", paths[:_MOST_RECENT])


def _recent_paths(ws: Workspace) -> list[str]:
    return remembered.recall(ws, "recent-presets", list[str]) or []


def _describe(path: Path, origin: str) -> Listed | None:
    """The file's line in the list. None if it is not a preset, but a trainer's config, say."""
    try:
        data = read_preset(path).data
    except InputError as error:
        debug.swallowed(error)
        broken = Listed(
            name=path.stem,
            path=path,
            origin=origin,
            description=f"cannot be read: {error.problems[0].message}",
        )
        return broken if origin == "personal" else None
    if not _PRESET_KEYS & data.keys():
        return None
    groups = data.get("groups")
    names = tuple(map(str, groups)) if isinstance(groups, dict) else ()
    description = str(data.get("description") or "").strip()
    return Listed(name=path.stem, path=path, origin=origin, description=description, groups=names)
