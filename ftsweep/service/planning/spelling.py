"""Settings with which a backend takes jobs that it has refused, and keeping them as a profile."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from ftsweep import debug
from ftsweep.errors import BackendError, InputError, Place, Problem
from ftsweep.language import files
from ftsweep.language.syntax.toml_io import load_toml
from ftsweep.language.values import write_value
from ftsweep.language.write_file import write_whole
from ftsweep.service.planning.preview import Preview
from ftsweep.sweep.trial import Trial
from ftsweep.workspace import Workspace


class Spelling(Struct, frozen=True, kw_only=True):
    """Another way to write a request, which the backend has passed in a dry run."""

    settings: dict[str, Any]
    profile: dict[str, Any] | None  # the present one with them; None if the preset would beat it
    name: str  # suggested for that profile

    @property
    def text(self) -> str:
        return " and ".join(f"backend.{k}: {write_value(v)}" for k, v in self.settings.items())

    @property
    def problem(self) -> Problem:
        where = "the preset or a profile" if self.profile else "the preset"
        return Problem(
            f"the site would take these jobs with {self.text}",
            f"Set that in {where}.",
            field="backend",
            code="other-spelling",
        )


def find_spelling(ws: Workspace, preview: Preview, trials: Sequence[Trial]) -> Spelling | None:
    """Ask the backend about refused trials, as the preset gave them. Makes no job."""
    adapter, recipe = preview.adapter, preview.recipe
    try:
        settings = adapter.other_spelling([preview.job(trial) for trial in trials])
        cluster = str(settings.get("cluster") or adapter.cluster()) if settings else ""
    except BackendError as error:  # the refusal itself is what the user needs to see
        debug.swallowed(error)
        return None
    if not settings:
        return None
    in_preset = any(
        trial.settings.get(name) != recipe.profile_settings.get(name)
        for trial in trials
        for name in settings
    )
    present = ws.config.profiles.get(recipe.profile) or {"kind": recipe.kind}
    start = name = re.sub(r"[^\w-].*", "", cluster) or "site"
    number = 1
    while _is_taken(ws, name):
        number += 1
        name = f"{start}-{number}"
    return Spelling(settings=settings, profile=None if in_preset else present | settings, name=name)


def _is_taken(ws: Workspace, name: str) -> bool:
    return name.lower() in map(str.lower, (*ws.config.profiles, *ws.kinds))


def save_profile(ws: Workspace, spelling: Spelling, name: str) -> None:
    """Add the profile at the end of the config file, whose other lines stay. Raises InputError."""
    import tomli_w

    if spelling.profile is None:
        message = "the preset's own settings would beat a profile's"
        raise InputError(Problem(message, f"Set {spelling.text} in the preset."))
    if not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(Problem(f"{name!r} cannot name a profile", "Use letters, digits and -."))
    ws.forget_config()
    if _is_taken(ws, name):
        raise InputError(Problem(f"{name} is a profile or backend already", "Choose another name."))
    path = ws.config_path
    old = files.read_text(path) if path.exists() else ""
    added = tomli_w.dumps({"profiles": {name: spelling.profile}})
    text = f"{old.rstrip()}\n\n{added}".lstrip()
    try:
        load_toml(text, str(path))
    except InputError:
        raise Place("profiles", str(path)).error(
            "no table can be added to an inline table", f"Add a profile with {spelling.text}."
        ) from None
    with debug.ignoring(OSError):  # the write says what is wrong
        path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text)
    ws.forget_config()
