"""What a new sweep can start from, the user's own things first, and searching that list."""

from __future__ import annotations

import itertools
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ftsweep import debug
from ftsweep.form import drafts
from ftsweep.form.drafts import Draft
from ftsweep.logs.terminal_text import plain
from ftsweep.script.nearby import nearby_scripts
from ftsweep.service.starting import presets
from ftsweep.workspace import Workspace

Origin = Literal["script", "command", "unsaved", "recent", "nearby", "personal", "bundled"]

TRAINER = "sft"  # the bundled trainer's preset
_MOST_SCRIPTS = 8
_EXCERPT = 4000  # bytes


class Candidate(Struct, frozen=True):
    name: str
    origin: Origin
    path: str
    description: str = ""
    groups: tuple[str, ...] = ()
    draft: Draft | None = None


PASTE = Candidate(
    name="Paste a command",
    origin="command",
    path="",
    description="The line that you run today; its flags become fields",
)


def scripts(ws: Workspace) -> list[Path]:
    """The scripts in and near the working folder, those with `train` in their name first."""
    patterns = ("*.sh", "*.sbatch", "*.slurm")
    found = (path for pattern in patterns for path in itertools.islice(ws.cwd.glob(pattern), 200))
    both = [*nearby_scripts(ws.cwd), *sorted(found)]
    return sorted(both, key=lambda path: "train" not in path.name)[:_MOST_SCRIPTS]


def candidates(ws: Workspace) -> list[Candidate]:
    """Scripts, a pasted command, drafts, the user's presets, the bundled trainer and examples."""
    listed: dict[Path, Candidate] = {}
    for item in (*presets.recent_presets(ws), *presets.list_presets(ws)):
        listed.setdefault(item.path.resolve(), _preset(item))
    own = [item for item in listed.values() if item.origin != "bundled"]
    bundled = [item for item in listed.values() if item.origin == "bundled"]
    bundled.sort(key=lambda item: item.name != TRAINER)
    return [*(_script(ws, path) for path in scripts(ws)), PASTE, *_drafts(ws), *own, *bundled]


def _script(ws: Workspace, path: Path) -> Candidate:
    about = (
        "Run it up to its parser, to sweep its options"
        if path.suffix == ".py"
        else "Import this job script"
    )
    name = os.path.relpath(path, ws.cwd)
    return Candidate(name=name, origin="script", path=str(path), description=about)


def _drafts(ws: Workspace) -> Iterator[Candidate]:
    for draft in drafts.listed(ws):
        left = time.strftime("%Y-%m-%d at %H:%M", time.localtime(draft.time))
        yield Candidate(
            name=draft.title,
            origin="unsaved",
            path=f"draft {draft.id}",
            description=f"The form as it was left on {left}",
            draft=draft,
        )


def _preset(item: presets.Listed) -> Candidate:
    return Candidate(
        name=item.name,
        origin=item.origin,  # type: ignore[arg-type]
        path=str(item.path),
        description=" ".join(item.description.split()),
        groups=item.groups,
    )


def excerpt(candidate: Candidate) -> list[str]:
    """The first lines of what would be opened. There are none if it cannot be read."""
    if draft := candidate.draft:
        return [f"{id}: {text}" for id, text in draft.typed.items() if text]
    with debug.ignoring(OSError):
        if os.path.isfile(candidate.path):
            with open(candidate.path, "rb") as file:
                text = file.read(_EXCERPT).decode("utf-8-sig", errors="replace")
            return plain(text).expandtabs(4).splitlines()
    return []


def searched(found: Sequence[Candidate], text: str) -> list[Candidate]:
    """The candidates that have every word of `text`. Those with them in their name are first."""
    terms = text.lower().split()

    def matches(candidate: Candidate) -> bool:
        words = (candidate.name, candidate.origin, candidate.description, *candidate.groups)
        return all(term in " ".join(words).lower() for term in terms)

    return sorted(filter(matches, found), key=lambda c: not all(t in c.name.lower() for t in terms))
