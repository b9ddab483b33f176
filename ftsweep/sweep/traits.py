"""What a backend declares about itself. Validation, expansion and the form follow from it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct

SettingType = Literal["text", "int", "bool", "list", "map", "mounts", "file"]


class Setting(Struct, frozen=True):
    """One key under `backend`, or in a profile.

    A `list` holds texts and also takes a single one. A `map` is a mapping, merged key by key
    across layers. A `mounts` is a list of mappings. A `file` is a path: a trial gets it made
    absolute, and its text is in `Recipe.files`.
    """

    name: str
    type: SettingType
    help: str
    default: Any = None
    choices: tuple[str, ...] = ()  # matched in any letter case
    identity: bool = False  # would change a trial's result; for a file, its content counts
    # Whether an older ftsweep must keep off a sweep that sets it, or sets it to one of these.
    format_2: bool | tuple[str, ...] = False

    def needs_format_2(self, value: Any) -> bool:
        return value in self.format_2 if isinstance(self.format_2, tuple) else self.format_2


class Base(Struct, frozen=True):
    """What a backend's base file or settings supply where the preset is silent."""

    command: tuple[str, ...] = ()
    dir: str | None = None  # `trial.dir` where jobs cannot see our files
    resources: Mapping[str, int] = {}  # by the fields of `Resources`


class Traits(Struct, frozen=True, kw_only=True):
    """A backend's kind, its settings and what it can do.

    An adapter sets the fields. Code outside the protocols and the adapters does not test
    `hosted`: it asks the property that names what it needs.
    """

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
    # Where a hosted backend mounts a trial's results for its evaluations. None: it cannot.
    results_mount: str | None = None

    @property
    def shares_files(self) -> bool:
        """Whether jobs see our files, so that a path means the same to them as to us."""
        return not self.hosted

    @property
    def shares_ports(self) -> bool:
        """Whether two jobs can land on one host, and so compete for a network port."""
        return not self.hosted

    @property
    def sends_requests(self) -> bool:
        """Whether each job is a request to a service, and not a command that our runner starts."""
        return self.hosted
