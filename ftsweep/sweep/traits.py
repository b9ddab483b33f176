"""What a backend declares about itself. Validation, expansion and the form follow from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct


class Setting(Struct, frozen=True):
    """One key under `backend`, or in a profile.

    A `list` holds texts and also takes a single one. A `map` is a mapping, merged key by key
    across layers. A `mounts` is a list of mappings. A `file` is a path: a trial gets it made
    absolute, and its text is in `Recipe.files`.
    """

    name: str
    type: Literal["text", "int", "bool", "list", "map", "mounts", "file"]
    help: str
    default: Any = None
    choices: tuple[str, ...] = ()  # matched in any letter case
    identity: bool = False  # would change a trial's result; for a file, its content counts


class Base(Struct, frozen=True):
    """What a backend's base file or settings supply where the preset is silent."""

    command: tuple[str, ...] = ()
    dir: str | None = None  # `trial.dir` where jobs cannot see our files


class Traits(Struct, frozen=True, kw_only=True):
    kind: str
    title: str
    settings: tuple[Setting, ...] = ()
    hosted: bool = False  # jobs cannot see our files, so there is no runner and no start claim
    needs_command: bool = True  # False: parameters go into a request, and `argv` is empty
    # Who holds `policy.max_parallel`: ftsweep by holding jobs back, the backend through each
    # batch's throttle, or the backend's own queue.
    cap: Literal["hold", "throttle", "own"] = "hold"
    # Given a trial's settings and the recipe's files. Raises InputError for a bad base file.
    base: Callable[[Mapping[str, Any], Mapping[str, str]], Base] | None = None
